"""The commands that build indexes and make runs. A docstring's last line is its example."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from typer import Exit

import qa_bench as qb
from qa_bench.cli import flags as f
from qa_bench.cli.flags import Texts, command, flag
from qa_bench.cli.printing import put, put_runs, put_tables

RUN = "Run systems"


@command(
    RUN,
    flag("[CONFIG]", "A TOML file, or a shipped config's name, such as paper. Default: demo."),
    flag("--data FOLDER", "What {data} stands for in the config.", Path, envvar="QA_BENCH_DATA"),
    flag("--dry-run", "Show the plan, and do nothing."),
    flag("--executor local|dask", "Where runs are scored. Default: local."),
    flag("--scheduler ADDRESS", "A Dask scheduler. Without one, dask starts workers here."),
    f.FORCE + f.REUSE + f.WORKSPACE,
)
def experiment(**given: Any) -> None:
    """Run a config's systems on its exams, and write the tables and the report.

    What the workspace already holds is reused. A grid's settings are chosen on dev, and only the
    chosen ones run on test. The exit status is 1 if any run failed.

    qa-bench experiment paper --data ~/exams
    """
    from qa_bench.experiment import (
        run_experiment,  # a mistake in the config need not wait for the API
    )

    outputs = run_experiment(given.pop("config", "demo"), **given)
    put_tables(outputs.tables)
    for line in outputs.lines:
        print(line)
    if outputs.failed:
        raise Exit(1)


@command(
    RUN,
    flag(
        "PATH",
        "Files or folders of text, or a training exam. Default: the starter corpus.",
        list[Path],
        "paths",
    ),
    f.NAME + f.LANGUAGE + f.SET + f.FORCE + f.READING + f.WORKSPACE,
)
def index(**given: Any) -> Texts:
    """Index a corpus with Lucene, and print the index's folder.

    qa-bench index textbooks/ --name textbooks
    """
    built = qb.index(**given)
    print(built.path)
    if "paths" in given:
        return [
            "search",
            next(built.passages()).text[:30].rsplit(None, 1)[0].strip("-").replace("\n", " "),
            "--index",
            built.name,
        ]
    return ["run", "--system", "lucene"]


@command(
    RUN,
    flag(
        "--system NAME",
        "A name from `qa-bench systems`, or your own as file.py:Class or file.py:function.",
        required=True,
    ),
    flag("--rotate", "Score every rotation of the options too."),
    flag("--controls", "Run it on no passages, random ones and gold evidence too, for a verdict."),
    flag("--dry-run", "Show a reader's first prompt and what it would use. Send nothing."),
    f.RUNNING + f.JUDGE + f.READING + f.JSON + f.WORKSPACE,
)
def run(dry_run: bool = False, json: bool = False, **given: Any) -> Texts | None:
    """Run one system on one exam, save the run and print its scores.

    qa-bench run --system lucene --dataset arc-easy --index textbooks --set top=1
    """
    if not dry_run:
        put_runs(made := qb.run(**given), json, cached=made.cached)
        return ["leaderboard"]
    from qa_bench.experiment.preview import dry_run_record, dry_run_text

    plan = qb.dry_run(**given)
    put(dry_run_record(plan) if json else dry_run_text(plan))
    return None


@command(
    RUN,
    flag(
        "--retriever NAME|FILE",
        "A name, file.py:Class, a TREC run or a stored retrieval. Default: lucene.",
    ),
    flag("--hits N", "How many to rank. Default: 100, or as a file or --measure goes.", int, min=1),
    f.RUNNING + f.MEASURE + f.READING + f.JSON + f.WORKSPACE,
)
def retrieve(json: bool = False, measures: Sequence[str] = (), **given: Any) -> Texts:
    """Rank passages for each question, save them as a TREC run, and measure them.

    qa-bench retrieve --dataset scifact/ --retriever rm3 --measure nDCG@10
    """
    put_runs(made := qb.retrieve(measures=measures, **given), json, measures, cached=made.cached)
    return ["leaderboard", *f.typed(f.MEASURE, {"measures": list(measures)})]


@command(
    RUN,
    flag("QUERY", "What to search for.", required=True),
    flag("--retriever NAME", "As for retrieve. Default: lucene."),
    flag("--hits N", "How many passages to show. Default: 10.", int, min=1),
    f.INDEX + f.SET + f.JSON + f.WORKSPACE,
)
def search(json: bool = False, **given: Any) -> None:
    """Search an index, and show its best passages.

    qa-bench search "why do leaves turn yellow" --hits 3
    """
    from qa_bench.report.table import record_table

    found = qb.search(**given)
    rows = [{name.capitalize(): value for name, value in hit.items()} for hit in found]
    put(found) if json else put_tables(
        [record_table(rows, title="" if rows else "Nothing matches.")]
    )


@command(
    RUN,
    f.INDEX + f.COUNT,
    flag("--output -o FILE", "The exam to write: .jsonl, .csv or .xlsx.", Path, required=True),
    flag("--kind text|choice", "Written answers (the default), or options."),
    flag("--dry-run", "Show the first prompt and what it would use. Send nothing."),
    f.SEED + f.SET + f.FORCE + f.WORKSPACE,
)
def generate(**given: Any) -> Texts | None:
    """Have a language model write an exam from an index, with answers and gold evidence.

    qa-bench generate --index docs --count 200 --output questions.jsonl
    """
    made = qb.generate(**given)
    if "dry_run" in given:
        from qa_bench.experiment.preview import DryRun, dry_run_text

        return put(dry_run_text(DryRun("generate", [made])))  # type: ignore[func-returns-value]
    return ["retrieve", "--dataset", str(given["output"]), *f.typed(f.INDEX, given)]


@command(
    RUN,
    flag("STEM", "The question.", required=True),
    flag("--option -o TEXT", "An option. Give two or more, or none.", Texts, "options"),
    flag(
        "--system NAME",
        'A system, or one with settings: "lucene top=1". Repeat it. Default: lucene.',
        Texts,
        "systems",
    ),
    f.SYSTEM_INPUTS + f.JSON + f.WORKSPACE,
)
def ask(json: bool = False, **given: Any) -> None:
    """Answer one question with any systems, and show their evidence.

    Systems that learn do so from --train, or else from the starter exam.

    qa-bench ask "Most tsunamis are caused by" -o earthquakes -o meteorites -o tides
    """
    from qa_bench.report.answers import answer_records, answer_tables

    runs = qb.ask(**given)
    [question] = runs[0].exam.questions
    put(answer_records(question, runs)) if json else put_tables(answer_tables(question, runs))


@command(
    RUN,
    flag(
        "FILE",
        "A sheet of ids and answers, a TREC run, or a log of lm-evaluation-harness or Inspect.",
        Path,
        required=True,
    ),
    flag(
        "--dataset PATH|NAME",
        "The exam that was answered. Default: the one that a log holds, or else starter.",
    ),
    flag(
        "--take NAME",
        "Which answers to take: one of a sheet's columns, a harness metric (acc_norm) or filter, "
        "or an Inspect scorer.",
    ),
    f.SPLIT + f.EVIDENCE + f.INDEX + f.JUDGE + f.MEASURE + f.NAME + f.LABEL + f.FORCE,
    f.READING + f.JSON + f.WORKSPACE,
)
def import_(json: bool = False, measures: Sequence[str] = (), **given: Any) -> Texts:
    """Save other systems' answers or rankings as runs, to stand beside the baselines.

    qa-bench import answers.csv --dataset arc-easy --split dev --name my-model
    """
    put_runs(qb.import_run(**given), json, measures)
    return ["leaderboard"]
