"""From one row of a table, or one JSON or Arrow record, to a draft question."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import NoneType
from typing import Any

from qa_bench.exam import Option
from qa_bench.exams.choices import flagged, lettered, listed, shuffled, split_cell, split_stem
from qa_bench.exams.draft import (
    FILE_NAME,
    Answer,
    Draft,
    FlawError,
    LayoutError,
    as_evidence,
    as_metadata,
    as_passage,
    as_references,
    exact_text,
    literal,
    quoted,
    trimmed,
    unused_note,
)
from qa_bench.exams.headers import Layout, named_columns
from qa_bench.exams.keys import is_readable
from qa_bench.exams.nesting import Finder, Found, flattened
from qa_bench.files.options import ReadOptions
from qa_bench.files.text import storable

Record = tuple[str, Any]
"""A place in a file, and the value there."""

_CANONICAL = {"id", "stem", "options", "answers", "metadata", "context", "evidence"}
_OPTION = {"label", "text"}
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


def draft_records(
    records: Iterable[Record], path: Path | str, options: ReadOptions
) -> Iterator[Draft]:
    """A record is a question, or holds several."""
    finder = Finder(options)
    for place, record in records:
        try:
            if own := [record] if _is_canonical(record) else _squad_records(record):
                yield from (_canonical(place, each, options) for each in own)
                continue
            if layout := _written_layout(record, finder):
                yield draft_row(place, list(record.values()), layout)
                continue
            for found in finder.questions(Found(place, record)):
                place = found.place
                yield _draft_found(found, finder, path, options)
        except FlawError as flaw:
            raise flaw.at(path, place) from None


def _written_layout(record: Any, finder: Finder) -> Layout | None:
    """That of a record which is one question with no options, at any depth."""
    if not isinstance(record, dict) or not (layout := finder.layout(record)):
        return None
    if layout.has_options or not isinstance(list(record.values())[layout.stem], str):
        return None
    deeper = finder.layout(flattened(record))
    return None if deeper and deeper.has_options else layout


def draft_row(place: str, values: Sequence[Any], layout: Layout) -> Draft:
    """`values` has one entry for each header of the layout."""
    draft = _asked(place, values, layout)
    draft.notes = layout.notes
    key = _key_column(draft, values, layout)
    passage = None
    for column in layout.contexts:
        if text := as_passage(values[column]):
            passage, draft.context = column, text
            draft.context_header = storable(layout.headers[column])
            break
    if layout.id is not None:
        draft.id = trimmed(values[layout.id])
    draft.metadata = {
        storable(name): text
        for name, i in layout.metadata.items()
        if i not in (key, passage) and (text := as_metadata(values[i]))
    }
    if layout.evidence:
        draft.evidence = as_evidence(values[i] for i in layout.evidence)
    draft.known, draft.base = draft.known or layout.known, layout.base
    draft.indexed, draft.escaped = key in layout.indexes, True
    if not layout.has_options and draft.options:
        draft.as_written = partial(_read_as_written, draft, values, layout)
    elif not layout.has_options:
        _read_as_written(draft, values, layout)
    return draft


def no_layout(where: str, headers: Sequence[str], options: ReadOptions) -> LayoutError:
    """Why these are not an exam's headers."""
    try:
        Layout(headers, options)
        cause = "no columns hold the options"
    except FlawError as flaw:
        cause = str(flaw)
    found = ", ".join(quoted(header) for header in list(filter(None, headers))[:12])
    return LayoutError(
        f"{where}: {cause}. Found: {found or 'nothing'}. Use the names id, question, A, B, … and "
        "answer, or give yours, as in --columns 'stem=Frage,options=W|X|Y|Z,answer=Lösung'."
    )


def _draft_found(found: Found, finder: Finder, path: Path | str, options: ReadOptions) -> Draft:
    if not isinstance(found.value, dict):
        raise FlawError("this is not a question. Each must be a JSON object, {…}.")
    if _is_canonical(found.value) and not found.shared:
        draft = _canonical(found.place, found.value, options)
    else:
        fields = flattened(found.value)
        fields |= {name: value for name, value in found.shared.items() if not fields.get(name)}
        if not (layout := finder.layout(fields)):
            raise no_layout(f"{path}, {found.place}", list(fields), options)
        draft = draft_row(found.place, list(fields.values()), layout)
    if found.unused:
        draft.notes += (unused_note(found.unused),)
    draft.id = draft.id or found.id
    if found.subject:
        draft.id = storable(f"{found.subject}/{draft.id}")
        draft.metadata = {"subject": storable(found.subject), **draft.metadata}
        draft.notes += ("The questions under each key are one subject of the exam.",)
    return draft


def _asked(place: str, values: Sequence[Any], layout: Layout) -> Draft:
    """The stem, the options and the answer."""
    stem = trimmed(values[layout.stem])
    if not layout.has_options:
        stem, options = split_stem(stem)
        if not options:
            return Draft(place, None, stem, (), ())
    answer = None if layout.answer is None else _answer(values[layout.answer])
    labelled = not layout.has_options
    if layout.distractors:
        right = [] if layout.answer is None else _texts(values, layout.answer, layout)
        if not right:
            raise FlawError("there are distractors but not one right answer. Add its text.")
        wrong = [text for column in layout.distractors for text in _texts(values, column, layout)]
        return Draft(place, None, stem, *shuffled(stem, right, wrong), known=True)
    if layout.options:
        options = tuple([Option(label, trimmed(values[i])) for label, i in layout.options.items()])
    elif layout.shared is not None:
        cell = values[layout.shared]
        if not isinstance(cell, dict | list):
            cell = split_cell(trimmed(cell), layout.separators)
        if (layout.scored or answer is None) and (marked := flagged(cell, layout.scored)):
            return Draft(place, None, stem, *marked, known=True, flagged=True)
        own = listed(cell)
        options, labelled = (own, True) if isinstance(own, tuple) else (lettered(own), False)
    return Draft(place, None, stem, options, answer, labelled=labelled).without_blanks()


def _key_column(draft: Draft, values: Sequence[Any], layout: Layout) -> int | None:
    """Another column that is named like a key stands in for a blank answer, or else is noted."""
    if layout.answer is None or not draft.options:
        return layout.answer
    for column in layout.other_answers:
        other = None if isinstance(values[column], dict) else _answer(values[column])
        if not other or other == draft.answer:
            continue
        if draft.answer is None and is_readable(replace(draft, answer=other)):
            blank, name = quoted(layout.headers[layout.answer]), quoted(layout.headers[column])
            draft.answer = other
            draft.notes += (f"Where {blank} is blank, taking the key from {name}.",)
            return column
        if {draft.answer, other} <= {option.label for option in draft.options}:
            own, name = quoted(layout.headers[layout.answer]), quoted(layout.headers[column])
            note = f"The key is {own}, though {name} differs. Or add --columns answer=HEADER."
            draft.notes += (note,)
    return layout.answer


def _read_as_written(draft: Draft, values: Sequence[Any], layout: Layout) -> None:
    """Reads the columns that only a question with no options has."""
    names = layout.words
    cells = {n: literal(values[n]) for n in layout.metadata.values()}
    spans = [
        n for n, cell in cells.items() if isinstance(cell, list) and "start_index" in str(cell[:1])
    ]
    surest, last, also = (
        [n for n, name in enumerate(names) if pattern.fullmatch(name) and n not in spans]
        for pattern in (*_KEYS, _ALSO_RIGHT)
    )
    usual = [] if layout.answer is None else [layout.answer]
    # "Correct" by itself is a mark, and "Reference" beside a "Correct answer" is a citation.
    surest = [n for n in surest if names[n] not in ("correct", "right", "true")]
    surest = [n for n in surest if names[n] != "reference"] or surest
    keys = usual if "answer" in layout.named else surest or usual or last
    if usual and usual[0] not in keys:
        key, other = (quoted(layout.headers[own[0]]) for own in (keys, usual))
        draft.notes = (f"Taking the key from {key}, not {other}. Or add --columns answer=HEADER.",)
    references = list(dict.fromkeys([*keys, *also]))
    draft.stem, draft.options, draft.known = trimmed(values[layout.stem]), (), False
    draft.answer = as_references(values[n] for n in references) if references else None

    gold = [n for n in cells if _GOLD.fullmatch(names[n]) or n in spans]
    if not (gold or layout.evidence or "answer" in names or "response" in names):
        gold = [n for n in cells if names[n] == "contexts"]
    evidence = draft.evidence + as_evidence(values[n] for n in gold if n not in layout.evidence)
    texts = {n: cell for n, cell in cells.items() if isinstance(cell, str)}
    files = [trimmed(text) for n, text in texts.items() if _DOCUMENT.fullmatch(names[n])]
    draft.evidence = tuple(
        replace(piece, doc=files[0]) if piece.span and files and not piece.doc else piece
        for piece in evidence
    ) or as_evidence(filter(FILE_NAME.fullmatch, files))

    used = {*references, *gold, *layout.evidence}
    taken = {name for name, n in layout.metadata.items() if n in used}
    draft.metadata = {name: text for name, text in draft.metadata.items() if name not in taken}
    # Of an exam, "topic" is a subject. A query's is its id, by which the qrels know it.
    topics = (trimmed(cells[n]) for n in cells if names[n] == "topic" and not references)
    draft.id = draft.id or next((text for text in topics if re.fullmatch(r"\S*\d\S*", text)), None)


def _texts(values: Sequence[Any], column: int, layout: Layout) -> list[str]:
    cell = values[column]
    if isinstance(cell, str) and column in layout.lists:
        cell = split_cell(trimmed(cell), layout.separators)
    if isinstance(cell, tuple):
        return [option.text for option in cell]
    return list(filter(None, map(trimmed, cell if isinstance(cell, list) else [cell])))


def _answer(value: Any) -> Answer:
    return tuple(map(trimmed, value)) if isinstance(value, list) else trimmed(value) or None


def _squad_records(record: Any) -> list[dict[str, Any]] | None:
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


def _is_canonical(record: Any) -> bool:
    return (
        isinstance(record, dict)
        and record.keys() <= _CANONICAL
        and "stem" in record
        and isinstance(options := record.get("options", []), list)
        and all(isinstance(o, dict) and o.keys() == _OPTION for o in options)
        and isinstance(record.get("answers"), (list, NoneType))
        and isinstance(record.get("metadata"), (dict, NoneType))
        and isinstance(record.get("context"), (str, NoneType))
    )


def _canonical(place: str, record: dict[str, Any], options: ReadOptions) -> Draft:
    """Our own form is taken to the letter, so that what `convert` prints reads back the same."""
    answers = record.get("answers")
    metadata = {
        storable(name): exact_text(value) if isinstance(value, str) else as_metadata(value)
        for name, value in (record.get("metadata") or {}).items()
    }
    # The flag may name a field of the metadata, which a question need not have.
    cells = {"context": [record.get("context")], "evidence": [record.get("evidence")]}
    for role, names in options.headers().items() if options.columns else ():
        if role in cells:
            fields = {**dict.fromkeys(names), **metadata, role: record.get(role)}
            headers = sorted(fields, key=lambda name: fields[name] is None)
            cells[role] = [fields[headers[i]] for i in named_columns(headers, options, role)[role]]
    given = record.get("options", ())
    return Draft(
        place,
        exact_text(record["id"]) if "id" in record else None,
        exact_text(record["stem"]),
        tuple([Option(exact_text(o["label"]), exact_text(o["text"])) for o in given]),
        None if answers is None else tuple(map(exact_text, answers)),
        metadata,
        labelled=True,
        known=True,
        context="".join(map(exact_text, cells["context"])),
        evidence=as_evidence(cells["evidence"], exact_text) if cells["evidence"] != [None] else (),
    )
