"""Parts of an exam: by a metadata field, or by the kinds of question that MappSent finds hard."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from qa_bench.exam import Exam, Question
from qa_bench.special import special_kind

WEAK_POINTS = "weak-points"
Tags = Mapping[str, Mapping[str, Collection[str]]]
"""Questions' ids by field, and then by its value."""
REST = "the rest"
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
    return list(dict.fromkeys([*metadata_fields(exam), WEAK_POINTS, *_WEAK_POINTS]))


def slice_by(exam: Exam, field: str) -> list[Slice]:
    """The slices of a field named in any letter case; none if the exam has no such field."""
    fields = metadata_fields(exam)
    ids: dict[str, list[str]] = defaultdict(list)
    for name in [field] if field in fields else fields:
        if name.casefold() == field.casefold():
            for id_, own in exam.metadata.items():
                ids[own.get(name, "")].append(id_)
            return tagged(exam, name, {value: ids[value] for value in sorted(ids, key=_natural)})
    names = [name for name in _WEAK_POINTS if field.casefold() in (name, WEAK_POINTS)]
    weak = {n: [q.id for q in exam.questions if _WEAK_POINTS[n](exam, q)] for n in names}
    whole = [Slice(field.casefold(), REST, np.arange(len(exam)))] if names else []
    return tagged(exam, field.casefold(), weak) or whole


def tagged(exam: Exam, field: str, ids: Mapping[str, Collection[str]]) -> list[Slice]:
    """A slice for each name that any question has, and one for the questions that have none."""
    places = {question.id: place for place, question in enumerate(exam.questions)}
    named = {name: places.keys() & own for name, own in ids.items() if name}
    if not any(named.values()):
        return []
    named[REST] = places.keys() - set().union(*named.values())
    found = {name: sorted(places[id_] for id_ in own) for name, own in named.items() if own}
    return [Slice(field, name, np.array(own)) for name, own in found.items()]


def standard_slices(exam: Exam) -> list[Slice]:
    """Those worth showing unasked: metadata with a few values, and the weak points that occur."""
    groups = (slice_by(exam, field) for field in metadata_fields(exam))
    few = [part for group in groups if 1 < len(group) <= _MOST_VALUES for part in group]
    return few + [part for part in slice_by(exam, WEAK_POINTS) if len(part) < len(exam)]


def metadata_fields(exam: Exam) -> list[str]:
    return list(dict.fromkeys(field for fields in exam.metadata.values() for field in fields))


def _natural(name: str) -> str:
    """Grade 9 before grade 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold())
