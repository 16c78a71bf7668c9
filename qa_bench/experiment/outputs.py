"""What an experiment leaves in `reports/<config>/`: its tables in every format, and its report."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

from qa_bench.audit.findings import Audit
from qa_bench.audit.tables import summary_table
from qa_bench.errors import QABenchError
from qa_bench.evaluation.grouping import Leaderboard
from qa_bench.evaluation.selection import load_leaderboard
from qa_bench.experiment.plan import Plan
from qa_bench.experiment.running import Experiment
from qa_bench.experiment.tables import grid_tables, pooled_table, published_tables
from qa_bench.files.hashing import digest, digest_path
from qa_bench.files.writing import write_file
from qa_bench.progress import log
from qa_bench.report.leaderboard import lead_sentence, leaderboard_tables, render_leaderboard
from qa_bench.report.render import render
from qa_bench.report.table import Table, make_table, notes_once, one_line, transposed
from qa_bench.run import Run, listed
from qa_bench.runs.workspace import Workspace, folder_name

_REPORT = "report.html"
_WRITTEN = ".written.json"
"""The hash of each file that we wrote in the folder, and of what they were made from."""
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
    plan, layout = experiment.plan, experiment.plan.config.layout
    audits, runs = list(_audits(experiment)), experiment.labelled_runs()
    if not runs:
        return Outputs(_failures(experiment), failed=True)
    leaderboard = _leaderboard(experiment, runs)
    own = {name: [table] for name, table in grid_tables(experiment, leaderboard)}
    with experiment.attempting("The config's `pool`"):
        own["pooled"] = [pooled_table(experiment, leaderboard)] if plan.pool else []
    own["published"] = list(published_tables(experiment))
    extra = [table for tables in own.values() for table in tables]
    own["audit"] = [summary_table(audits, leaderboard.boards)] if audits else []
    files = {}
    for format, extension in _EXTENSIONS.items():
        files[f"leaderboard.{extension}"] = render_leaderboard(leaderboard, format, layout)
        for name in filter(own.get, own):
            files[f"{name}.{extension}"] = render(layout.labelled(own[name], f"-{name}"), format)

    # The page takes far longer than the rest, so it is made again only if it could differ.
    audited = sorted(map(digest_path, experiment.workspace.root.glob("audits/*.json")))
    manifests = [run.manifest.model_dump_json() for run in runs]
    source = digest([version("qa-bench"), plan.config.text, files, manifests, audited])
    with experiment.workspace.cache.lock(folder):
        written = _written(folder)
        if (
            experiment.failures
            or written.get("") != source
            or written.keys() != {"", _REPORT, *files}
        ):
            from qa_bench.page import render_page

            with experiment.attempting("The report"):
                shown = [*extra, *_failures(experiment)]
                files[_REPORT] = render_page(
                    experiment.workspace, leaderboard, plan.title, layout, shown
                )
            _replace_files(folder, files, written, "" if experiment.failures else source)
        report = folder / _REPORT if _REPORT in {*files, *_written(folder)} else None

    tables = [*leaderboard_tables(leaderboard, layout), *extra, *map(transposed, own["audit"])]
    lines = [
        "",
        *(
            f"{b.title}: {b.rows[0].label} {lead_sentence(b)}"
            for b in (*leaderboard.boards, *leaderboard.means)
        ),
    ]
    lines += ["", f"Tables: {folder}", *[f"Report: {report}"] * bool(report)]
    lines += ["", *notes] if (notes := plan.config.values.notes) else []
    failed = _failures(experiment)
    return Outputs(
        [*notes_once(tables), *failed], [*map(one_line, lines)], bool(failed), report, runs
    )


def _leaderboard(experiment: Experiment, runs: Sequence[Run]) -> Leaderboard:
    """A baseline that failed, or a field that no exam has, must not cost the user the tables."""
    values = experiment.plan.config.values
    # A label may stand for other settings on each exam, so it is given as its runs.
    chosen = experiment.chosen_runs() if values.baseline else ()
    named = [run.name for sweep, run in chosen if sweep.section.label == values.baseline]
    asked: dict[str, Any] = {"baseline": [*listed(values.baseline), *named], "by": values.by}
    asked |= {"measures": values.measures, "mean": values.mean}
    with suppress(QABenchError):
        return load_leaderboard(experiment.workspace, runs, **asked)
    for key in list(asked):
        with experiment.attempting(f"The config's `{key}`"):
            value = asked.pop(key)
            load_leaderboard(experiment.workspace, runs, **{key: value})
            asked[key] = value
    return load_leaderboard(experiment.workspace, runs, **asked)


def _audits(experiment: Experiment) -> Iterator[Audit]:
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


def _written(folder: Path) -> dict[str, str]:
    """The files that are still as we wrote them, and under "" what they were made from."""
    with suppress(OSError, ValueError):
        hashes = dict(json.loads((folder / _WRITTEN).read_bytes()))
        files = (file for file in folder.iterdir() if file.name in hashes)
        intact = {f.name: hashes[f.name] for f in files if digest_path(f) == hashes[f.name]}
        return intact | {"": hashes.get("", "")}
    return {}


def _replace_files(
    folder: Path, files: Mapping[str, str], written: Mapping[str, str], source: str
) -> None:
    """Our own old tables go, as they would pass for results. Another file in the way is renamed."""
    for name in filter(None, written.keys() - files.keys()):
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
