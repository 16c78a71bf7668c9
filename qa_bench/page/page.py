"""The report, from runs to one file."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from qa_bench.audit.findings import Audit, read_audit
from qa_bench.audit.tables import saved_audit_tables
from qa_bench.errors import QABenchError
from qa_bench.evaluation.leaderboard import Leaderboard
from qa_bench.files.writing import write_file
from qa_bench.page.browser import LAYOUT, packed_blocks, question_index
from qa_bench.page.excerpts import excerpts
from qa_bench.page.slices import audit_links, slice_value, weak_point_meaning
from qa_bench.page.terms import NO_ANALYSIS, Analysis
from qa_bench.page.views import ExamView, views
from qa_bench.progress import log
from qa_bench.report import plots
from qa_bench.report.formats.json import json_text
from qa_bench.report.scatter import scatters
from qa_bench.report.table import Table, printable
from qa_bench.report.tables import figures
from qa_bench.report.tables.layout import Layout
from qa_bench.report.tables.lead import lead
from qa_bench.report.tables.leaderboard import (
    board_table,
    by_stage,
    explaining_tables,
    overview_table,
    slice_notes,
)
from qa_bench.report.tables.marks import PARTIAL_WINS, marks
from qa_bench.run import Run
from qa_bench.runs.workspace import Workspace
from qa_bench.settings import setting_text

TITLE = "qa-bench report"
_HERE = Path(__file__).parent


def write_page(
    workspace: Workspace,
    leaderboard: Leaderboard,
    path: Path,
    title: str = TITLE,
    extra_tables: Sequence[Table] = (),
    analysis: Analysis = NO_ANALYSIS,
    order: str = "score",
) -> Path:
    """Write the report, with the workspace's audits. `extra_tables` come first."""
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise QABenchError(f"{path}: a report is one HTML file. Name one, such as report.html.")
    shown, boards = views(leaderboard), leaderboard.boards
    if not shown:
        raise QABenchError("There are no runs to report on.")
    layout = Layout(order)
    audits = {view: _audit(workspace, view) for view in shown}
    listed = excerpts(shown)
    for view in (view for view in shown if len(listed[view].exam) < len(view.exam)):
        log.info("%s: %s", view.title, _left_out(view, listed[view]))
    page = (
        _environment()
        .get_template("templates/page.html")
        .render(
            title=title,
            views=shown,
            first=max(shown, key=_priority),
            overview=[
                *(overview_table(alike, layout) for alike in by_stage(boards) if len(alike) > 1),
                *extra_tables,
            ],
            table_layout=layout,
            audits=audits,
            audit_tables={view: saved_audit_tables(workspace, view.runs) for view in shown},
            indexes={view: question_index(listed[view], audits[view]) for view in shown},
            blocks=packed_blocks(list(listed.values()), analysis),
            left_out={view: _left_out(view, listed[view]) for view in shown},
        )
    )
    write_file(path, page)
    return path


def _left_out(view: ExamView, listed: ExamView) -> str:
    total, count = len(view.exam), len(listed.exam)
    return (total > count) * (
        f"Every figure is of all {total:,} questions, but the page lists only the first {count:,}, "
        f"up to {listed.exam.questions[-1].id}. The other answers and their evidence are in each "
        "run's answers.jsonl."
    )


def _audit(workspace: Workspace, view: ExamView) -> Audit | None:
    with suppress(QABenchError):  # the audit's tables warn of a damaged one
        return read_audit(workspace, view.runs[0].manifest.exam_hash)
    return None


def _priority(view: ExamView) -> tuple[bool, bool, int, bool]:
    """The page opens on the exam with the most systems, and on test rather than dev."""
    return bool(view.board), not view.is_retrieval, len(view.systems), view.exam.split == "test"


def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_HERE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters |= {"script_json": _script_json, "setting": setting_text}
    environment.globals |= {
        "static": lambda name: Markup((_HERE / "static" / name).read_text(encoding="utf-8")),
        "version": version("qa-bench"),
        "layout": LAYOUT,
        "figures": figures,
        "plots": plots,
        "board_table": board_table,
        "explaining_tables": explaining_tables,
        "scatters": scatters,
        "lead": lead,
        "marks": marks,
        "partial_wins": PARTIAL_WINS,
        "slice_notes": slice_notes,
        "marked_columns": _marked_columns,
        "run_facts": _run_facts,
        "audit_links": audit_links,
        "slice_value": slice_value,
        "weak_point_meaning": weak_point_meaning,
        "zip": zip,
    }
    return environment


def _script_json(value: object) -> Markup:
    """JSON that cannot end its script element, or open a comment in it."""
    return Markup(json_text(value, None).replace("<", "\\u003c"))


def _marked_columns(table: Table) -> set[int]:
    """In these, every cell leaves room for marks, so that the digits line up."""
    return {place for row in table.rows for place, cell in enumerate(row) if cell.marks}


def _run_facts(run: Run) -> Iterator[tuple[str, str]]:
    manifest, inputs = run.manifest, run.manifest.inputs
    fit, score = (figures.time_cell(s).text for s in (manifest.seconds.fit, manifest.seconds.score))
    facts = {
        "System": manifest.system,
        "Index": manifest.index,
        "Training set": manifest.train,
        "Language": inputs.language,
        "Seed": None if inputs.seed is None else str(inputs.seed),
        "Time": f"{fit} to fit, {score} to score" if manifest.seconds.score else None,
        "Counts": "\n".join(f"{name}: {count:,}" for name, count in manifest.counts.items()),
        "Caveats": "\n".join(manifest.caveats),
        "Repeatable": None if manifest.repeatable else "Not exactly",
        "Libraries": ", ".join(f"{name} {number}" for name, number in inputs.versions.items()),
        "Made": f"{manifest.created:%Y-%m-%d %H:%M %Z}",
        "Identity": manifest.identity[:16],
    }
    return ((name, text) for name, text in facts.items() if text)
