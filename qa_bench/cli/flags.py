"""Flags that mean the same in every command. Nothing heavy is imported, so `--help` is instant."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from qa_bench.files.options import ReadOptions

Workspace = Annotated[
    Path, Option("--workspace", metavar="FOLDER", help="The folder that holds runs/ and indexes/.")
]
Dataset = Annotated[
    str | None,
    Option(
        "--dataset",
        metavar="PATH|NAME",
        help="An exam's file, its folder, or a name from `qa-bench datasets`. Default: starter.",
    ),
]
Split = Annotated[
    str | None,
    Option("--split", metavar="SPLIT", help="train, dev or test. Default: dev; for MMLU, test."),
]
Train = Annotated[
    list[str] | None,
    Option(
        "--train",
        metavar="PATH|NAME",
        help="A training exam, in place of the dataset's own. Repeat it to merge several.",
    ),
]
Index = Annotated[
    str | None,
    Option(
        "--index",
        metavar="NAME|PATH",
        help="An index in the workspace, or the folder of a Pyserini or Anserini index.",
    ),
]
Language = Annotated[
    str | None,
    Option(
        "--language",
        metavar="CODE",
        help="The text's language, such as en, zh or de. Default: the index's, or en.",
    ),
]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting. Repeat it for several."),
]
Seed = Annotated[
    int, Option("--seed", min=0, max=2**32 - 1, metavar="N", help="For systems that use one.")
]
Name = Annotated[str | None, Option("--name", metavar="NAME", help="The name to save it under.")]
Label = Annotated[
    str | None,
    Option(
        "--label",
        metavar="TEXT",
        help="Its name in tables. Runs of your own code that share one are one system.",
    ),
]
Limit = Annotated[
    int | None, Option("--limit", min=1, metavar="N", help="A sample, the same for every system.")
]
Evidence = Annotated[
    Path | None,
    Option("--evidence", metavar="FILE", help="Gold evidence by passage id: TREC or BEIR qrels."),
]
Reuse = Annotated[
    bool,
    Option(
        "--reuse",
        help="Reuse or resume a run of your own code or an endpoint, whose inputs are unseen.",
    ),
]
Force = Annotated[
    bool, Option("--force", help="Do the work again, and replace whatever has that name.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
RunsArgument = Annotated[
    list[str] | None,
    Argument(metavar="RUN", help="Runs' names, globs or folders, or systems' names. Default: all."),
]
Format = Annotated[
    str, Option("--format", metavar="FORMAT", help="table, markdown, latex, csv or json.")
]
Baseline = Annotated[
    str | None,
    Option(
        "--baseline",
        metavar="RUN",
        help="The row to test the others against. Default: lucene if there is one such row, else "
        "the best.",
    ),
]
By = Annotated[
    list[str] | None,
    Option(
        "--by",
        metavar="FIELD",
        help="Also score by a metadata field such as subject, or by weak-points: short-answer, "
        "numeric-answer, all-or-none and negated-stem. Repeat it for several.",
    ),
]
Common = Annotated[
    bool,
    Option(
        "--common",
        help="Compare on the questions that the runs share, as for a --limit run and a full one.",
    ),
]
Systems = Annotated[
    list[str] | None,
    Option("--system", metavar="NAME", help="Only this system's runs. Repeat it, or give a glob."),
]
Datasets = Annotated[
    list[str] | None, Option("--dataset", metavar="NAME", help="Only runs on this dataset.")
]
Splits = Annotated[
    list[str] | None, Option("--split", metavar="SPLIT", help="Only runs on this split.")
]

Columns = Annotated[
    list[str] | None,
    Option(
        "--columns",
        metavar="ROLE=HEADER,…",
        help="Name unusual headers, as in stem=Frage,options=W|X|Y|Z,answer=Lösung,id=Nr. "
        "Also context=HEADER (or none) for a reading passage, and evidence=HEADER|HEADER.",
    ),
]
Encoding = Annotated[
    str | None,
    Option("--encoding", metavar="NAME", help="The files' encoding, such as cp1252 or gb18030."),
]
AnswerBase = Annotated[
    int | None,
    Option(
        "--answer-base",
        min=0,
        max=1,
        metavar="0|1",
        help="The digit by which the key names the first option.",
    ),
]
AnswerAs = Annotated[
    str | None,
    Option(
        "--answer-as",
        metavar="label|text",
        help="Whether the key gives an option's label or its text, where both would fit.",
    ),
]


@dataclass(frozen=True)
class ReadFlags:
    """The flags that say how to read a file, where its content leaves that open."""

    columns: Columns = None
    encoding: Encoding = None
    answer_base: AnswerBase = None
    answer_as: AnswerAs = None

    @property
    def options(self) -> "ReadOptions":
        from qa_bench.files.options import ReadOptions

        columns = tuple(self.columns or ())
        return ReadOptions(columns, self.encoding, self.answer_base, self.answer_as)


@dataclass(frozen=True)
class RunFlags:
    """The flags of a command that makes a run."""

    dataset: Dataset = None
    split: Split = None
    train: Train = None
    index: Index = None
    language: Language = None
    settings: Set = None
    seed: Seed = 0
    limit: Limit = None
    evidence: Evidence = None
    name: Name = None
    label: Label = None
    force: Force = False
    reuse: Reuse = False
    workspace: Workspace = Path()

    @property
    def options(self) -> dict[str, Any]:
        return {**vars(self), "settings": assigned(self.settings)}


@dataclass(frozen=True)
class RankFlags:
    """The flags that say which stored runs to rank, and how."""

    runs: RunsArgument = None
    baseline: Baseline = None
    by: By = None
    common: Common = False
    systems: Systems = None
    datasets: Datasets = None
    splits: Splits = None
    workspace: Workspace = Path()


def assigned(settings: Sequence[str] | None) -> dict[str, Any]:
    """What `--set` was given, by key."""
    from qa_bench.settings import parse_assignments

    return parse_assignments(settings or ())


def output(help: str, metavar: str = "FILE") -> Any:
    return Option("--output", "-o", metavar=metavar, help=help)
