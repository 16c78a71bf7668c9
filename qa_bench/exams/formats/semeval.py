"""SemEval Task 3's XML, read as subtask B: the related questions are a question's options."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Option
from qa_bench.exams.assembly import assemble
from qa_bench.exams.draft import Draft, LayoutError, quoted
from qa_bench.exams.files import ExamFile, read_lines
from qa_bench.exams.trec import judgements
from qa_bench.files.options import ReadOptions
from qa_bench.progress import log

_RIGHT = {"perfectmatch": True, "relevant": True, "irrelevant": False}


def drafts(file: ExamFile) -> Iterator[Draft]:
    groups: dict[str, list[Any]] = {}
    # A glance is enough to turn down a large file of other XML.
    for original in file.xml.iter("OrgQuestion") if "<OrgQuestion" in file.start else ():
        groups.setdefault(original.get("ORGQ_ID", ""), []).append(original)
    if not groups:
        raise LayoutError(
            f"{file.path} has no OrgQuestion, so it is not SemEval Task 3, nor is it Moodle XML: "
            "the two XML forms that qa-bench reads. Save the exam as CSV or JSON Lines."
        )
    return (_draft(id_, group, file.path) for id_, group in groups.items())


def read(file: ExamFile) -> Exam:
    """The threads' comments are text to train word vectors on."""
    exam = assemble(drafts(file), file.path, ReadOptions())
    comments = dict.fromkeys(_text(comment, ".") for comment in file.xml.iter("RelCText"))
    key = exam.key or _key_beside(file.path, exam)
    return replace(exam, key=key, text=tuple(filter(None, comments)))


def _draft(id_: str, group: list[Any], path: Path) -> Draft:
    """The file repeats an original question once for each of its related ones."""
    place, stem = f"line {group[0].sourceline}", _text(group[0], "OrgQSubject", "OrgQBody")
    related = [question for original in group for question in original.iter("RelQuestion")]
    if all(question.get("RELQ_RANKING_ORDER", "").isdecimal() for question in related):
        related.sort(key=lambda question: float(question.attrib["RELQ_RANKING_ORDER"]))
    options = [Option(q.get("RELQ_ID", ""), _text(q, "RelQSubject", "RelQBody")) for q in related]
    judged = any(question.get("RELQ_RELEVANCE2ORGQ", "?") != "?" for question in related)
    answer = tuple(_relevant(related, path)) if judged else None
    return Draft(place, id_, stem, tuple(options), answer, labelled=True, known=True)


def _relevant(related: list[Any], path: Path) -> Iterator[str]:
    for question in related:
        grade = question.get("RELQ_RELEVANCE2ORGQ", "?")
        if grade.lower() not in _RIGHT:
            raise QABenchError(
                f"{path}, line {question.sourceline}: the relevance {quoted(grade)} is not one of "
                "PerfectMatch, Relevant, Irrelevant. Correct it."
            )
        if _RIGHT[grade.lower()]:
            yield question.get("RELQ_ID", "")


def _text(element: Any, *children: str) -> str:
    return " ".join(element.findtext(child, "").strip() for child in children).strip()


def _key_beside(path: Path, exam: Exam) -> dict[str, frozenset[str]] | None:
    """The task's folder has a key for each subtask: ours is the one that judges our options."""
    pairs = [(question.id, label) for question in exam.questions for label in question.labels]
    for file in sorted(path.parent.glob("[!.]*.relevancy*")):
        if file.suffix not in (".relevancy", ".gz"):
            continue
        judged = {
            (row.id, row.label): row.value > 0 for row in judgements(read_lines(file, None), file)
        }
        if missing := [pair for pair in pairs if pair not in judged]:
            if len(missing) == len(pairs):
                continue
            raise QABenchError(
                f"{file} has no line for {quoted(missing[0][1])} of {path.name}. Complete that "
                "key, or move it to another folder."
            )
        log.info("Taking the key from %s.", file)
        return {q.id: frozenset(x for x in q.labels if judged[q.id, x]) for q in exam.questions}
    return None
