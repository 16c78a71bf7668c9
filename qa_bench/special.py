"""Options that speak of other options: "all of the above", "none of these", "both A and B"."""

import re
from collections.abc import Sequence
from string import ascii_lowercase
from typing import Literal

from qa_bench.exam import Question

SpecialKind = Literal["all", "none", "both"]

_OTHERS = (
    r"(?:(?:of )?(?:the )?(?:above|these|those|below|foregoing|preceding)"
    r"(?: (?:answers|options|choices|statements|things))?(?: above)?"
    r"|of the (?:other )?(?:answers|options|choices)(?: above| listed)?)"
)
_VERDICT = r"(?: (?:is|are) (?:correct|true|right))?"
_LABELS = r"(?P<labels>\w+(?: \w+)* (?:and|or|nor) \w+)"
_PATTERNS: dict[SpecialKind, re.Pattern[str]] = {
    "all": re.compile(
        rf"(?:all|any|both|each) {_OTHERS}{_VERDICT}|(?:以上|上述)\w*[都均皆全][是对正]\w*"
    ),
    "none": re.compile(
        rf"(?:none|neither) {_OTHERS}{_VERDICT}|neither {_LABELS}{_VERDICT}"
        r"|(?:以上|上述)\w*[都均皆全][不非错]\w*"
    ),
    "both": re.compile(
        rf"(?:both |only |either )?(?:answers |options |choices )?{_LABELS}(?: only)?{_VERDICT}"
    ),
}


def special_kind(text: str, labels: Sequence[str] = "ABCDEFGH") -> SpecialKind | None:
    """What kind of special option this text is, among options so labelled; None if ordinary."""
    return _parsed(text, _positions(labels))[0]


def referents(question: Question) -> dict[int, tuple[SpecialKind, list[int]]]:
    """By the position of each special option: its kind, and the positions that it speaks of.

    "A and B" is ordinary where those are not the labels of other, ordinary options: it may name
    blood types, or the points of a diagram.
    """
    positions = _positions(question.labels)
    if any(_words(option.text).isdecimal() for option in question.options):
        # Among numbers, "2 and 3" is one more answer.
        positions = {name: at for name, at in positions.items() if not name.isdecimal()}
    parsed = [_parsed(option.text, positions) for option in question.options]
    ordinary = [position for position, (kind, _) in enumerate(parsed) if kind is None]
    return {
        position: (kind, named or ordinary)
        for position, (kind, named) in enumerate(parsed)
        if kind and ordinary and set(named) <= set(ordinary)
    }


def rotations(question: Question) -> list[list[int]]:
    """Each order of the options, the given one first: by place, where its option came from.

    Special options keep their places, and the others move on one place at a time.
    """
    special = referents(question)
    places = [place for place in range(len(question.options)) if place not in special]
    turns = (
        dict(zip(places[turn:] + places[:turn], places, strict=True)) for turn in range(len(places))
    )
    return [[turn.get(place, place) for place in range(len(question.options))] for turn in turns]


def _positions(labels: Sequence[str]) -> dict[str, int]:
    """Where each label stands. Options that are only numbered answer to A, B, … as well."""
    positions = {_words(label): position for position, label in enumerate(labels)}
    if any(len(name) == 1 and name.isalpha() for name in positions):
        return positions
    return dict(zip(ascii_lowercase, range(len(labels)), strict=False)) | positions


def _parsed(text: str, positions: dict[str, int]) -> tuple[SpecialKind | None, list[int]]:
    """The kind, and the positions that the text names. A letter that no option has is at -1."""
    words = _words(text) if len(text) <= 80 else ""
    for kind, pattern in _PATTERNS.items():
        if match := pattern.fullmatch(words):
            listed = match.groupdict().get("labels") or ""
            names = [name for name in listed.split() if name not in ("and", "or", "nor")]
            if all(name in positions or name in tuple("abcdefgh") for name in names):
                return kind, [positions.get(name, -1) for name in names]
    return None, []


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower().replace("&", " and ")))
