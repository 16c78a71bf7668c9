"""An exam: its questions and, apart from them, its key and metadata."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import wraps
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, cast

from qa_bench.errors import QABenchError
from qa_bench.passage import piece_id

Task = Literal["choice", "text", "retrieval", ""]
Answering = Literal["one", "set", "ranking", ""]
"""Pick one option, select all that apply, or rank them as SemEval asks."""

_T = TypeVar("_T")

MODEL_WRITTEN, SHORTENED = "model-written", "shortened"
"""A generated question's `origin` begins with the one. A shortened exam has the other field."""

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
    options: tuple[Option, ...] = ()
    context: str = ""
    """The reading passage that the question is about, if it has one."""

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple([option.label for option in self.options])


@dataclass(frozen=True, slots=True)
class Gold:
    """One piece of gold evidence: a document, a span of one, or a text. No cutting can move it."""

    doc: str = ""
    span: tuple[int, int] | None = None
    """Start and end, in characters of the document's text."""
    text: str = ""
    grade: int = 1
    """How relevant it is. 0 or less was judged, and found not relevant."""

    @property
    def id(self) -> str:
        """What stands for it in qrels, where no passage does."""
        if self.span:
            return piece_id(self.doc, self.span)
        return f"text:{sha256(self.text.encode()).hexdigest()[:12]}" if self.text else self.doc

    @property
    def is_document(self) -> bool:
        return not (self.span or self.text)

    def record(self) -> dict[str, Any]:
        """As the canonical form has it."""
        record: dict[str, Any] = {"id": self.doc} if self.doc else {}
        if self.span:
            record = {"doc": self.doc, "start": self.span[0], "end": self.span[1]}
        if self.text or not record:
            record["text"] = self.text
        return record if self.grade == 1 else {**record, "grade": self.grade}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """The reverse of `record`. It checks nothing."""
        span = (record["start"], record["end"]) if "start" in record else None
        doc = record.get("doc") or record.get("id", "")
        return cls(doc, span, record.get("text", ""), record.get("grade", 1))


@dataclass(frozen=True, repr=False)
class Exam:
    """Questions and, by question id, all that is kept from the systems that answer them."""

    name: str
    split: str
    """Empty for a file that names none."""
    questions: tuple[Question, ...]
    key: Mapping[str, frozenset[str]] | None = None
    """The right labels of every question: one, several or none."""
    metadata: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    text: tuple[str, ...] = ()
    """Unlabelled text for training word vectors."""
    gold: Mapping[str, tuple[Gold, ...]] = field(default_factory=dict)
    """The gold evidence of those questions that have any."""
    references: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The right written answers. An empty tuple says that the question has no answer."""
    task: Task = ""
    """Unless it is given, the whole exam decides it once, and every part of the exam keeps it."""
    answering: Answering = ""
    """For choices, and decided in the same way. It stays empty until there is a key."""
    corpus: tuple[Path, ...] = field(default=(), compare=False)
    """The documents that a test collection brings."""

    def __post_init__(self) -> None:
        if not self.task and self.questions:
            choices = any(question.options for question in self.questions)
            task = "choice" if choices else "text" if self.references else "retrieval"
            object.__setattr__(self, "task", task)
        if not self.answering and self.task == "choice" and self.key:
            object.__setattr__(self, "answering", _answering(self.questions, self.key))

    def __len__(self) -> int:
        return len(self.questions)

    def __repr__(self) -> str:
        return f"<Exam {self.title}: {len(self)} questions>"

    @property
    def title(self) -> str:
        return f"{self.name} {self.split}".strip()

    @property
    def is_generated(self) -> bool:
        return next(iter(self.metadata.values()), {}).get("origin", "").startswith(MODEL_WRITTEN)

    @property
    def is_shortened(self) -> bool:
        return SHORTENED in next(iter(self.metadata.values()), {})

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
            if self.task == "choice" and len(labels) < max(2, len(question.options)):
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
            gold={id_: gold for id_, gold in self.gold.items() if id_ in wanted},
            references={id_: texts for id_, texts in self.references.items() if id_ in wanted},
        )

    def sample(self, limit: int) -> Self:
        """The `limit` questions with the lowest hash of their id: one sample for every system."""
        ids = sorted((q.id for q in self.questions), key=lambda id_: sha256(id_.encode()).digest())
        return self.subset(ids[:limit])

    def records(self) -> Iterator[dict[str, Any]]:
        """The canonical form, one JSON object per question. Without a key, `answers` is null."""
        for question in self.questions:
            record: dict[str, Any] = {"id": question.id, "stem": question.stem}
            if question.options:
                record["options"] = [{"label": o.label, "text": o.text} for o in question.options]
                record["answers"] = [o.label for o in self.right(question)] if self.key else None
            elif question.id in self.references:
                record["answers"] = list(self.references[question.id])
            record["metadata"] = dict(self.metadata.get(question.id, {}))
            if question.context:
                record["context"] = question.context
            if gold := self.gold.get(question.id):
                record["evidence"] = [piece.record() for piece in gold]
            yield record


def once_per_exam(make: Callable[[Exam], _T]) -> Callable[[Exam], _T]:
    """Keep a function's result with the exam, which all the runs of a sweep or a table share."""

    @wraps(make)
    def kept(exam: Exam) -> _T:
        results = vars(exam).setdefault("_kept", {})
        if make.__name__ not in results:
            results[make.__name__] = make(exam)
        return cast(_T, results[make.__name__])

    return kept


def _answering(questions: Sequence[Question], key: Mapping[str, frozenset[str]]) -> Answering:
    """Options are ranked where questions often have no right one, or where they are candidates:
    ten or more, or named by ids of their own. A stray double key does not ask for sets.
    """
    sizes = [len(labels) for labels in key.values()]
    none, several = sizes.count(0), sum(size > 1 for size in sizes)
    many = all(len(question.options) >= 10 for question in questions)
    if (many or 4 * (none + several) > len(sizes)) and _has_candidate_ids(questions):
        return "ranking"
    if (5 * none > len(sizes) and none + several > 1) or (many and 2 * several > len(sizes)):
        return "ranking"
    return "set" if 10 * several > len(questions) else "one"


def _has_candidate_ids(questions: Sequence[Question]) -> bool:
    """Whether options are labelled as passages are, and not A, B, C or 1, 2, 3."""
    labels = {question.labels for question in questions}
    return 2 * len(labels) > len(questions) and all(len(x) > 1 for row in labels for x in row)
