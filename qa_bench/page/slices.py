"""The parts of an exam that the page can list: slices, the audit's findings, and failures."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from qa_bench.audit.findings import Audit
from qa_bench.audit.tables import FINDINGS
from qa_bench.evaluation.failures import KIND_NAMES, outcome_kinds
from qa_bench.evaluation.retrieval import recalls
from qa_bench.evaluation.slices import WEAK_POINTS, Slice
from qa_bench.page.views import ExamView
from qa_bench.report.table import Cell, Table

RowLinks = dict[tuple[Cell, ...], list[dict[str, str]]]
"""For some rows of a table, the addresses that their first cells lead to."""

_WEAK_POINTS = {
    "short-answer": "The right answer has at most two words.",
    "numeric-answer": "The right answer is a number, perhaps with a unit.",
    "all-or-none": "An option is like “all of the above”, “none of these” or “both A and B”.",
    "negated-stem": "The stem’s last sentence has a word such as “not”, “except” or “least”.",
}


@dataclass(frozen=True)
class SliceChoice:
    value: str
    """What the address calls it."""
    group: str
    name: str
    about: str
    places: list[int]


def slice_value(field: str, name: str) -> str:
    return f"{field}: {name}"


def weak_point_meaning(part: Slice) -> str:
    """Empty for any other slice, whose name says it all."""
    return _WEAK_POINTS.get(part.name, "") if part.field in (WEAK_POINTS, part.name) else ""


def slice_choices(view: ExamView, audit: Audit | None) -> Iterator[SliceChoice]:
    """Grouped and named as in the tables of slices and of the audit."""
    for part in view.slices:
        field, name = part.field, part.name
        about = weak_point_meaning(part) or f"Questions whose {field} is {name}."
        yield SliceChoice(slice_value(field, name), field, name, about, part.places.tolist())
    for finding, name in FINDINGS.items():
        ids = audit.ids(finding) if audit else set()
        if places := [i for i, q in enumerate(view.exam.questions) if q.id in ids]:
            about = "Flagged by the audit. Each question shows why."
            yield SliceChoice(slice_value("audit", finding), "audit", name, about, places)


def unanswered_choices(view: ExamView) -> Iterator[SliceChoice]:
    """For each system, the questions that it left unanswered under any of its seeds."""
    for system in view.systems:
        places = [
            place
            for place, question in enumerate(view.exam.questions)
            if any(
                question.id not in run.scores or "unanswered" in run.evidence.get(question.id, {})
                for run in system.runs
            )
        ]
        if places:
            yield SliceChoice(system.label, "", system.label, "", places)


def failure_choices(view: ExamView) -> Iterator[SliceChoice]:
    """For each system that read passages, its wrong answers by how much gold evidence it read."""
    for system in view.systems if view.exam.key and not view.is_retrieval else ():
        seeds = [outcome_kinds(run) for run in system.runs if recalls(run)]
        for kind, name in KIND_NAMES.items():
            questions = enumerate(view.exam.questions)
            if places := [n for n, q in questions if any(own[q.id] == kind for own in seeds)]:
                yield SliceChoice(slice_value(system.label, kind), system.label, name, "", places)


def audit_links(view: ExamView, audit: Audit | None) -> Callable[[Table], RowLinks]:
    """In the audit's tables, a finding leads to its questions, and an id beside it to its own."""
    found = {c.name: c.value for c in slice_choices(view, audit) if c.group == "audit"}
    ids = {question.id for question in view.exam.questions}

    def links(table: Table) -> RowLinks:
        by_row = {}
        for row in (row for row in table.rows if row[0].text in found):
            link = {"exam": view.title, "slice": found[row[0].text]}
            has_id = table.columns[1].name == "Question" and row[1].text in ids
            by_row[row] = [link, {**link, "q": row[1].text}] if has_id else [link]
        return by_row

    return links
