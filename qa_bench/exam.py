"""An exam: its questions and, apart from them, its key and metadata."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Any, Self

from qa_bench.errors import QABenchError

SPLITS = {
    "train": "train",
    "training": "train",
    "dev": "dev",
    "devel": "dev",
    "development": "dev",
    "val": "dev",
    "valid": "dev",
    "validation": "dev",
    "test": "test",
    "testing": "test",
}
"""Our name for a split, by each word that people use."""


@dataclass(frozen=True, slots=True)
class Option:
    """One of a question's candidate answers."""

    label: str
    text: str


@dataclass(frozen=True, slots=True)
class Question:
    """All that a system sees when it scores, so that nothing can give the answer away."""

    id: str
    stem: str
    options: tuple[Option, ...]
    context: str = ""
    """The reading passage that the question is about, if it has one."""

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple([option.label for option in self.options])


@dataclass(frozen=True, slots=True)
class Gold:
    """One piece of a question's gold evidence: a passage's id, or else its text."""

    id: str = ""
    text: str = ""


@dataclass(frozen=True, repr=False)
class Exam:
    """Questions, with their right labels (`key`) and `metadata` by question id.

    A key covers every question, and may give it several right labels, or none. `split` is empty
    for a file that names none. `text` is unlabelled text for training word vectors. `evidence`
    is the gold evidence of those questions that have any.
    """

    name: str
    split: str
    questions: tuple[Question, ...]
    key: Mapping[str, frozenset[str]] | None = None
    metadata: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    text: tuple[str, ...] = ()
    evidence: Mapping[str, tuple[Gold, ...]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.questions)

    def __repr__(self) -> str:
        return f"<Exam {self.title}: {len(self)} questions>"

    @property
    def title(self) -> str:
        return f"{self.name} {self.split}".strip()

    @property
    def is_ranking(self) -> bool:
        """Whether the task is to rank the options, as in SemEval, rather than to pick from them.

        It is where questions often have no right option, or the options are candidates: ten or
        more, or named by ids of their own. "Select all that apply" has neither.
        """
        sizes = [len(labels) for labels in (self.key or {}).values()]
        none, several = sizes.count(0), sum(size > 1 for size in sizes)
        many = bool(sizes) and all(len(question.options) >= 10 for question in self.questions)
        if (many or 4 * (none + several) > len(sizes)) and self._has_candidate_ids():
            return True
        often_none = 5 * none > len(sizes) and none + several > 1
        return often_none or (many and 2 * several > len(sizes))

    @property
    def asks_for_sets(self) -> bool:
        """Whether it is of the "select all that apply" kind. A stray double key makes none so."""
        several = sum(len(labels) > 1 for labels in (self.key or {}).values())
        return 10 * several > len(self) and not self.is_ranking

    def _has_candidate_ids(self) -> bool:
        """Whether options are labelled as passages are, and not A, B, C or 1, 2, 3."""
        labels = {question.labels for question in self.questions}
        return 2 * len(labels) > len(self) and not any(len(x) < 2 for row in labels for x in row)

    def check(self) -> None:
        """Refuse an exam, put together in Python, that no reader would have let through."""
        if not self.questions:
            raise QABenchError(f"The exam {self.title} has no questions.")
        seen = set()
        for question in self.questions:
            place, labels = f'{self.title}, question "{question.id}"', set(question.labels)
            if not isinstance(question.id, str) or not question.id or question.id in seen:
                raise QABenchError(f"{place}: each question needs an id of its own, as text.")
            seen.add(question.id)
            if len(labels) < max(2, len(question.options)):
                raise QABenchError(f"{place}: it needs two or more options, labelled differently.")
            if self.key and not (question.id in self.key and set(self.key[question.id]) <= labels):
                raise QABenchError(f"{place}: the key must give it a set of its options' labels.")

    def right(self, question: Question) -> tuple[Option, ...]:
        """The question's right options, in their order; none without a key."""
        labels = self.key[question.id] if self.key else frozenset()
        return tuple([option for option in question.options if option.label in labels])

    def subset(self, ids: Iterable[str]) -> Self:
        """The exam cut down to these questions, in its own order."""
        wanted = set(ids)
        return replace(
            self,
            questions=tuple(question for question in self.questions if question.id in wanted),
            key=self.key and {id_: labels for id_, labels in self.key.items() if id_ in wanted},
            metadata={id_: fields for id_, fields in self.metadata.items() if id_ in wanted},
            evidence={id_: gold for id_, gold in self.evidence.items() if id_ in wanted},
        )

    def sample(self, limit: int) -> Self:
        """The `limit` questions with the lowest hash of their id: one sample for every system."""
        ids = sorted((q.id for q in self.questions), key=lambda id_: sha256(id_.encode()).digest())
        return self.subset(ids[:limit])

    def records(self) -> Iterator[dict[str, Any]]:
        """The canonical form, one JSON object per question. Without a key, `answers` is null."""
        for question in self.questions:
            right = self.key[question.id] if self.key else ()
            answers = [option.label for option in question.options if option.label in right]
            record: dict[str, Any] = {
                "id": question.id,
                "stem": question.stem,
                "options": [{"label": o.label, "text": o.text} for o in question.options],
                "answers": answers if self.key else None,
                "metadata": dict(self.metadata.get(question.id, {})),
            }
            if question.context:
                record["context"] = question.context
            if gold := self.evidence.get(question.id):
                record["evidence"] = [{"id": g.id} if g.id else {"text": g.text} for g in gold]
            yield record
