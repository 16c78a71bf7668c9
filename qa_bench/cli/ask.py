"""`qa-bench ask`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qa_bench.cli import options as flag


def command(
    stem: Annotated[str, Argument(metavar="STEM", help="The question.")],
    options: Annotated[
        list[str], Option("--option", "-o", metavar="TEXT", help="An option. Give two or more.")
    ],
    systems: Annotated[
        list[str] | None,
        Option(
            "--system",
            metavar="NAME",
            help='A system, or one with settings: "lucene top=1". Repeat it. Default: lucene.',
        ),
    ] = None,
    train: flag.Train = None,
    index: flag.IndexFlag = None,
    language: flag.Language = None,
    settings: flag.Set = None,
    seed: flag.Seed = 0,
    as_json: flag.Json = False,
    workspace: flag.WorkspaceFlag = Path(),
) -> None:
    """Answer one question with any systems, and show their evidence.

    Systems that learn do so from --train, or else from the starter exam.

    \b
    Example:
      qa-bench ask "Most tsunamis are caused by" -o earthquakes -o meteorites -o tides
    """
    from qa_bench.cli.printing import print_json, print_tables
    from qa_bench.report.tables.answers import answer_records, answer_tables
    from qa_bench.runs.ask import ask, typed_question
    from qa_bench.runs.request import Request
    from qa_bench.runs.workspace import Workspace
    from qa_bench.settings import parse_assignments

    question = typed_question(stem, options)
    shared = Request(
        system="lucene",
        settings=parse_assignments(settings or ()),
        train=train or (),
        index=index,
        language=language,
        seed=seed,
    )
    runs = ask(Workspace(workspace), question, systems or ["lucene"], shared)
    if as_json:
        print_json(answer_records(question, runs))
    else:
        print_tables(answer_tables(question, runs))
