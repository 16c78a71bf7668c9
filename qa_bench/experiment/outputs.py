"""What an experiment leaves in `reports/<config>/`: its tables in every format, and its report."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qa_bench.errors import QABenchError
from qa_bench.evaluation.grouping import Leaderboard
from qa_bench.evaluation.selection import load_leaderboard
from qa_bench.experiment.plan import Plan
from qa_bench.experiment.running import Experiment
from qa_bench.experiment.tables import own_tables
from qa_bench.files.hashing import digest, digest_path
from qa_bench.files.manifests import MANIFEST
from qa_bench.files.writing import write_file
from qa_bench.progress import log
from qa_bench.report.leaderboard import lead_sentence, leaderboard_tables, render_leaderboard
from qa_bench.report.render import render
from qa_bench.report.table import Table, make_table, notes_once, one_line, transposed
from qa_bench.run import Run, listed
from qa_bench.runs.workspace import Workspace, folder_name

if TYPE_CHECKING:
    from qa_bench.audit.findings import Audit

_REPORT = "report.html"
_WRITTEN = ".written.json"
"""The hash of each file that we wrote in the folder, and of what they were made from."""
_CODE = (".py", ".js", ".css", ".html")
_EXTENSIONS = {"markdown": "md", "latex": "tex", "csv": "csv", "json": "json"}
_OUR_NAMES = r"(leaderboard|pooled|published|audit|grid-\d+-.*)\.(md|tex|csv|json)|report\.html"


@dataclass(frozen=True)
class Outputs:
    tables: Sequence[Table]
    """For the terminal: every table that was written, and then any failures."""
    lines: Sequence[str] = ()
    """What follows them: each exam's result in a sentence, the paths and the config's notes."""
    failed: bool = False
    report: Path | None = None
    runs: Sequence[Run] = ()


def output_folder(workspace: Workspace, plan: Plan) -> Path:
    """Refused, before any work, if writing there would change something that the config reads."""
    folder = workspace.root / "reports" / folder_name(plan.config.name)
    for path in map(Path.resolve, plan.inputs()):
        taken = path.parent == folder.resolve() and re.fullmatch(_OUR_NAMES, path.name, re.I)
        if taken or path in (folder.resolve(), folder.resolve().parent):
            raise QABenchError(
                f"{plan.config.path} reads {path}, where it would write its tables. Move that "
                "input, or rename the config."
            )
    return folder


def write_outputs(experiment: Experiment, folder: Path) -> Outputs:
    plan = experiment.plan
    audits, runs = list(_audits(experiment)), experiment.labelled_runs()
    if not runs:
        return Outputs(_failures(experiment), failed=True)
    leaderboard = _leaderboard(experiment, runs)
    own = own_tables(experiment, leaderboard)
    extra = [table for tables in own.values() for table in tables]
    if audits:
        from qa_bench.audit.tables import summary_table

        own["audit"] = [summary_table(audits, leaderboard.boards)]
    tables = leaderboard_tables(leaderboard, plan.layout) + extra
    tables += map(transposed, own.get("audit", ()))

    # Drawing takes far longer than the rest, so it is done again only if a file could differ.
    with experiment.workspace.cache.lock(folder):
        source = _source(experiment, leaderboard, tables)
        written, made_from = _written(folder)
        if experiment.failures or made_from != source:
            files = _draw(experiment, leaderboard, own, extra)
            _replace_files(folder, files, written, "" if experiment.failures else source)
            written = set(files)

    report, failed = folder / _REPORT if _REPORT in written else None, _failures(experiment)
    boards = (*leaderboard.boards, *leaderboard.means)
    lines = ["", *(f"{b.title}: {b.rows[0].label} {lead_sentence(b)}" for b in boards)]
    lines += ["", f"Tables: {folder}", *[f"Report: {report}"] * bool(report)]
    lines += ["", *notes] if (notes := plan.config.values.notes) else []
    return Outputs(notes_once(tables) + failed, [*map(one_line, lines)], bool(failed), report, runs)


def _draw(
    experiment: Experiment,
    leaderboard: Leaderboard,
    own: Mapping[str, Sequence[Table]],
    on_page: Sequence[Table],
) -> dict[str, str]:
    """Each file's text, by its name."""
    from qa_bench.page import render_page

    files, title, layout = {}, experiment.plan.title, experiment.plan.layout
    for format, extension in _EXTENSIONS.items():
        files[f"leaderboard.{extension}"] = render_leaderboard(leaderboard, format, layout)
        for name in filter(own.get, own):
            files[f"{name}.{extension}"] = render(layout.labelled(own[name], f"-{name}"), format)
    with experiment.attempting("The report"):
        shown = [*on_page, *_failures(experiment)]
        files[_REPORT] = render_page(experiment.workspace, leaderboard, title, layout, shown)
    return files


def _source(experiment: Experiment, leaderboard: Leaderboard, tables: Sequence[Table]) -> str:
    """The hash of all that the files are drawn from. A manifest has those of its run's files."""
    workspace, boards = experiment.workspace, (*leaderboard.boards, *leaderboard.unscored)
    runs = (run for board in boards for row in board.rows for run in row.all_runs)
    stored = [run.path / MANIFEST for run in runs if run.path]
    stored += workspace.root.glob("audits/*.json")
    code = (file for file in Path(__file__).parents[1].rglob("*") if file.suffix in _CODE)
    slices = (part for board in boards for parts in board.slices.values() for part in parts)
    return digest(
        [
            [experiment.plan.config.text, workspace.command(), repr(tables)],
            {str(file): digest_path(file) for file in stored},
            {str(file): file.stat().st_ctime_ns for file in code},
            [part.places.tolist() for part in slices],
        ]
    )


def _leaderboard(experiment: Experiment, runs: Sequence[Run]) -> Leaderboard:
    """A baseline that failed, or a field that no exam has, must not cost the user the tables."""
    values = experiment.plan.config.values
    # A label may stand for other settings on each exam, so it is given as its runs.
    chosen = experiment.chosen_runs() if values.baseline else ()
    named = [run.name for sweep, run in chosen if sweep.run_label == values.baseline]
    asked: dict[str, Any] = {"baseline": [*listed(values.baseline), *named]}
    asked |= {"by": experiment.plan.by, "measures": values.measures, "mean": values.mean}
    with suppress(QABenchError):
        return load_leaderboard(experiment.workspace, runs, **asked)
    for key in list(asked):
        with experiment.attempting(f"The config's `{key}`"):
            value = asked.pop(key)
            load_leaderboard(experiment.workspace, runs, **{key: value})
            asked[key] = value
    return load_leaderboard(experiment.workspace, runs, **asked)


def _audits(experiment: Experiment) -> Iterator["Audit"]:
    for split, request in experiment.plan.audits.items():
        from qa_bench.audit.examine import audit_exam

        with experiment.attempting(f"The audit of {split.title}"):
            yield audit_exam(
                experiment.workspace,
                str(request.dataset),
                request.split,
                experiment.indexes.get(request.index or "", request.index),
                train=[str(train) for train in request.train],
                language=request.language,
                reading=request.reading,
                reuse=not experiment.plan.force,
            )


def _failures(experiment: Experiment) -> list[Table]:
    return [make_table("Failed", ["What", "Why"], experiment.failures)] * bool(experiment.failures)


def _written(folder: Path) -> tuple[set[str], str]:
    """The files that are still as we wrote them and, if all are, what they were made from."""
    with suppress(OSError, ValueError, TypeError):
        hashes = dict(json.loads((folder / _WRITTEN).read_bytes()))
        source, files = hashes.pop("", ""), (f for f in folder.iterdir() if f.name in hashes)
        intact = {file.name for file in files if digest_path(file) == hashes[file.name]}
        return intact, source if intact == hashes.keys() else ""
    return set(), ""


def _replace_files(folder: Path, files: Mapping[str, str], written: set[str], source: str) -> None:
    """Our own old tables go, as they would pass for results. Another file in the way is renamed."""
    for name in written - files.keys():
        (folder / name).unlink()
    for name, text in files.items():
        file = folder / name
        if name not in written and file.exists() and file.read_bytes() != text.encode():
            names = (file.with_stem(f"{file.stem}.kept-{number}") for number in count(1))
            kept = file.rename(next(free for free in names if not free.exists()))
            log.info("%s is not as this experiment left it, and is kept as %s.", file, kept.name)
        write_file(file, text)
    hashes = {name: digest_path(folder / name) for name in files}
    write_file(folder / _WRITTEN, json.dumps({"": source, **hashes}, indent=1))
