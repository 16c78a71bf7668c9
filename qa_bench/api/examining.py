"""The functions that look into an exam or a workspace."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam
from qa_bench.files.options import NO_OPTIONS, ReadOptions
from qa_bench.progress import log
from qa_bench.run import listed
from qa_bench.runs.workspace import Workspace

if TYPE_CHECKING:
    from qa_bench.audit.findings import Audit
    from qa_bench.evaluation.items import Items
    from qa_bench.report.table import Table
    from qa_bench.runs.clean import Leftover
    from qa_bench.runs.doctor import Finding

_File = str | Path


def load_exam(
    dataset: Any = "starter", split: str | None = None, *, reading: ReadOptions = NO_OPTIONS
) -> Exam:
    """An exam from a file, a folder, a known name, a DataFrame or a list of dicts."""
    from qa_bench.exams.datasets import exam_of_rows, load_exam

    given = dataset if isinstance(dataset, _File | Exam) else exam_of_rows(dataset, reading)
    return load_exam(given, split, reading)


def convert(dataset: Any, split: str | None = None, *, reading: ReadOptions = NO_OPTIONS) -> str:
    """An exam as it was understood, in the canonical JSON Lines form."""
    from qa_bench.exams.formats.json_records import canonical_lines

    return "".join(canonical_lines(load_exam(dataset, split, reading=reading)))


def audit(
    dataset: Any = None,
    split: str | None = None,
    *,
    train: Any = (),
    index: Any = None,
    output: _File | None = None,
    workspace: _File = ".",
    **options: Any,
) -> "Audit":
    """Find what in an exam would make a score mislead. `options` are `language` and `reading`."""
    from qa_bench.audit.examine import audit_exam

    if dataset is None:
        log.info("Using the starter exam, which is model-written. Name your own with --dataset.")
    elif not isinstance(dataset, _File):
        dataset = load_exam(dataset, split, reading=options.get("reading", NO_OPTIONS))
    name, file = index and str(getattr(index, "path", index)), Path(output) if output else None
    home, exam = Workspace(workspace), dataset or "starter"
    return audit_exam(home, exam, split, name, train=listed(train), output=file, **options)


def items(
    dataset: Any = "starter",
    split: str | None = None,
    *,
    runs: Any = (),
    key: _File | None = None,
    output: _File | None = None,
    clean: _File | None = None,
    force: bool = False,
    reading: ReadOptions = NO_OPTIONS,
    workspace: _File = ".",
) -> "Items":
    """What the stored runs say of each question: its `records()`, and the `suspects`.

    With a sheet of corrections as `key`, that is under the corrected exam, which `clean` gets.
    """
    from qa_bench.audit.keys import check_unedited, corrected, stored_exam, stored_items, under_key
    from qa_bench.evaluation.items import Items
    from qa_bench.exams.sheets import check_exam_name, write_exam
    from qa_bench.report.render import export_records

    if clean and not key:
        raise QABenchError("--clean writes the exam under --key FILE, a sheet of your corrections.")
    home, inputs = Workspace(workspace), [own for own in (dataset, key) if isinstance(own, _File)]
    exam = stored_exam(home, dataset, split) or load_exam(dataset, split, reading=reading)
    found = stored_items(home, exam, runs)
    if key:
        exam = corrected(exam, Path(key))
        found = Items(under_key(found.board, exam), found.board)
    if clean:
        check_exam_name(Path(clean), inputs)
        write_exam(exam, Path(clean), force=force)
    if output:
        records = found.records()
        if not force:
            check_unedited(Path(output), exam, records)
        export_records(records, Path(output), inputs, force=True)
    return found


def shorten(
    dataset: Any = "starter",
    split: str | None = None,
    *,
    count: int,
    output: _File | None = None,
    runs: Any = (),
    seed: int = 0,
    reading: ReadOptions = NO_OPTIONS,
    workspace: _File = ".",
) -> Exam:
    """`count` of an exam's questions, from whose score that on the whole can be estimated."""
    from qa_bench.audit.keys import is_shortened_from, stored_exam, stored_items
    from qa_bench.exams.sheets import check_exam_name, write_exam

    home = Workspace(workspace)
    exam = stored_exam(home, dataset, split) or load_exam(dataset, split, reading=reading)
    short = stored_items(home, exam, runs).shortened(count, seed)
    if output:
        check_exam_name(file := Path(output), [dataset] * isinstance(dataset, _File))
        if file.exists() and not is_shortened_from(file, exam):
            raise QABenchError(f"{file} was edited, or holds another exam. Name another file.")
        write_exam(short, file, force=True)
    return replace(short, name=f"{short.name}-{count}")


def runs(*, workspace: _File = ".") -> "Table":
    """The saved runs: date, system, exam, index and changed settings."""
    from qa_bench.evaluation.selection import no_runs
    from qa_bench.listing import run_list

    if not (table := run_list(Workspace(workspace))).rows:
        log.info("%s", no_runs(Workspace(workspace)))
    return table


def systems(names: Any = (), *, retrievers: bool = False) -> "list[Table]":
    """The systems and the retrievers, or the settings of those named."""
    from qa_bench.listing import part_tables

    return part_tables(listed(names), retrievers=retrievers)


def datasets() -> list[dict[str, Any]]:
    """The exams that are known by name, with their splits, licences and citations."""
    from qa_bench.exams.catalogue import catalogue_records

    return catalogue_records()


def doctor(*, workspace: _File = ".") -> "list[Finding]":
    """The state of Java, Lucene, the libraries and the workspace, with the fix for each fault."""
    from qa_bench.runs.doctor import examine

    return list(examine(Workspace(workspace)))


def clean(*, remove: bool = False, workspace: _File = ".") -> "list[Leftover]":
    """List, and on request remove, leftovers of crashes and caches that no run uses."""
    from qa_bench.runs.clean import clean

    return clean(Workspace(workspace), remove=remove)
