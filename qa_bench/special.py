"""Options that speak of other options: "all of the above", "none of these", "both A and B"."""

import re
from typing import Literal

from qa_bench.exam import Question

SpecialKind = Literal["all", "none", "both"]

_OTHERS = (
    r"(?:(?:of )?(?:the )?(?:above|these|those|below|foregoing|preceding)"
    r"(?: (?:answers|options|choices|statements|things))?(?: above)?"
    r"|of the (?:other )?(?:answers|options|choices)(?: above| listed)?)"
)
_VERDICT = r"(?: (?:is|are) (?:correct|true|right))?"
_LETTERS = r"[a-h](?: (?:and |or |nor )?[a-h])* (?:and|or|nor) [a-h]"
_PATTERNS: dict[SpecialKind, re.Pattern[str]] = {
    "all": re.compile(
        rf"(?:all|any|both|each) {_OTHERS}{_VERDICT}|(?:以上|上述)\w*[都均皆全][是对正]\w*"
    ),
    "none": re.compile(
        rf"(?:none|neither) {_OTHERS}{_VERDICT}|neither {_LETTERS}{_VERDICT}"
        r"|(?:以上|上述)\w*[都均皆全][不非错]\w*"
    ),
    "both": re.compile(
        rf"(?:both |only |either )?(?:answers |options |choices )?({_LETTERS})(?: only)?{_VERDICT}"
    ),
}


def special_kind(text: str) -> SpecialKind | None:
    """What kind of special option this text is, or None for an ordinary one."""
    if len(text) > 80:
        return None
    words = _words(text)
    return next((kind for kind, pattern in _PATTERNS.items() if pattern.fullmatch(words)), None)


def referents(question: Question) -> dict[int, tuple[SpecialKind, list[int]]]:
    """By the position of each special option: its kind, and the positions that it speaks of.

    "A and B" is ordinary where those letters are not two other, ordinary options: it may name
    blood types, or the points of a diagram.
    """
    kinds = [special_kind(option.text) for option in question.options]
    ordinary = [position for position, kind in enumerate(kinds) if kind is None]
    found: dict[int, tuple[SpecialKind, list[int]]] = {}
    for position, kind in enumerate(kinds):
        if kind is None:
            continue
        letters = re.findall(r"\b[a-h]\b", _words(question.options[position].text))
        named = [ord(letter) - ord("a") for letter in letters] or ordinary
        if named and set(named) <= set(ordinary):
            found[position] = (kind, named)
    return found


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower().replace("&", " and ")))
