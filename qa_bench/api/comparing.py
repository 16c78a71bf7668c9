"""The functions that read stored runs, and run nothing again."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qa_bench.errors import QABenchError, unknown
from qa_bench.evaluation.board import Board, board_of
from qa_bench.evaluation.questions import question_records, run_records
from qa_bench.evaluation.records import long_table, summarise
from qa_bench.evaluation.selection import Names, Runs, load_leaderboard, load_pair, load_runs
from qa_bench.files.writing import check_output, write_file
from qa_bench.report.render import export_records, format_name, render
from qa_bench.run import Run, listed
from qa_bench.runs.store import find_run
from qa_bench.runs.workspace import Workspace

if TYPE_CHECKING:
    from pandas import DataFrame

    from qa_bench.evaluation.gate import Gate

_Place = str | Path


def load_run(run: Run | _Place, *, workspace: _Place = ".") -> Run:
    """A stored run, by its name, its label, its folder or its system's name."""
    return run if isinstance(run, Run) else find_run(Workspace(workspace), str(run))


def evaluate(run: Run | _Place, *, measures: Names = (), **options: Any) -> dict[str, Any]:
    """A run's figures. With a `key` or a `judge`, those of a new run that has its answers.

    The key's file takes `reading`, `name` and `force`. There are `verdicts` and `workspace` too.
    """
    return summarise(judged_run(run, **options), listed(measures))


def judged_run(
    run: Run | _Place,
    *,
    key: _Place | None = None,
    judge: str | None = None,
    verdicts: _Place | None = None,
    workspace: _Place = ".",
    **options: Any,
) -> Run:
    """The run whose figures `evaluate` gives."""
    for name in options.keys() - {"name", "force", "reading"}:
        raise unknown("keyword", name, ["measures", "key", "judge", "verdicts", "workspace"])
    if key is None and options:
        raise QABenchError("--name, --force and the reading flags are for use with --key FILE.")
    found = _newest(run, workspace) if verdicts else load_run(run, workspace=workspace)
    if not (key or judge or verdicts):
        return found
    from qa_bench.imports import attach_key, judged_again

    home = Workspace(workspace)
    found = attach_key(home, found, Path(key), **options) if key else found
    return judged_again(home, found, judge, Path(verdicts) if verdicts else None)


def results(*runs: Runs, workspace: _Place = ".", **choice: Any) -> "DataFrame":
    """The long table: `row`, `seed`, `question`, `measure` and `value`. See `leaderboard`."""
    given = [run for each in runs for run in listed(each)]
    return long_table(load_leaderboard(Workspace(workspace), given, **choice))


def leaderboard(runs: Runs = (), *, workspace: _Place = ".", **choice: Any) -> "DataFrame":
    """A row per system and exam, best first, with a `plot()`. By default, of all stored runs.

    `choice` takes `baseline`, `measures`, `mean`, `by`, `only` and `common`, and keeps just the
    runs of certain `systems`, `datasets` or `splits`.
    """
    from qa_bench.page.frames import leaderboard_frame

    return leaderboard_frame(load_leaderboard(Workspace(workspace), runs, **choice))


def leaderboard_text(
    runs: Runs = (),
    *,
    format: str = "table",
    order: str = "score",
    show: Names = (),
    caption: str | None = None,
    latex_label: str | None = None,
    workspace: _Place = ".",
    **choice: Any,
) -> str:
    """The `leaderboard` as table, markdown, latex, csv or json."""
    from qa_bench.report.columns import Layout
    from qa_bench.report.leaderboard import render_leaderboard

    format, layout = format_name(format), Layout(order, listed(show), caption, latex_label)
    loaded = load_leaderboard(Workspace(workspace), runs, **choice)
    return render_leaderboard(loaded, format, layout)


def compare(a: Runs, b: Runs, **choice: Any) -> "DataFrame":
    """A row per question, whose `winner` is "a", "b" or "neither". `attrs` has the paired test.

    `choice` takes `measures`, `common`, `datasets`, `splits`, `workspace`, and a file as `output`.
    """
    from qa_bench.page.frames import comparison_frame

    return comparison_frame(_pair(a, b, **choice))


def compare_text(a: Runs, b: Runs, *, format: str = "table", **choice: Any) -> str:
    """What differs between two runs, the paired test, and the questions that flipped."""
    from qa_bench.report.comparison import render_comparison

    format = format_name(format)
    return render_comparison(_pair(a, b, **choice), format)


def show(run: Run | _Place, question: str | None = None, **choice: Any) -> Any:
    """A run's questions as a DataFrame, or one of them as a dict with all its evidence.

    `choice` takes `wrong`, `against` another run, and `workspace`. Either puts the worst first.
    """
    from pandas import DataFrame

    _, records = shown(run, question, **choice)
    if question is not None:
        return records[0]
    return DataFrame(records, columns=None if records else ["id"])


def shown(
    run: Run | _Place,
    question: str | None = None,
    *,
    wrong: bool = False,
    against: Run | _Place | None = None,
    workspace: _Place = ".",
) -> tuple[Board, list[dict[str, Any]]]:
    """The board of the run and of any rival, and the records that `show` gives."""
    from qa_bench.report.answers import answer_records

    found = _newest(run, workspace)
    alone = board_of([found])
    board = alone if against is None else load_pair(Workspace(workspace), found, against)
    if wrong and not board.scored:
        raise QABenchError(
            f"{found.name} has no key or gold evidence, so nothing is known to be wrong."
        )
    if question is None:
        return board, run_records(board, wrong=wrong)
    asked = {own.id: own for own in found.exam.questions}
    if (id_ := str(question)) not in asked:
        raise unknown(f"question of {found.name} with the id", id_, asked)
    record = next((own for own in run_records(alone) if own["id"] == id_), {"id": id_})
    return board, [record | answer_records(asked[id_], [found])[0]]


def check(
    run: Run | _Place,
    *,
    against: Run | _Place | None = None,
    min: Mapping[str, Any] | None = None,
    strict: bool = False,
    save: _Place | None = None,
    junit: _Place | None = None,
    markdown: _Place | None = None,
    measures: Names = (),
    workspace: _Place = ".",
) -> "Gate":
    """Whether a run `passed`: no worse than a baseline, and above each floor in `min`."""
    from qa_bench.evaluation import gate
    from qa_bench.report.findings import gate_tables, junit_xml

    if not (against or min or save) or (strict and not against):
        raise QABenchError(
            "Give --against RUN|FILE, which --strict needs, or --min, or --save FILE."
        )
    if measures and not (against or save):
        raise QABenchError("--measure is for --against and --save. A floor names its own.")
    home, baseline = Workspace(workspace), None
    found = _newest(run, workspace)
    if isinstance(against, _Place) and (Path(against).is_file() or Path(against).suffix == ".json"):
        baseline = gate.read_baseline(Path(against))
        if measures and gate.baseline_of(found, listed(measures)).measure != baseline.measure:
            raise QABenchError(f"{against} holds {baseline.measure}. Save it with that --measure.")
    elif against:  # a name that fits the run itself too means the newest of the others
        fitting = load_runs(home, against)
        earlier = max(fitting, key=lambda own: (own.path != found.path, own.manifest.latest))
        baseline = gate.baseline_of(earlier, listed(measures))
    manifest = found.manifest
    name = (found.name if manifest.named else manifest.label) if run != manifest.system else None
    tries = home.begun(manifest.system, name).glob("*")
    stale = any(each.stat().st_mtime > manifest.latest.timestamp() for each in tries)
    result = gate.gate(found, baseline, min or {}, strict=strict, stale=stale)
    xml, tables = junit_xml(result), render(gate_tables(result), "markdown")
    for file, text, mark in ((junit, xml, "<testsuite"), (markdown, tables, "| Check |")):
        if file:
            check_output(Path(file), (), mark)
            write_file(Path(file), text)
    if save and result.passed:
        gate.save_baseline(gate.baseline_of(found, listed(measures)), Path(save))
    return result


def report(
    runs: Runs = (),
    *,
    output: _Place | None = None,
    plots: _Place | None = None,
    title: str = "qa-bench report",
    workspace: _Place = ".",
    **choice: Any,
) -> list[Path]:
    """Write the page of a `leaderboard`, and its plots. Gives the files, the page first."""
    from qa_bench.page import write_report

    home, page, folder = Workspace(workspace), *(Path(x) if x else None for x in (output, plots))
    return write_report(home, load_leaderboard(home, runs, **choice), page, title, plots=folder)


def _newest(run: Run | _Place, workspace: _Place) -> Run:
    return run if isinstance(run, Run) else find_run(Workspace(workspace), str(run), newest=True)


def _pair(
    a: Runs, b: Runs, *, output: _Place | None = None, workspace: _Place = ".", **choice: Any
) -> Board:
    board = load_pair(Workspace(workspace), a, b, **choice)
    if output is not None:
        export_records(question_records(board), Path(output), [run.path for run in board.runs])
    return board
