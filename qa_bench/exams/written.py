"""Questions with no options: those with written answers, and queries."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Question
from qa_bench.exams.draft import (
    FILE_NAME,
    Draft,
    LayoutError,
    as_evidence,
    as_references,
    literal,
    quoted,
    trimmed,
)
from qa_bench.exams.headers import Layout, word
from qa_bench.progress import log

_ENDING = r"(answer|output|response)?s?\d*"
_KEYS = (
    re.compile(rf"(reference|groundtruth|gold(en)?|expected|ideal|correct|right|true){_ENDING}"),
    re.compile(r"modelanswers?\d*"),
)
"""Beside one of the first, "answer" is a system's. Beside "answer", so is one of the second."""
_ALSO_RIGHT = re.compile(rf"(accepted|alternative|other){_ENDING}|(answer)?alias(es)?")
_GOLD = re.compile(
    r"(reference|gold|groundtruth|relevant)(context|passage|doc(ument)?)s?|quot(e|ation)s?"
)
_DOCUMENT = re.compile(r"(source|doc(ument)?|file)(file|name|path|id)?s?|corpusid")
_LABEL = re.compile(r"\W*[A-Ha-hА-Д]\W*")


def draft_written(draft: Draft, values: Sequence[Any], layout: Layout) -> Draft:
    """Reads the columns that only a question with no options has."""
    names = {place: word(header) for place, header in enumerate(layout.headers)}
    cells = {place: literal(values[place]) for place in layout.metadata.values()}
    spans = [
        n for n, cell in cells.items() if isinstance(cell, list) and "start_index" in str(cell[:1])
    ]
    surest, last, also = (
        [n for n, name in names.items() if pattern.fullmatch(name) and n not in spans]
        for pattern in (*_KEYS, _ALSO_RIGHT)
    )
    usual, notes = list(layout.answers[:1]), layout.notes
    # "Correct" by itself is a mark, and "Reference" beside a "Correct answer" is a citation.
    surest = [n for n in surest if names[n] not in ("correct", "right", "true")]
    surest = [n for n in surest if names[n] != "reference"] or surest
    keys = usual if layout.key_is_named else surest or usual or last
    if usual and usual[0] not in keys:
        key, other = (quoted(layout.headers[own[0]]) for own in (keys, usual))
        notes = (f"Taking the key from {key}, not {other}. Or add --columns answer=HEADER.",)
    references = list(dict.fromkeys([*keys, *also]))
    gold = [n for n in cells if _GOLD.fullmatch(names[n]) or n in spans]
    if not (gold or layout.evidence or {"answer", "response"} & set(names.values())):
        gold = [n for n in cells if names[n] == "contexts"]
    evidence = draft.evidence + as_evidence(values[n] for n in gold if n not in layout.evidence)
    files = [
        trimmed(cells[n])
        for n in cells
        if _DOCUMENT.fullmatch(names[n]) and isinstance(cells[n], str)
    ]
    evidence = tuple(
        replace(piece, doc=files[0]) if piece.span and files and not piece.doc else piece
        for piece in evidence
    ) or as_evidence(filter(FILE_NAME.fullmatch, files))
    used = {*references, *gold, *layout.evidence}
    taken = {name for name, place in layout.metadata.items() if place in used}
    # Of an exam, "topic" is a subject. A query's is its id, by which the qrels know it.
    topics = (trimmed(cells[n]) for n in cells if names[n] == "topic" and not references)
    return replace(
        draft,
        id=draft.id or next((text for text in topics if re.fullmatch(r"\S*\d\S*", text)), None),
        stem=trimmed(values[layout.stem]),
        options=(),
        known=False,
        whole=None,
        answer=as_references(values[n] for n in references) if references else None,
        notes=notes,
        evidence=evidence,
        metadata={name: text for name, text in draft.metadata.items() if name not in taken},
    )


def squad_records(record: Any) -> list[dict[str, Any]] | None:
    """An article, paragraph or row of SQuAD in the canonical form. A paragraph is gold evidence."""
    if not isinstance(record, dict):
        return None
    flat = isinstance(record.get("answers"), dict) and "answer_start" in record["answers"]
    paragraphs = [record | {"qas": [record]}] if flat else record.get("paragraphs", [record])
    try:
        asked = [(q, each["context"]) for each in paragraphs for q in each["qas"]]
        return [
            {
                **({"id": q["id"]} if "id" in q else {}),
                "stem": q["question"].strip(),
                "answers": [*as_references([q["answers"]])] * (not q.get("is_impossible")),
                "evidence": [{"text": context}],
                "metadata": {"title": record["title"]} if "title" in record else {},
            }
            for q, context in asked
        ]
    except (LookupError, TypeError, AttributeError):
        return None


def written_exam(drafts: Mapping[str, Draft], path: Path | str) -> Exam:
    """Refuses what is more likely an exam whose options were not found."""
    answers = {id_: tuple(d.answer) for id_, d in drafts.items() if d.answer is not None}
    for draft in (draft for draft in drafts.values() if answers and draft.answer is None):
        raise QABenchError(
            f"{path}, {draft.place}: the question has no answer, though others have. Add it, or "
            "write [] if it has none."
        )
    given = [(own[0], drafts[id_]) for id_, own in answers.items() if own and not drafts[id_].known]
    named = sum(
        bool(_LABEL.fullmatch(text))
        or (len(d.metadata) > 1 and text in {*d.metadata, *d.metadata.values()})
        for text, d in given
    )
    if 2 * named > len(given):
        raise LayoutError(
            f"{path}: its answers name options, but no column holds any. Name them, as in "
            "--columns 'options=W|X|Y|Z'."
        )
    if not any(answers.values()) and not any(draft.known for draft in drafts.values()):
        answers = {}
    if none := sum(not own for own in answers.values()):
        log.info("%s of the questions have no answer, and are taken as unanswerable.", f"{none:,}")
    return Exam(
        "",
        "",
        tuple(Question(id_, draft.stem, (), draft.context) for id_, draft in drafts.items()),
        metadata={id_: draft.metadata for id_, draft in drafts.items() if draft.metadata},
        gold={id_: draft.evidence for id_, draft in drafts.items() if draft.evidence},
        references=answers,
    )
