"""The commands that study stored runs, an exam or the workspace."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from typer import Exit

import qa_bench as qb
from qa_bench.cli import flags as f
from qa_bench.cli.flags import Texts, command, flag
from qa_bench.cli.printing import one_format, put, put_runs, put_tables

COMPARE, EXAM, WORKSPACE = "Compare runs", "Look into an exam", "See what there is"


@command(
    COMPARE,
    flag("RUN", "A run's name or folder, or a system's name.", required=True),
    flag("--key FILE", "The right answers, for a run made without them. Saves a new run.", Path),
    flag(
        "--verdicts FILE",
        "Write the judge's verdicts as a sheet. Once edited, it is read back.",
        Path,
    ),
    f.MEASURE + f.JUDGE + f.NAME + f.FORCE + f.READING + f.JSON + f.WORKSPACE,
)
def evaluate(json: bool = False, measures: Sequence[str] = (), **given: Any) -> Texts:
    """Print a saved run's figures, without running it again.

    qa-bench evaluate lucene --json
    """
    from qa_bench.api.comparing import judged_run

    put_runs(judged := judged_run(**given), json, measures)
    return ["report", str(judged.path) if Path(given["run"]).is_dir() else judged.name]


@command(
    COMPARE,
    f.RANKING + f.FORMAT,
    flag("--order score|given", "Best first (the default), or as the runs are named."),
    flag(
        "--show COLUMN,…",
        "The columns beside the score: ci, delta, p, holm, detectable, needed, accuracy, map, "
        "ties, mrr, recall, em, f1, contains, latency, tokens, cost, time, ndcg@10, "
        "r@1, r@5, r@10.",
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
    put(qb.leaderboard_text(**given))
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
    put(qb.compare_text(**given))
    return ["report", given["a"], given["b"], *f.typed(f.FILTERS, given)]


@command(
    COMPARE,
    flag("RUN", "A run's name, label or folder, or a system's name.", required=True),
    flag("[QUESTION]", "An id: show its answer, the passages read, and where the gold stood."),
    flag("--wrong", "Only the questions that it got wrong."),
    flag("--against RUN", "Only those on which it did worse than this run."),
    f.FORMAT + f.JSON + f.WORKSPACE,
)
def show(format: str = "", json: bool = False, **given: Any) -> Texts | None:
    """List a run's questions, or explain its answer to one of them.

    qa-bench show lucene --wrong
    """
    from qa_bench.api.comparing import shown
    from qa_bench.report.answers import answer_tables
    from qa_bench.report.findings import questions_table

    format, (board, records) = one_format(format, json), shown(**given)
    runs = [row.runs[0] for row in board.given]
    if format == "json":
        put(records[0] if "question" in given else records)
    elif "question" in given:
        (question,) = runs[0].exam.subset([given["question"]]).questions
        put_tables(answer_tables(question, runs, passages=10), format)
    else:
        title = f"{runs[0].name}: {len(records):,} of {len(board.exam):,} questions"
        put_tables([questions_table(title, records, whole=format == "csv")], format)
    return ["show", runs[0].name, records[0]["id"]] if records and "question" not in given else None


@command(
    COMPARE,
    flag("RUN", "The run to check. Of several that fit, the newest.", required=True),
    flag("--against RUN|FILE", "The baseline. Fail if the run is significantly worse."),
    flag(
        "--min MEASURE=VALUE", "Fail under this floor, from 0 to 1. Repeat it for several.", Texts
    ),
    flag("--strict", "Fail on any question that is worse than in the baseline."),
    flag("--save FILE", "If the run passes, write it as a baseline to commit.", Path),
    flag("--junit FILE", "Write the result as JUnit XML.", Path),
    flag("--markdown FILE", "Write the result as Markdown.", Path),
    f.MEASURE + f.FORMAT + f.JSON + f.WORKSPACE,
)
def check(format: str = "", json: bool = False, **given: Any) -> None:
    """Gate CI on a run. The exit status is 0 if it passes, 1 if it fails, and 2 for bad input.

    qa-bench check service --against baseline.json --min accuracy=0.8 --junit check.xml
    """
    from qa_bench.report.findings import gate_record, gate_tables

    format, gate = one_format(format, json), qb.check(**given)
    put(gate_record(gate)) if format == "json" else put_tables(gate_tables(gate), format)
    if not gate.passed:
        raise Exit(1)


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
    from qa_bench.audit.findings import audited_runs
    from qa_bench.audit.tables import audit_record, audit_tables
    from qa_bench.runs.workspace import Workspace

    format, found = one_format(format, json), qb.audit(**given)
    runs = audited_runs(Workspace(given.get("workspace", ".")), found)
    put(audit_record(found, runs)) if format == "json" else put_tables(
        audit_tables(found, runs), format
    )


_FROM_RUNS = flag("RUN", "The runs to learn from. Default: all on the exam.", Texts, "runs")


@command(
    EXAM,
    _FROM_RUNS + f.DATASET + f.SPLIT,
    f.output("Write a sheet of every question, whose `answer` and `drop` you may edit."),
    flag("--key FILE", "That sheet, corrected: judge the runs again by it.", Path),
    flag("--clean FILE", "Write the exam as corrected by --key.", Path),
    f.FORCE + f.READING + f.FORMAT + f.JSON + f.WORKSPACE,
)
def items(format: str = "", json: bool = False, **given: Any) -> None:
    """Find an exam's hard and faulty questions, from the stored runs' answers.

    qa-bench items --dataset quiz.csv --output items.csv
    """
    from qa_bench.report.findings import render_items

    format = one_format(format, json)
    put(render_items(qb.items(**given), format))


@command(
    EXAM,
    _FROM_RUNS + f.DATASET + f.SPLIT + f.COUNT,
    flag("--output -o FILE", "The exam to write: .jsonl, .csv or .xlsx.", Path, required=True),
    f.SEED + f.READING + f.WORKSPACE,
)
def shorten(**given: Any) -> None:
    """Pick the few questions from which a new system's score on the whole can be estimated.

    qa-bench shorten --dataset mmlu --count 100 --output mmlu-100.jsonl
    """
    qb.shorten(**given)
    print(f"Run a system with --dataset {given['output']}, and it gets an estimate for the whole.")


@command(
    EXAM,
    flag("FILE", "An exam's file, its folder, or a known name.", to="dataset", required=True),
    f.SPLIT + f.READING,
)
def convert(**given: Any) -> None:
    """Print an exam as it was understood, in the canonical JSON Lines form.

    qa-bench convert quiz.xlsx > quiz.jsonl
    """
    put(qb.convert(**given))


@command(WORKSPACE, f.FORMAT + f.WORKSPACE)
def runs(format: str = "table", **given: Any) -> Texts | None:
    """List the saved runs: date, system, exam, index and changed settings.

    qa-bench runs
    """
    table = qb.runs(**given)
    if table.rows or format.lower() != "table":
        put_tables([table], format)
    return ["leaderboard"] if table.rows else None


@command(
    WORKSPACE,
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
    put_tables(tables[:1] if one_list else tables, format)


@command(WORKSPACE, f.JSON)
def datasets(json: bool = False) -> None:
    """List the exams that --dataset knows by name, with their splits, licences and citations.

    qa-bench datasets
    """
    from qa_bench.exams.catalogue import catalogue_text

    put(qb.datasets() if json else catalogue_text() + "\n")


@command(WORKSPACE, f.WORKSPACE)
def doctor(**given: Any) -> None:
    """Check Java, Lucene, the libraries and the workspace, and say how to fix what is wrong.

    Exits with 1 if anything is broken. A missing extra is not a fault.

    qa-bench doctor
    """
    from qa_bench.report.table import make_table

    findings = qb.doctor(**given)
    put_tables([make_table("", ["Part", "State", "Detail"], findings)])
    if any(finding.state == "broken" for finding in findings):
        raise Exit(1)


@command(WORKSPACE, flag("--remove", "Delete what is listed."), f.WORKSPACE)
def clean(**given: Any) -> Texts | None:
    """List, and on request remove, leftovers of crashes and caches that no run uses.

    Runs, indexes and reports stay, and so does whatever a running command is using.

    qa-bench clean --remove
    """
    from qa_bench.listing import leftover_table

    if found := qb.clean(**given):
        put_tables([leftover_table(found, removed="remove" in given)])
    else:
        print("There is nothing to clean.")
    return ["clean", "--remove"] if found and "remove" not in given else None
