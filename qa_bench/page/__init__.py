"""The report: one HTML file that holds its own styles, scripts and data."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.metadata import version
from itertools import chain, pairwise
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from qa_bench.audit.findings import audit_of, saved_audits
from qa_bench.audit.tables import tables_beside
from qa_bench.errors import QABenchError, printable
from qa_bench.evaluation.board import Board
from qa_bench.evaluation.grouping import Leaderboard, comparable
from qa_bench.evaluation.items import FEWEST_ROWS, Items
from qa_bench.files.writing import check_output, write_file
from qa_bench.page import plots as drawing
from qa_bench.page.packing import LAYOUT
from qa_bench.page.questions import Browser, packed_blocks
from qa_bench.progress import log
from qa_bench.report import columns, explaining
from qa_bench.report import leaderboard as tables
from qa_bench.report import table as figures
from qa_bench.report.columns import PLAIN, Layout
from qa_bench.report.findings import item_tables
from qa_bench.report.render import json_text
from qa_bench.report.table import Table
from qa_bench.run import Run
from qa_bench.runs.workspace import Workspace
from qa_bench.settings import setting_text

TITLE = "qa-bench report"
_EXAM_FLAGS = (
    *("--dataset", "--split", "--train", "--index", "--language"),
    *("--columns", "--encoding", "--answer-base", "--answer-as"),
)
_HERE = Path(__file__).parent
_OURS = '<a class="brand" href="#top">qa-bench</a>'


def write_report(
    workspace: Workspace,
    leaderboard: Leaderboard,
    output: Path | None = None,
    title: str = TITLE,
    *,
    plots: Path | None = None,
) -> list[Path]:
    """Write the page, and each plot into the folder `plots`. The page is listed first."""
    page = output or workspace.root / "report.html"
    if page.suffix.lower() not in (".html", ".htm"):
        raise QABenchError(f"{page}: a report is one HTML file. Name one, such as report.html.")
    check_output(page, (), _OURS)
    if plots and not leaderboard.boards:
        log.warning("Warning: no run has a rank, so there are no plots.")
    drawn = drawing.export_plots(leaderboard.boards, plots) if plots else []
    write_file(page, render_page(workspace, leaderboard, title))
    return [page, *drawn]


def render_page(
    workspace: Workspace,
    leaderboard: Leaderboard,
    title: str = TITLE,
    layout: Layout = PLAIN,
    extra_tables: Sequence[Table] = (),
) -> str:
    """The page, with the workspace's audits. `extra_tables` join the overview."""
    boards, audits = [*leaderboard.boards, *leaderboard.unscored], saved_audits(workspace)
    if not boards:
        raise QABenchError("There are no runs to report on.")
    runs = [run for board in boards for run in board.runs]
    browsers = [Browser(b, _title(b, boards), audit_of(b.exam, audits), runs) for b in boards]
    for browser in (browser for browser in browsers if browser.left_out):
        log.info("%s: %s", browser.title, browser.left_out)
    template = _environment().get_template("templates/page.html")
    return template.render(
        title=title,
        browsers=browsers,
        first=max(browsers, key=lambda browser: _priority(browser.board)),
        means=leaderboard.means,
        overview=[*tables.overview_tables(leaderboard, layout), *extra_tables],
        layout=layout,
        blocks=packed_blocks(workspace, browsers),
        audit_command=partial(_audit_command, workspace),
    )


def _title(board: Board, boards: Sequence[Board]) -> str:
    """Unique in the report, since links name the exam by it."""
    title, size = board.title, len(board.exam)
    namesakes = [other for other in boards if other.title == title]
    sizes = Counter(len(other.exam) for other in namesakes if other.scored == board.scored)
    title += " (no key)" * (not board.scored and any(other.scored for other in namesakes))
    if sizes[size] > 1:
        return f"{title} #{comparable(board.runs[0])[:6]}"
    return f"{title} (n={size:,})" if len(sizes) > 1 else title


def _priority(board: Board) -> tuple[bool, bool, int, bool]:
    """The page opens on the answers of the most systems, and on test rather than dev."""
    return board.scored, board.lead.of == "answers", len(board.rows), board.exam.split == "test"


def _audit_command(workspace: Workspace, command: str) -> str:
    """The audit of the exam that another command names."""
    flags = [pair for pair in pairwise(shlex.split(command)) if pair[0] in _EXAM_FLAGS]
    return workspace.command("audit", *chain(*flags))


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
        "packing": LAYOUT,
        "columns": columns,
        "figures": figures,
        "plots": drawing,
        "tables": tables,
        "explaining": explaining,
        "audit_tables": tables_beside,
        "item_tables": lambda b: (
            item_tables(Items(b)) if len(b.rows) - len(b.ceilings) >= FEWEST_ROWS else []
        ),
        "run_facts": _run_facts,
        "quoted": shlex.quote,
        "zip": zip,
    }
    return environment


def _script_json(value: object) -> Markup:
    """JSON that cannot end its script element, or open a comment in it."""
    return Markup(json_text(value, None).replace("<", "\\u003c"))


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
