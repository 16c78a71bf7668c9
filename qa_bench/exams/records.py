"""From one row of a table, or one JSON or Arrow record, to a draft question."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import NoneType
from typing import Any

from qa_bench.exam import Option
from qa_bench.exams.choices import (
    filled,
    flagged,
    lettered,
    listed,
    shuffled,
    split_cell,
    split_stem,
)
from qa_bench.exams.draft import (
    Answer,
    Draft,
    FlawError,
    LayoutError,
    as_evidence,
    as_metadata,
    as_passage,
    exact_text,
    quoted,
    trimmed,
    unused_note,
)
from qa_bench.exams.headers import Layout, named_columns
from qa_bench.exams.keys import is_readable
from qa_bench.exams.nesting import Finder, Found, flattened
from qa_bench.exams.written import draft_written, squad_records
from qa_bench.files.options import ReadOptions
from qa_bench.files.text import storable

Record = tuple[str, Any]
"""A place in a file, and the value there."""

_CANONICAL = {"id", "stem", "options", "answers", "metadata", "context", "evidence"}
_OPTION = {"label", "text"}


def draft_records(
    records: Iterable[Record], path: Path | str, options: ReadOptions
) -> Iterator[Draft]:
    """A record is a question, or holds several."""
    finder = Finder(options)
    for place, record in records:
        try:
            if own := [record] if _is_canonical(record) else squad_records(record):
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
    if not isinstance(record, dict) or isinstance(layout := finder.layout(record), FlawError):
        return None
    if layout.has_options or not isinstance(list(record.values())[layout.stem], str):
        return None
    deeper = finder.layout(flattened(record))
    return None if isinstance(deeper, Layout) and deeper.has_options else layout


def _other_letter(draft: Draft, other: object) -> bool:
    labels = [option.label for option in draft.options]
    return draft.answer != other and draft.answer in labels and other in labels


def draft_row(place: str, values: Sequence[Any], layout: Layout) -> Draft:
    """`values` has one entry for each header of the layout."""
    used: int | None = layout.answer
    draft = _asked(place, values, layout)
    notes = layout.notes
    for column in layout.answers[1:] if draft.answer is None else ():
        answer = None if isinstance(values[column], dict) else _answer(values[column])
        if answer and is_readable(keyed := replace(draft, answer=answer)):
            blank, name = (quoted(layout.headers[i]) for i in (layout.answers[0], column))
            notes += (f"Where {blank} is blank, taking the key from {name}.",)
            draft, used = keyed, column
            break
    for column in layout.answers[1:] if draft.options and used == layout.answer else ():
        other = None if isinstance(values[column], dict) else _answer(values[column])
        if _other_letter(draft, other):
            own, name = (quoted(layout.headers[i]) for i in (layout.answers[0], column))
            notes += (f"The key is {own}, though {name} differs. Or add --columns answer=HEADER.",)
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
        if i not in (used, passage) and (text := as_metadata(values[i]))
    }
    if layout.evidence:
        draft.evidence = as_evidence(values[i] for i in layout.evidence)
    draft.known, draft.base = draft.known or layout.known, layout.base
    draft.indexed, draft.escaped, draft.notes = used in layout.indexes, True, notes
    if layout.has_options:
        return draft
    draft.whole = partial(draft_written, draft, values, layout)
    return draft if draft.options else draft.whole()


def no_layout(where: str, flaw: FlawError, headers: Iterable[str]) -> LayoutError:
    found = ", ".join(quoted(header) for header in list(filter(None, headers))[:12])
    return LayoutError(
        f"{where}: {flaw}. Found: {found or 'nothing'}. Use the names id, question, A, B, … and "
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
        if isinstance(layout := finder.layout(fields), FlawError):
            raise no_layout(f"{path}, {found.place}", layout, fields)
        draft = draft_row(found.place, list(fields.values()), layout)
    if found.unused:
        draft = replace(draft, notes=(*draft.notes, unused_note(found.unused)))
    id_ = draft.id or found.id
    if found.subject:
        note = "The questions under each key are one subject of the exam."
        return replace(
            draft,
            id=storable(f"{found.subject}/{id_}"),
            metadata={"subject": storable(found.subject), **draft.metadata},
            notes=(*draft.notes, note),
        )
    return draft if draft.id or not id_ else replace(draft, id=id_)


def _asked(place: str, values: Sequence[Any], layout: Layout) -> Draft:
    """The stem, the options and the answer."""
    stem = trimmed(values[layout.stem])
    if not layout.has_options and not split_stem(stem)[1]:
        return Draft(place, None, stem, (), ())
    answer = None if layout.answer is None else _answer(values[layout.answer])
    if layout.distractors:
        right = [] if layout.answer is None else _texts(values, layout.answer, layout)
        if not right:
            raise FlawError("there are distractors but not one right answer. Add its text.")
        wrong = [text for column in layout.distractors for text in _texts(values, column, layout)]
        return Draft(place, None, stem, *shuffled(stem, right, wrong), known=True)
    if layout.options:
        options, slots = filled({label: values[i] for label, i in layout.options.items()})
        return Draft(place, None, stem, options, answer, slots=slots)
    if layout.shared is None:
        return _labelled(place, *split_stem(stem), answer)
    cell = values[layout.shared]
    if not isinstance(cell, dict | list):
        cell = split_cell(trimmed(cell), layout.separators)
    if (layout.scored or answer is None) and (marked := flagged(cell, layout.scored)):
        return Draft(place, None, stem, *marked, known=True, flagged=True)
    if isinstance(own := cell if isinstance(cell, tuple) else listed(cell), tuple):
        return _labelled(place, stem, own, answer)
    options, slots = lettered(own)
    return Draft(place, None, stem, options, answer, slots=slots)


def _labelled(place: str, stem: str, options: tuple[Option, ...], answer: Answer) -> Draft:
    kept = tuple([option for option in options if option.text])
    slots = () if len(kept) == len(options) else tuple(option.label for option in options)
    return Draft(place, None, stem, kept, answer, slots=slots, labelled=True)


def _texts(values: Sequence[Any], column: int, layout: Layout) -> list[str]:
    cell = values[column]
    if isinstance(cell, str) and column in layout.lists:
        cell = split_cell(trimmed(cell), layout.separators)
    if isinstance(cell, tuple):
        return [option.text for option in cell]
    return list(filter(None, map(trimmed, cell if isinstance(cell, list) else [cell])))


def _answer(value: Any) -> Answer:
    return tuple(map(trimmed, value)) if isinstance(value, list) else trimmed(value) or None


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
    return Draft(
        place,
        exact_text(record["id"]) if "id" in record else None,
        exact_text(record["stem"]),
        tuple(
            [
                Option(exact_text(o["label"]), exact_text(o["text"]))
                for o in record.get("options", ())
            ]
        ),
        None if answers is None else tuple(map(exact_text, answers)),
        metadata,
        labelled=True,
        known=True,
        context="".join(map(exact_text, cells["context"])),
        evidence=as_evidence(cells["evidence"], exact_text) if cells["evidence"] != [None] else (),
    )
