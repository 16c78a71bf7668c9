"""The questions in a JSON value: under a key, keyed by id, or grouped under a passage."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from qa_bench.exam import SPLITS
from qa_bench.exams.choices import split_stem
from qa_bench.exams.draft import LONG, FlawError, as_passage, quoted, trimmed, word_count
from qa_bench.exams.headers import Layout, answers_as_options, has_role, names_context, word
from qa_bench.files.limits import MAX_COLUMNS
from qa_bench.files.options import OPTIONAL_ROLES, ReadOptions


@dataclass(frozen=True)
class Found:
    """A value, with what the values around it say of it."""

    place: str
    value: Any
    id: str | None = None
    shared: dict[str, Any] = field(default_factory=dict)
    """Fields that it has in common with its neighbours, such as their reading passage."""
    subject: str = ""
    unused: tuple[str, ...] = ()
    """The names of long texts above it that are no part of it."""


def flattened(record: dict[str, Any]) -> dict[str, Any]:
    """ARC keeps the stem and options inside "question"."""
    fields = dict(record)
    for name in ("question", "metadata"):
        if isinstance(fields.get(name), dict):
            for inner, value in fields.pop(name).items():
                inner = "stem" if (name, inner) == ("question", "text") else inner
                fields[f"{name}.{inner}" if inner in fields else inner] = value
    return fields


def passage_fields(record: dict[str, Any]) -> dict[str, Any]:
    """The fields that are, or may be, the reading passage of the questions within a record."""
    return {
        name: value
        for name, value in record.items()
        if _is_text(value) and (names_context(name) or word_count(as_passage(value)) >= LONG)
    }


class Finder:
    """Finds questions, and their layouts. Records need not all have the same fields."""

    def __init__(self, options: ReadOptions) -> None:
        named = options.headers()
        self._options = options
        self._handed_down = {word(name) for role in OPTIONAL_ROLES for name in named.get(role, ())}
        # A question is told by its own fields, and its passage may stand further up.
        own = (f"{r}={'|'.join(names)}" for r, names in named.items() if r not in OPTIONAL_ROLES)
        self._own = replace(options, columns=tuple(own))

    def layout(self, fields: dict[str, Any], own: bool = False) -> Layout | None:
        """That of a flattened record."""
        options = self._own if own else self._options
        layout = _layout(tuple(fields), options)
        if "answers" in fields and not _is_whole(layout, fields):
            other = _layout(answers_as_options(tuple(fields)), options)
            if other and (other.answer is not None or not _is_text(fields["answers"])):
                return other
        return layout

    def questions(self, found: Found) -> Iterator[Found]:
        """The questions in a value. One that holds none is given back, to be refused."""
        if self._is_question(found.value):
            yield found
        elif members := self._in_parallel(found) or self._members(found):
            for member in members:
                yield from self.questions(member)
        else:
            yield found

    def holds(self, value: Any) -> bool:
        """Whether there is a question, sound or not, anywhere in the value."""
        if isinstance(value, dict):
            asks = isinstance(value.get("question"), str) or self._layout_of(value) is not None
            return asks or any(map(self.holds, value.values()))
        return isinstance(value, list) and any(map(self.holds, value))

    def asks(self, items: list[Any]) -> bool:
        """Whether a list begins with a question and its options."""
        fields = flattened(items[0]) if items and isinstance(items[0], dict) else {}
        return _is_whole(self.layout(fields), fields)

    def _layout_of(self, value: Any) -> tuple[Layout, list[Any]] | None:
        """The layout and values of a record that has more of a question than a stem."""
        if not isinstance(value, dict) or len(value) > MAX_COLUMNS:
            return None
        layout = self.layout(fields := flattened(value), own=True)
        if layout and (layout.answer is not None or _is_whole(layout, fields)):
            return layout, list(fields.values())
        return None

    def _is_question(self, value: Any) -> bool:
        known = self._layout_of(value)
        return known is not None and not isinstance(known[1][known[0].stem], dict | list)

    def _in_parallel(self, found: Found) -> list[Found]:
        """RACE's form: a list of stems, and lists as long of their options and answers."""
        if not (known := self._layout_of(found.value)):
            return []
        layout, values = known
        if not (isinstance(stems := values[layout.stem], list) and _is_text(stems)):
            return []
        needed = (layout.stem, layout.shared, layout.answer, *layout.options.values())
        own, rest = {}, {}
        for column, (name, cell) in enumerate(zip(layout.headers, values, strict=True)):
            as_long = isinstance(cell, list) and len(cell) == len(stems)
            if column in needed and not as_long:
                raise FlawError(
                    f"there are {len(stems)} questions, and {quoted(name)} is not a list as long. "
                    "Give it one item for each."
                )
            shared = column not in (*needed, layout.id) and word(name) in self._handed_down
            if as_long and not (shared or names_context(name)):
                own[name] = cell
            else:
                rest[name] = cell
        rows = [dict(zip(own, row, strict=True)) for row in zip(*own.values(), strict=True)]
        return _numbered(_with_fields(found, rest), rows)

    def _members(self, found: Found) -> list[Found]:
        value = found.value
        if not isinstance(value, dict):
            return self._in_list(found) if isinstance(value, list) else []
        held = {name: member for name, member in value.items() if self.holds(member)}
        rest = {name: member for name, member in value.items() if name not in held}
        found = self._with_passage(found, rest)
        if len(held) == 1 and not self._is_question(*held.values()):
            return [replace(found, value=member) for member in held.values()]
        if splits := [name for name in held if word(name) in SPLITS]:
            raise FlawError(
                f"there are questions under {quoted(splits[0])} and under other keys. Save each "
                "split as a file in one folder."
            )
        if not any(self._is_question(member) or _is_group(member) for member in held.values()):
            return [
                replace(_under(found, name), value=member, subject=_joined(found.subject, name))
                for name, member in held.items()
            ]
        # Among records keyed by id, one that is no question is a flaw, and must not be skipped.
        return [
            replace(_under(found, name), value=member, id=_joined(found.id, trimmed(name)))
            for name, member in value.items()
            if name in held or (isinstance(member, dict) and len(held) > 1)
        ]

    def _with_passage(self, found: Found, fields: dict[str, Any]) -> Found:
        """A passage goes to its questions, with all that describes it."""
        named = {name: value for name, value in fields.items() if word(name) in self._handed_down}
        passages = passage_fields(fields)
        if not (named or any(map(names_context, passages))):
            return replace(found, unused=(*found.unused, *passages))
        texts = {name: v for name, v in fields.items() if _is_text(v) and not has_role(name)}
        return _with_fields(found, texts | named)

    def _in_list(self, found: Found) -> list[Found]:
        """Records, or DREAM's form: a passage, a list of its questions, and an id."""
        held = [member for member in found.value if self.holds(member)]
        if len(held) != 1 or isinstance(held[0], dict):
            return _numbered(found, found.value) if held else []
        texts = [as_passage(member) for member in found.value if member is not held[0]]
        ids = [text for text in texts if word_count(text) == 1][-1:]
        passage = "\n".join(text for text in texts if text not in ids)
        return _numbered(_with_fields(found, {"context": passage, "id": "".join(ids)}), held[0])


@lru_cache(maxsize=1024)
def _layout(names: tuple[str, ...], options: ReadOptions) -> Layout | None:
    with suppress(FlawError):
        return Layout(names, options)
    return None


def _is_whole(layout: Layout | None, fields: dict[str, Any]) -> bool:
    if not layout or layout.has_options:
        return bool(layout)
    stem = list(fields.values())[layout.stem]
    return isinstance(stem, str) and bool(split_stem(stem)[1])


def _is_text(value: Any) -> bool:
    return isinstance(value, str) or (
        isinstance(value, list) and bool(value) and all(isinstance(x, str) for x in value)
    )


def _is_group(value: Any) -> bool:
    return isinstance(value, dict) and any(map(names_context, passage_fields(value)))


def _with_fields(found: Found, fields: dict[str, Any]) -> Found:
    """A group's fields go to each of its questions, and its id into theirs."""
    ids = [name for name in fields if word(name) == "id"]
    rest = {name: value for name, value in fields.items() if name not in ids}
    id_ = trimmed(fields[ids[0]]) if ids else ""
    return replace(found, id=id_ or found.id, shared=found.shared | rest)


def _numbered(found: Found, members: list[Any]) -> list[Found]:
    """Questions with no id above them are left to be numbered through the whole file."""
    return [
        replace(
            found,
            place=f"{found.place}, item {n}",
            value=member,
            id=_joined(found.id, str(n)) if found.id or found.subject else None,
        )
        for n, member in enumerate(members, 1)
    ]


def _under(found: Found, key: str) -> Found:
    return replace(found, place=f"{found.place}, {quoted(key)}")


def _joined(outer: str | None, inner: str) -> str:
    return f"{outer}-{inner}" if outer else inner
