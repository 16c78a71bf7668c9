"""How a command is declared, and the flags that mean the same in every command.

Nothing heavy is imported, so `--help` is instant.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from inspect import Parameter
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

Action = Callable[..., Sequence[str] | None]
"""It gets the flags that were given, by keyword, and may return the words to type next."""


class Flag(NamedTuple):
    name: str
    """Such as "--output", or empty for an argument."""
    parameter: Parameter


class Command(NamedTuple):
    job: str
    flags: Sequence[Flag]
    action: Action


COMMANDS: dict[str, Command] = {}


def command(job: str, *flags: list[Flag]) -> Callable[[Action], Action]:
    """Make a function a command, listed under `job`. Its docstring is its help."""

    def register(action: Action) -> Action:
        COMMANDS[action.__name__.rstrip("_")] = Command(job, list(chain(*flags)), action)
        return action

    return register


def flag(usage: str, help: str, kind: Any = str, to: str = "", **more: Any) -> list[Flag]:
    """`usage` is as in "--output -o FILE", "--force" or "RUN". `more` goes to Typer.

    It is passed as the keyword `to`, by default its own name. A flag that is left out is not
    passed at all, so that the API holds the only defaults. It comes as a list, to be added to
    others.
    """
    names = [word for word in usage.split() if word.startswith("-")]
    metavar = usage.split()[-1] if len(names) < len(usage.split()) else None
    kind = kind if metavar else bool
    default = Parameter.empty if more.pop("required", False) else None
    if names:
        info = typer.Option(*names, metavar=metavar, help=help, **more)
    else:
        info = typer.Argument(metavar=metavar, help=help, **more)
    keyword = to or usage.split()[0].strip("-[]").replace("-", "_").lower()
    annotation = Annotated[kind | None, info]
    parameter = Parameter(keyword, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
    return [Flag(names[0] if names else "", parameter)]


def typed(flags: Sequence[Flag], given: Mapping[str, Any]) -> Iterator[str]:
    """The words that give these flags to another command, as they were given to this one."""
    for name, parameter in flags:
        value = given.get(parameter.name, [])
        for item in value if isinstance(value, list) else [value]:
            yield from filter(None, [name, "" if item is True else str(item)])


def output(help: str, metavar: str = "FILE") -> list[Flag]:
    return flag(f"--output -o {metavar}", help, Path)


Texts = list[str]

WORKSPACE = flag("--workspace FOLDER", "Where runs/ and indexes/ are. Default: here.", Path)
VERBOSE = flag("--verbose", "Show what Java and the libraries log, and tracebacks.")
JSON = flag("--json", "Print JSON.")
FORMAT = flag("--format FORMAT", "table (the default), markdown, latex, csv or json.")
NAME = flag("--name NAME", "The name to save it under.")
LABEL = flag("--label TEXT", "Its name in tables. Runs of your code that share one are one system.")
FORCE = flag("--force", "Do the work again, and replace what qa-bench saved under that name.")
REUSE = flag("--reuse", "Reuse a run of your own code or an endpoint, whose inputs are unseen.")
DATASET = flag(
    "--dataset PATH|NAME",
    "An exam or a test collection: a file, a folder or a known name. Default: starter.",
)
SPLIT = flag(
    "--split SPLIT", "train, dev or test. Default: dev; for MMLU and test collections, test."
)
TRAIN = flag(
    "--train PATH|NAME",
    "A training exam, in place of the dataset's own. Repeat it to merge several.",
    Texts,
)
INDEX = flag(
    "--index NAME|PATH", "An index in the workspace, or the folder of a Pyserini or Anserini index."
)
LANGUAGE = flag("--language CODE", "Such as en, zh or de. Default: the index's, or en.")
SET = flag("--set KEY=VALUE", "Change a setting. Repeat it for several.", Texts, "settings")
SEED = flag("--seed N", "For systems that use one. Default: 0.", int, min=0, max=2**32 - 1)
LIMIT = flag("--limit N", "A sample, the same for every system.", int, min=1)
EVIDENCE = flag("--evidence FILE", "Gold evidence by passage id: TREC or BEIR qrels.", Path)
MEASURE = flag(
    "--measure NAME",
    "A measure, such as nDCG@10, or any that ir_measures knows. Repeat it; the first leads.",
    Texts,
    "measures",
)

JUDGE = flag(
    "--judge MODEL", 'A language model to mark written answers, or "MODEL endpoint=ADDRESS".'
)
COUNT = flag("--count N", "How many questions.", int, min=1, required=True)
SYSTEM_INPUTS = TRAIN + INDEX + LANGUAGE + SET + SEED
RUNNING = DATASET + SPLIT + SYSTEM_INPUTS + LIMIT + EVIDENCE + NAME + LABEL + FORCE + REUSE
"""Those of a command that makes a run."""

READING = (
    flag(
        "--columns ROLE=HEADER,…",
        "Name unusual headers, as in stem=Frage,options=W|X|Y|Z,answer=Lösung,id=Nr. "
        "Also context=HEADER (or none) for a reading passage, and evidence=HEADER|HEADER.",
        Texts,
    )
    + flag("--encoding NAME", "The files' encoding, such as cp1252 or gb18030.")
    + flag("--answer-base 0|1", "The digit by which the key names the first option.", int)
    + flag(
        "--answer-as label|text",
        "Whether the key gives an option's label or its text, where both would fit.",
    )
)
"""They say how to read a file, where its content leaves that open, and are passed as `reading`."""

FILTERS = (
    flag("--common", "Compare on the questions that the runs share, as after --limit.")
    + flag("--dataset NAME", "Only runs on this dataset.", Texts, "datasets")
    + flag("--split SPLIT", "Only runs on this split.", Texts, "splits")
    + MEASURE
)
RANKING = (
    flag("RUN", "Runs' names, globs or folders, or systems' names. Default: all.", Texts, "runs")
    + flag(
        "--baseline RUN",
        "The row to test the others against. Default: lucene if there is one such row, else the "
        "best.",
    )
    + flag(
        "--by FIELD",
        "Also score by a metadata field such as subject, by your own sheet of ids and tags, or by "
        "weak-points. Repeat it for several.",
        Texts,
    )
    + flag("--only FILE", "Keep just the questions whose ids it lists.", Path)
    + flag("--mean", "Add the unweighted mean over the exams, with its interval and paired test.")
    + flag("--system NAME", "Only this system's runs. Repeat it, or give a glob.", Texts, "systems")
    + FILTERS
)
"""They say which stored runs to rank, and how."""
