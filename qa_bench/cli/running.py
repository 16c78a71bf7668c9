"""The commands that make indexes and runs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import qa_bench as qb
from qa_bench.cli import flags


def experiment(
    config: Annotated[
        str,
        Argument(
            metavar="[CONFIG]", help="A TOML file, or the name of a shipped config, such as paper."
        ),
    ] = "demo",
    data: Annotated[
        Path | None,
        Option(
            metavar="FOLDER",
            envvar="QA_BENCH_DATA",
            help="The folder that {data} stands for in the config.",
        ),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the plan, and do nothing.")] = False,
    force: flags.Force = False,
    reuse: flags.Reuse = False,
    executor: Annotated[
        str | None, Option(metavar="local|dask", help="Where runs are scored. Default: local.")
    ] = None,
    scheduler: Annotated[
        str | None,
        Option(
            metavar="ADDRESS",
            help="A Dask scheduler's address. Without one, dask starts workers on this machine.",
        ),
    ] = None,
    workspace: flags.Workspace = Path(),
) -> None:
    """Run a config's systems on its exams, and write the tables and the report.

    What the workspace already holds is reused. A grid's settings are chosen on dev, and only the
    chosen ones run on test. The exit status is 1 if any run failed.

    \b
    Example:
      qa-bench experiment paper --data ~/exams
    """
    outputs = qb.experiment(
        config,
        data=data,
        dry_run=dry_run,
        force=force,
        reuse=reuse,
        executor=executor,
        scheduler=scheduler,
        workspace=workspace,
    )
    from qa_bench.cli.printing import print_tables

    print_tables(outputs.tables)
    for line in outputs.lines:
        print(line)
    if outputs.failed:
        raise Exit(1)


def index(
    reading: flags.ReadFlags,
    paths: Annotated[
        list[Path] | None,
        Argument(
            metavar="PATH",
            help="Files or folders of text, or a training exam. Default: the starter corpus.",
        ),
    ] = None,
    name: flags.Name = None,
    language: flags.Language = None,
    settings: flags.Set = None,
    force: flags.Force = False,
    workspace: flags.Workspace = Path(),
) -> None:
    """Index a corpus with Lucene, and print the index's folder.

    \b
    Example:
      qa-bench index textbooks/ --name textbooks
    """
    built = qb.index(
        paths,
        name=name,
        language=language,
        settings=flags.assigned(settings),
        reading=reading.options,
        force=force,
        workspace=workspace,
    )
    print(built.path.parent)


def run(
    shared: flags.RunFlags,
    reading: flags.ReadFlags,
    system: Annotated[
        str,
        Option(
            metavar="NAME",
            help="A name from `qa-bench systems`, or your own as path/to/file.py:Class.",
        ),
    ],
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
    dry_run: Annotated[
        bool,
        Option(
            "--dry-run", help="Show a reader's first prompt and what it would use. Send nothing."
        ),
    ] = False,
    as_json: flags.Json = False,
) -> None:
    """Run one system on one exam, save the run and print its scores.

    \b
    Example:
      qa-bench run --system lucene --dataset arc-easy --index textbooks --set top=1
    """
    from qa_bench.cli import printing

    options = {**shared.options, "reading": reading.options, "rotate": rotate, "controls": controls}
    if dry_run:
        printing.print_dry_run(qb.dry_run(system, **options), as_json)
    else:
        printing.print_scored(qb.run(system, **options), as_json)


def retrieve(
    shared: flags.RunFlags,
    reading: flags.ReadFlags,
    retriever: Annotated[
        str,
        Option(
            metavar="NAME|FILE",
            help="A name from `qa-bench systems`, file.py:Class, a TREC run or a stored retrieval.",
        ),
    ],
    hits: Annotated[
        int, Option(min=1, metavar="N", help="How many passages to rank for a question.")
    ] = 100,
    as_json: flags.Json = False,
) -> None:
    """Rank passages for each question, save them as a TREC run, and measure them.

    \b
    Example:
      qa-bench retrieve --retriever lucene --set query=stem --evidence dev.qrels
    """
    from qa_bench.cli.printing import print_scored

    found = qb.retrieve(retriever, hits=hits, reading=reading.options, **shared.options)
    print_scored(found, as_json)


def ask(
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
    train: flags.Train = None,
    index: flags.Index = None,
    language: flags.Language = None,
    settings: flags.Set = None,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
    workspace: flags.Workspace = Path(),
) -> None:
    """Answer one question with any systems, and show their evidence.

    Systems that learn do so from --train, or else from the starter exam.

    \b
    Example:
      qa-bench ask "Most tsunamis are caused by" -o earthquakes -o meteorites -o tides
    """
    from qa_bench.cli.printing import print_answers

    runs = qb.ask(
        stem,
        options,
        systems,
        settings=flags.assigned(settings),
        train=train,
        index=index,
        language=language,
        seed=seed,
        workspace=workspace,
    )
    print_answers(runs, as_json)


def import_(
    reading: flags.ReadFlags,
    file: Annotated[
        Path,
        Argument(
            metavar="FILE",
            help="A TREC run, an id,answer table, or a log of lm-evaluation-harness or Inspect.",
        ),
    ],
    dataset: Annotated[
        str | None,
        Option(
            metavar="PATH|NAME",
            help="The exam that was answered. Default: the one that a log holds, or else starter.",
        ),
    ] = None,
    split: flags.Split = None,
    take: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Which answers to take: a table's column, a harness metric (acc_norm) or filter, "
            "or an Inspect scorer.",
        ),
    ] = None,
    name: flags.Name = None,
    label: Annotated[str | None, Option(metavar="TEXT", help="What tables call its row.")] = None,
    force: flags.Force = False,
    as_json: flags.Json = False,
    workspace: flags.Workspace = Path(),
) -> None:
    """Save another system's answers as a run, to stand beside the baselines.

    \b
    Example:
      qa-bench import answers.csv --dataset arc-easy --split dev --name my-model
    """
    from qa_bench.cli.printing import print_imported

    saved = qb.import_run(
        file,
        dataset,
        split,
        reading=reading.options,
        take=take,
        name=name,
        label=label,
        force=force,
        workspace=workspace,
    )
    print_imported(saved, as_json)
