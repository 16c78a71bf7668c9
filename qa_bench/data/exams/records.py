"""From one row of a table, or one JSON or Arrow record, to a draft question."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

from qa_bench.data.decoding import storable
from qa_bench.data.exams.draft import Answer, Draft, FlawError, LayoutError, letter, quoted
from qa_bench.data.exams.headers import Layout, find_layout
from qa_bench.data.exams.inline import split_cell, split_stem
from qa_bench.data.exams.keys import plain
from qa_bench.data.limits import MAX_CELL, MAX_OPTIONS
from qa_bench.data.options import ReadOptions
from qa_bench.exam import Gold, Option

Record = tuple[str, Any]
"""A place in a file, and the value there."""

_CANONICAL = {"id", "stem", "options", "answers", "metadata", "context", "evidence"}


def draft_records(
    records: Iterable[Record], path: Path | str, options: ReadOptions
) -> Iterator[Draft]:
    """Records need not all have the same fields."""
    layouts: dict[tuple[str, ...], Layout] = {}
    for place, record in records:
        try:
            if not isinstance(record, dict):
                raise FlawError("this is not a question. Each must be a JSON object, {…}.")
            if _is_canonical(record):
                yield _canonical(place, record)
                continue
            fields = _flattened(record)
            if (names := tuple(fields)) not in layouts:
                layouts[names] = _layout(names, f"{path}, {place}", options)
            yield draft_row(place, list(fields.values()), layouts[names])
        except FlawError as flaw:
            raise flaw.at(path, place) from None


def draft_row(place: str, values: Sequence[Any], layout: Layout) -> Draft:
    """`values` has one entry for each header of the layout."""
    stem = _text(values[layout.stem])
    answer = None if layout.answer is None else _answer(values[layout.answer])
    slots: tuple[str, ...] = ()
    labelled = False
    if layout.distractors:
        options, answer = _shuffled(stem, answer, [values[i] for i in layout.distractors])
    elif layout.options:
        options, slots = _filled({label: values[i] for label, i in layout.options.items()})
    elif layout.shared is not None:
        cell = values[layout.shared]
        if not isinstance(cell, dict | list):
            cell = split_cell(_text(cell), layout.separators)
        listed = cell if isinstance(cell, tuple) else _listed(cell)
        labelled = isinstance(listed, tuple)
        options, slots = (listed, ()) if isinstance(listed, tuple) else lettered(listed)
    else:
        (stem, options), labelled = split_stem(stem), True
    return Draft(
        place,
        None if layout.id is None else _text(values[layout.id]),
        stem,
        options,
        answer,
        {name: text for name, i in layout.metadata.items() if (text := _note(values[i]))},
        slots,
        labelled,
        layout.known or bool(layout.distractors),
        layout.base,
        evidence=_gold([values[i] for i in layout.evidence], _text),
    )


def lettered(texts: Sequence[Any]) -> tuple[tuple[Option, ...], tuple[str, ...]]:
    """Options labelled A, B, …, and the labels by position."""
    check_count(len(texts))
    return _filled({letter(position): text for position, text in enumerate(texts)})


def check_count(options: int) -> None:
    if options > MAX_OPTIONS:
        raise FlawError(f"the question has {options:,} options; the limit is {MAX_OPTIONS:,}.")


def no_layout(where: str, flaw: FlawError, headers: Iterable[str]) -> LayoutError:
    found = ", ".join(quoted(header) for header in list(filter(None, headers))[:12])
    return LayoutError(
        f"{where}: {flaw}. Found: {found or 'nothing'}. Use the names id, question, A, B, … and "
        "answer, or give yours, as in --columns 'stem=Frage,options=W|X|Y|Z,answer=Lösung'."
    )


def _layout(names: tuple[str, ...], where: str, options: ReadOptions) -> Layout:
    try:
        return find_layout([storable(name) for name in names], options)
    except FlawError as flaw:
        raise no_layout(where, flaw, names) from None


def _is_canonical(record: dict[str, Any]) -> bool:
    options = record.get("options")
    return (
        record.keys() <= _CANONICAL
        and "stem" in record
        and isinstance(options, list)
        and all(isinstance(o, dict) and o.keys() == {"label", "text"} for o in options)
        and isinstance(record.get("answers"), list | None)
        and isinstance(record.get("metadata"), dict | None)
    )


def _canonical(place: str, record: dict[str, Any]) -> Draft:
    """Our own form is taken to the letter, so that what `convert` prints reads back the same."""
    answers = record.get("answers")
    return Draft(
        place,
        _exact(record["id"]) if "id" in record else None,
        _exact(record["stem"]),
        tuple(Option(_exact(o["label"]), _exact(o["text"])) for o in record["options"]),
        None if answers is None else tuple(map(_exact, answers)),
        {
            storable(name): _exact(value) if isinstance(value, str) else _note(value)
            for name, value in (record.get("metadata") or {}).items()
        },
        labelled=True,
        known=True,
        context=_exact(record.get("context")),
        evidence=_gold([record.get("evidence")], _exact),
    )


def _gold(cells: Iterable[Any], text_of: Callable[[Any], str]) -> tuple[Gold, ...]:
    """Each cell is a text, {"id": …} or {"text": …}, or a list of those."""
    found = []
    for item in (item for cell in cells for item in (cell if isinstance(cell, list) else [cell])):
        fields = item if isinstance(item, dict) else {"text": item}
        id_, text = (fields.get(name) for name in ("id", "text"))
        if not isinstance(id_, dict | list) and not isinstance(text, dict | list):
            found.append(Gold(id=text_of(id_)) if text_of(id_) else Gold(text=text_of(text)))
    return tuple(gold for gold in dict.fromkeys(found) if gold.id or gold.text)


def _flattened(record: dict[str, Any]) -> dict[str, Any]:
    """ARC keeps the stem and options inside "question"."""
    fields = dict(record)
    for name in ("question", "metadata"):
        if isinstance(fields.get(name), dict):
            for inner, value in fields.pop(name).items():
                inner = "stem" if (name, inner) == ("question", "text") else inner
                fields[f"{name}.{inner}" if inner in fields else inner] = value
    return fields


def _filled(cells: Mapping[str, Any]) -> tuple[tuple[Option, ...], tuple[str, ...]]:
    options = tuple(Option(label, text) for label, cell in cells.items() if (text := _text(cell)))
    return options, () if len(options) == len(cells) else tuple(cells)


def _listed(value: dict[Any, Any] | list[Any]) -> tuple[Option, ...] | list[Any]:
    """Options with their own labels, or a list of bare texts."""
    if isinstance(value, dict):
        if not isinstance(value.get("text"), list):
            return tuple(Option(_text(label), _text(text)) for label, text in value.items())
        labels, texts = value.get("label"), value["text"]
        if labels is None:
            return list(texts)
        if not isinstance(labels, list) or len(labels) != len(texts):
            raise FlawError("the options have more labels than texts, or fewer. Give one of each.")
        return tuple(Option(_text(a), _text(b)) for a, b in zip(labels, texts, strict=True))
    if not any(isinstance(item, dict) for item in value):
        return value
    if not all(isinstance(item, dict) and item.get("text") is not None for item in value):
        raise FlawError('an option has no "text". Write each as {"label": "A", "text": "…"}.')
    if not any("label" in item for item in value):
        return [item["text"] for item in value]
    return tuple(Option(_text(item.get("label")), _text(item["text"])) for item in value)


def _shuffled(stem: str, right: Answer, cells: list[Any]) -> tuple[tuple[Option, ...], Answer]:
    """SciQ gives its right answer apart, so the order is drawn from the question's own text."""
    if not isinstance(right, str):
        raise FlawError("there are distractors but not one right answer. Add its text.")
    wrong = (item for cell in cells for item in (cell if isinstance(cell, list) else [cell]))
    texts = [right, *filter(None, map(_text, wrong))]
    draws = [sha256(f"{plain(stem)}\n{plain(text)}".encode()).digest() for text in texts]
    order = sorted(range(len(texts)), key=lambda i: (draws[i], texts[i]))
    return lettered([texts[i] for i in order])[0], (letter(order.index(0)),)


def _answer(value: Any) -> Answer:
    return tuple(map(_text, value)) if isinstance(value, list) else _text(value) or None


def _note(value: Any) -> str:
    nested = isinstance(value, dict | list)
    return _text(json.dumps(value, ensure_ascii=False, default=str) if nested else value)


def _text(value: Any) -> str:
    return _exact(value).strip()


def _exact(value: Any) -> str:
    if not isinstance(value, str):
        if isinstance(value, dict | list):
            raise FlawError(f"{quoted(str(value))} stands where text should be. Correct it.")
        return "" if value is None else str(value)
    if len(value) > MAX_CELL:
        raise FlawError(f"a field is over the limit of {MAX_CELL:,} characters. Shorten it.")
    return storable(value)
