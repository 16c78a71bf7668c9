"""Flags that mean the same in every command. Nothing heavy is imported, so `--help` is instant."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from qa_bench.files.options import ReadOptions

WorkspaceFlag = Annotated[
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
IndexFlag = Annotated[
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
RunArgument = Annotated[
    str, Argument(metavar="RUN", help="A run's name or folder, or a system's name.")
]
RunsArgument = Annotated[
    list[str] | None,
    Argument(metavar="RUN", help="Runs' names, globs or folders, or systems' names. Default: all."),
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
