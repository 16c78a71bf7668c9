"""The commands. Each calls the API's function of its name, and prints what that returns.

A docstring's last line is the command's example. What prints is imported on use: it loads NumPy.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Exit

import qa_bench as qb
from qa_bench.cli import flags as f
from qa_bench.cli.flags import Texts, command, flag
from qa_bench.errors import QABenchError

if TYPE_CHECKING:
    from qa_bench.report.table import Table

RUN, COMPARE, EXAM = "Run systems", "Compare runs", "Look into an exam"
LIST, WORKSPACE = "See what there is", "Look after the workspace"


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
    outputs = qb.experiment(**given)
    _print_tables(outputs.tables)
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
    print(built.path.parent)
    return ["run", "--system", "lucene", "--index", built.name]


@command(
    RUN,
    flag(
        "--system NAME",
        "A name from `qa-bench systems`, or your own as path/to/file.py:Class.",
        required=True,
    ),
    flag("--rotate", "Score every rotation of the options too."),
    flag("--controls", "Run it on no passages, random ones and gold evidence too, for a verdict."),
    flag("--dry-run", "Show a reader's first prompt and what it would use. Send nothing."),
    f.RUNNING + f.READING + f.JSON + f.WORKSPACE,
)
def run(dry_run: bool = False, json: bool = False, **given: Any) -> Texts | None:
    """Run one system on one exam, save the run and print its scores.

    qa-bench run --system lucene --dataset arc-easy --index textbooks --set top=1
    """
    if not dry_run:
        return _print_made(qb.run(**given), json)
    from qa_bench.experiment.preview import dry_run_record, dry_run_text

    plan = qb.dry_run(**given)
    _print(dry_run_record(plan) if json else dry_run_text(plan))
    return None


@command(
    RUN,
    flag(
        "--retriever NAME|FILE",
        "A name from `qa-bench systems`, file.py:Class, a TREC run or a stored retrieval.",
        required=True,
    ),
    flag("--hits N", "How many passages to rank for a question. Default: 100.", int, min=1),
    f.RUNNING + f.READING + f.JSON + f.WORKSPACE,
)
def retrieve(json: bool = False, **given: Any) -> Texts:
    """Rank passages for each question, save them as a TREC run, and measure them.

    qa-bench retrieve --retriever lucene --set query=stem --evidence dev.qrels
    """
    return _print_made(qb.retrieve(**given), json)


@command(
    RUN,
    flag("STEM", "The question.", required=True),
    flag("--option -o TEXT", "An option. Give two or more.", Texts, "options", required=True),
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
    from qa_bench.report.tables.answers import answer_records, answer_tables

    runs = qb.ask(**given)
    [question] = runs[0].exam.questions
    _print(answer_records(question, runs)) if json else _print_tables(answer_tables(question, runs))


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
    f.SPLIT + f.EVIDENCE + f.NAME + f.LABEL + f.FORCE + f.READING + f.JSON + f.WORKSPACE,
)
def import_(json: bool = False, **given: Any) -> Texts:
    """Save other systems' answers or rankings as runs, to stand beside the baselines.

    qa-bench import answers.csv --dataset arc-easy --split dev --name my-model
    """
    from qa_bench.cli.printing import print_imported

    print_imported(qb.import_run(**given), json)
    return ["leaderboard"]


@command(
    COMPARE,
    flag("RUN", "A run's name or folder, or a system's name.", required=True),
    flag("--key FILE", "The right answers, for a run made without them. Saves a new run.", Path),
    f.NAME + f.FORCE + f.READING + f.JSON + f.WORKSPACE,
)
def evaluate(json: bool = False, **given: Any) -> Texts:
    """Print a saved run's figures, without running it again.

    qa-bench evaluate lucene --json
    """
    from qa_bench.api import judged_run
    from qa_bench.cli.printing import print_run

    print_run(judged := judged_run(**given), json)
    return ["report", judged.name if "key" in given else given["run"]]


@command(
    COMPARE,
    f.RANKING + f.FORMAT,
    flag("--order score|given", "Best first (the default), or as the runs are named."),
    flag(
        "--show COLUMN,…",
        "The columns beside the score: ci, delta, p, holm, detectable, needed, accuracy, map, "
        "ties, mrr, recall, tokens, cost, time; for retrievals ndcg@10, r@1, r@5, r@10.",
        Texts,
    ),
    flag("--caption TEXT", "The table's title."),
    flag("--latex-label KEY", "The table's label in LaTeX, such as tab:main."),
    f.WORKSPACE,
)
def leaderboard(**given: Any) -> Texts:
    """Rank runs, with intervals and paired tests.

    Runs that differ only in seed are one row. Only runs on the same questions and key share a
    ranking.

    qa-bench leaderboard --baseline lucene --by subject --format markdown
    """
    _print(qb.leaderboard_text(**given))
    return ["report", *f.typed(f.RANKING, given)]


@command(
    COMPARE,
    flag("A", "A run's name or folder, a glob, a system's name or a row's label.", required=True),
    flag("B", "Likewise. Seeds are averaged.", required=True),
    f.output("Write a row per question, as .csv or .jsonl."),
    f.FORMAT + f.FILTERS + f.WORKSPACE,
)
def compare(**given: Any) -> Texts:
    """Compare two runs: what differs, the paired test, and the questions that flipped.

    qa-bench compare lucene mappsent-qa --split test --output questions.csv
    """
    _print(qb.compare_text(**given))
    return ["report", given["a"], given["b"], *f.typed(f.FILTERS, given)]


@command(
    COMPARE,
    f.RANKING,
    f.output("Where to write it. Default: report.html in the workspace.", "FILE.html"),
    flag("--plots FOLDER", "Also write each plot there, as SVG and PDF.", Path, file_okay=False),
    flag("--title TEXT", "The page's heading."),
    f.WORKSPACE,
)
def report(**given: Any) -> None:
    """Write one HTML page: results, plots, and every answer's evidence.

    The page opens from disk and makes no request. It holds the exam's text and key.

    qa-bench report -o report.html --plots figures
    """
    print(*qb.report(**given), sep="\n")


@command(
    EXAM,
    f.DATASET + f.SPLIT + f.TRAIN + f.INDEX + f.LANGUAGE,
    f.output("Write every flagged question, those not covered too, as .csv or .jsonl."),
    f.READING + f.FORMAT + f.JSON + f.WORKSPACE,
)
def audit(format: str = "", json: bool = False, **given: Any) -> None:
    """Find what in an exam would make a score mislead, and score the runs without it.

    qa-bench audit --dataset arc-easy --index textbooks --output flagged.csv
    """
    from qa_bench.cli.printing import print_audit
    from qa_bench.report.render import format_name

    format = format_name(format or ("json" if json else "table"))
    if json and format != "json":
        raise QABenchError(f"Give --json or --format {format}, not both.")
    print_audit(qb.audit(**given), format, given.get("workspace", Path()))


@command(
    EXAM,
    flag("FILE", "An exam's file, its folder, or a known name.", to="dataset", required=True),
    f.SPLIT + f.READING,
)
def convert(**given: Any) -> None:
    """Print an exam as it was understood, in the canonical JSON Lines form.

    qa-bench convert quiz.xlsx > quiz.jsonl
    """
    _print(qb.convert(**given))


@command(LIST, f.FORMAT + f.WORKSPACE)
def runs(format: str = "table", **given: Any) -> Texts | None:
    """List the saved runs: date, system, exam, index and changed settings.

    qa-bench runs
    """
    table = qb.runs(**given)
    if table.rows or format.lower() != "table":
        _print_tables([table], format)
    return ["leaderboard"] if table.rows else None


@command(
    LIST,
    flag("NAME", "Systems or retrievers whose settings to list.", Texts, "names"),
    flag("--retrievers", "Retrievers alone. CSV and JSON hold one list."),
    f.FORMAT,
)
def systems(format: str = "table", **given: Any) -> None:
    """List the systems and retrievers, or the settings of some.

    qa-bench systems mappsent-qqaa
    """
    tables = qb.systems(**given)
    one_list = "names" not in given and format.lower() in ("csv", "json")
    _print_tables(tables[:1] if one_list else tables, format)


@command(LIST, f.JSON)
def datasets(json: bool = False) -> None:
    """List the exams that --dataset knows by name, with their splits, licences and citations.

    qa-bench datasets
    """
    from qa_bench.exams.catalogue import catalogue_text

    _print(qb.datasets() if json else catalogue_text() + "\n")


@command(WORKSPACE, f.WORKSPACE)
def doctor(**given: Any) -> None:
    """Check Java, Lucene, the libraries and the workspace, and say how to fix what is wrong.

    Exits with 1 if anything is broken. A missing extra is not a fault.

    qa-bench doctor
    """
    from qa_bench.report.table import make_table

    findings = qb.doctor(**given)
    _print_tables([make_table("", ["Part", "State", "Detail"], findings)])
    if any(finding.state == "broken" for finding in findings):
        raise Exit(1)


@command(WORKSPACE, flag("--remove", "Delete what is listed."), f.WORKSPACE)
def clean(**given: Any) -> None:
    """List, and on request remove, leftovers of crashes and caches that no run uses.

    Runs, indexes and reports stay, and so does whatever a running command is using.

    qa-bench clean --remove
    """
    from qa_bench.cli.printing import print_leftovers

    print_leftovers(qb.clean(**given), "remove" in given, given.get("workspace", Path()))


def _print(result: object) -> None:
    """Text as it is, and anything else as JSON."""
    from qa_bench.report.formats.json import json_text

    print(result if isinstance(result, str) else json_text(result), end="")


def _print_tables(tables: Sequence["Table"], format: str = "table") -> None:
    from qa_bench.report.render import render

    _print(render(tables, format))


def _print_made(made: "qb.Run", json: bool) -> Texts:
    from qa_bench.cli.printing import print_scored

    print_scored(made, json)
    return ["leaderboard"]
