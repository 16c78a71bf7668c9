"""`qa-bench retrieve`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from qa_bench.cli import options as flag


def command(
    reading: flag.ReadFlags,
    retriever: Annotated[
        str,
        Option(
            "--retriever",
            metavar="NAME|FILE",
            help="A name from `qa-bench systems`, file.py:Class, a TREC run or a stored retrieval.",
        ),
    ],
    dataset: flag.Dataset = None,
    split: flag.Split = None,
    train: flag.Train = None,
    index: flag.IndexFlag = None,
    language: flag.Language = None,
    settings: flag.Set = None,
    evidence: flag.Evidence = None,
    hits: Annotated[
        int, Option("--hits", min=1, metavar="N", help="How many passages to rank for a question.")
    ] = 100,
    seed: flag.Seed = 0,
    limit: flag.Limit = None,
    name: flag.Name = None,
    label: flag.Label = None,
    force: flag.Force = False,
    reuse: flag.Reuse = False,
    as_json: flag.Json = False,
    workspace: flag.WorkspaceFlag = Path(),
) -> None:
    """Rank passages for each question, save them as a TREC run, and measure them.

    \b
    Example:
      qa-bench retrieve --retriever lucene --set query=stem --evidence dev.qrels
    """
    from qa_bench import api
    from qa_bench.cli.printing import print_run
    from qa_bench.runs.request import dataset_or_starter
    from qa_bench.settings import parse_assignments

    run = api.retrieve(
        retriever,
        dataset_or_starter(dataset),
        split,
        settings=parse_assignments(settings or ()),
        train=train or (),
        index=index,
        language=language,
        evidence=evidence,
        hits=hits,
        seed=seed,
        limit=limit,
        reading=reading.options,
        name=name,
        label=label,
        force=force,
        reuse=reuse,
        workspace=workspace,
    )
    print_run(run, as_json, {"cached": run.cached})
