"""`qa-bench run`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from qa_bench.cli import options as flag


def command(
    reading: flag.ReadFlags,
    system: Annotated[
        str,
        Option(
            "--system",
            metavar="NAME",
            help="A name from `qa-bench systems`, or your own as path/to/file.py:Class.",
        ),
    ],
    dataset: flag.Dataset = None,
    split: flag.Split = None,
    train: flag.Train = None,
    index: flag.IndexFlag = None,
    language: flag.Language = None,
    settings: flag.Set = None,
    seed: flag.Seed = 0,
    limit: flag.Limit = None,
    evidence: flag.Evidence = None,
    rotate: Annotated[
        bool, Option("--rotate", help="Score every rotation of the options too.")
    ] = False,
    controls: Annotated[
        bool,
        Option(
            "--controls",
            help="Run it on no passages, random ones and gold evidence too, for a verdict.",
        ),
    ] = False,
    name: flag.Name = None,
    label: flag.Label = None,
    force: flag.Force = False,
    reuse: flag.Reuse = False,
    dry_run: Annotated[
        bool,
        Option(
            "--dry-run", help="Show a reader's first prompt and what it would use. Send nothing."
        ),
    ] = False,
    as_json: flag.Json = False,
    workspace: flag.WorkspaceFlag = Path(),
) -> None:
    """Run one system on one exam, save the run and print its scores.

    \b
    Example:
      qa-bench run --system lucene --dataset arc-easy --index textbooks --set top=1
    """
    from qa_bench.cli.printing import print_controlled, print_json, print_run
    from qa_bench.experiment.preview import dry_run_record, dry_run_text, try_dry
    from qa_bench.progress import log
    from qa_bench.runs.execution import run_request, run_with_controls
    from qa_bench.runs.request import Request, dataset_or_starter
    from qa_bench.runs.workspace import Workspace
    from qa_bench.settings import parse_assignments

    request = Request(
        system=system,
        settings=parse_assignments(settings or ()),
        dataset=dataset_or_starter(dataset),
        split=split,
        train=train or (),
        index=index,
        language=language,
        seed=seed,
        limit=limit,
        reading=reading.options,
        evidence=evidence,
        rotate=rotate,
        name=name,
        label=label,
        force=force,
        reuse=reuse,
    )
    if dry_run:
        plan = try_dry(Workspace(workspace), request, controls=controls)
        if as_json:
            print_json(dry_run_record(plan))
        else:
            print(dry_run_text(plan), end="")
        return
    if controls:
        print_controlled(run_with_controls(Workspace(workspace), request), as_json)
        return
    run = run_request(Workspace(workspace), request)
    if index and not run.manifest.index:
        hint = " Add --set retriever=lucene." if run.manifest.system == "reader" else ""
        log.info("This run searched no index, so --index was not used.%s", hint)
    print_run(run, as_json, {"cached": run.cached})
