"""Parts of an exam: by a metadata field, or by the kinds of question that MappSent finds hard."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from qa_bench.exam import Exam, Question
from qa_bench.special import special_kind

WEAK_POINTS = "weak-points"
_UNSET = "(none)"
_MOST_VALUES = 20

_HAN = r"\u3400-\u9fff"
# Chinese has no spaces, and two characters are about one word.
_WORD = re.compile(rf"[{_HAN}]{{1,2}}|[^\s{_HAN}]*[^\W{_HAN}][^\s{_HAN}]*")
_NUMBER = re.compile(
    r"(?:about|approximately|[~≈<>≤≥$€£(+\-−–±.\s])*(?:\d|(?:zero|one|two|three|four|five|six|seven"
    r"|eight|nine|ten|eleven|twelve|twenty|hundred)\W*$)",
    re.IGNORECASE,
)
_NEGATION = re.compile(
    r"\b(?:not|except|never|cannot|(?<!\bat )least|incorrect|false|untrue)\b|n['’]t\b"
    r"|不[是属正能包会对可符含]|错误|除了",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+(?=[A-Z])|(?<=[。？！])(?=\w)")


@dataclass(frozen=True, eq=False)
class Slice:
    """Some of an exam's questions: `values[slice.places]` are their values."""

    field: str
    name: str
    places: NDArray[np.intp]

    def __len__(self) -> int:
        return len(self.places)


def _words(text: str) -> int:
    return sum(len(_WORD.findall(chunk[:100])) for chunk in text.split()[:20])


def _short_answer(exam: Exam, question: Question) -> bool:
    right = exam.right(question)
    return bool(right) and all(_words(option.text) <= 2 for option in right)


def _numeric_answer(exam: Exam, question: Question) -> bool:
    right = exam.right(question)
    return bool(right) and all(_is_number(option.text[:100]) for option in right)


def _is_number(text: str) -> bool:
    """A number, perhaps with a unit, rather than a sentence that opens with one."""
    number = _NUMBER.match(text)
    return number is not None and sum(map(str.isalpha, _WORD.findall(text, number.end()))) <= 3


def _special_option(exam: Exam, question: Question) -> bool:
    return any(special_kind(option.text, question.labels) for option in question.options)


def _negated_stem(exam: Exam, question: Question) -> bool:
    """Only the last sentence asks; a "not" in the story before it negates nothing."""
    return bool(_NEGATION.search(_SENTENCE_END.split(question.stem.strip())[-1]))


_WEAK_POINTS: dict[str, Callable[[Exam, Question], bool]] = {
    "short-answer": _short_answer,
    "numeric-answer": _numeric_answer,
    "all-or-none": _special_option,
    "negated-stem": _negated_stem,
}


def slice_fields(exam: Exam) -> list[str]:
    """All that `slice_by` takes for this exam."""
    return list(dict.fromkeys([*_metadata_fields(exam), WEAK_POINTS, *_WEAK_POINTS]))


def slice_by(exam: Exam, field: str) -> list[Slice]:
    """The slices of a field named in any letter case; none if the exam has no such field.

    A weak point's slice is there even when it is empty, since a count of 0 is worth knowing.
    """
    fields = _metadata_fields(exam)
    for name in [field] if field in fields else fields:
        if name.casefold() == field.casefold():
            return _by_metadata(exam, name)
    field = field.casefold()
    if field == WEAK_POINTS:
        return [Slice(field, name, np.flatnonzero(_has(exam, name))) for name in _WEAK_POINTS]
    if field in _WEAK_POINTS:
        has = _has(exam, field)
        return [
            Slice(field, field, np.flatnonzero(has)),
            Slice(field, "other", np.flatnonzero(~has)),
        ]
    return []


def standard_slices(exam: Exam) -> list[Slice]:
    """Those worth showing unasked: metadata with a few values, and the weak points that occur."""
    groups = (_by_metadata(exam, field) for field in _metadata_fields(exam))
    few = [part for group in groups if 1 < len(group) <= _MOST_VALUES for part in group]
    return few + [part for part in slice_by(exam, WEAK_POINTS) if len(part)]


def _has(exam: Exam, weak_point: str) -> NDArray[np.bool_]:
    return np.array([_WEAK_POINTS[weak_point](exam, question) for question in exam.questions])


def _metadata_fields(exam: Exam) -> list[str]:
    return list(dict.fromkeys(field for fields in exam.metadata.values() for field in fields))


def _by_metadata(exam: Exam, field: str) -> list[Slice]:
    places = defaultdict(list)
    for place, question in enumerate(exam.questions):
        places[exam.metadata.get(question.id, {}).get(field) or _UNSET].append(place)
    return [Slice(field, name, np.array(places[name])) for name in sorted(places, key=_natural)]


def _natural(name: str) -> tuple[bool, str]:
    """Grade 9 before grade 10, and questions without a value last."""
    return name == _UNSET, re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold())
