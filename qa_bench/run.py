"""A run: one system's answers to one exam, with the evidence and with how they came about."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from qa_bench.exam import Exam, Gold, Task, once_per_exam
from qa_bench.passage import Passage, locate

Scores = NDArray[np.float32]
"""One question's scores, `(options,)`, in the order of its options."""

Ranking = Sequence[tuple[str, float]]
"""Passage ids and their scores, best first."""

GoldPassages = Mapping[str, tuple[Passage, ...]]
"""By question id: the passages of an index that are its gold evidence, if it holds any."""

Stretch = tuple[float, float, float]
"""After how many words of a ranking some gold text starts and ends, and its share of the gold."""

UNANSWERED = "unanswered"
"""The count of questions that a system gave no answer to."""
RESUMED = "replies from an earlier try"

NO_PASSAGE, FAILED = "questions with no passage", "failed requests"
CONTROLS = ("none", "random", "gold")
"""The retrievers that show what a real one is worth."""


class PassageEvidence(TypedDict):
    id: str
    text: str
    source: str
    scores: dict[str, float]
    """The retriever's score, by the label of each option that the passage was found for."""


class NeighbourEvidence(TypedDict):
    id: str
    stem: str
    answer: str
    similarity: float


class Evidence(TypedDict):
    """What reports know how to show. Any other key may hold JSON, and is shown as it stands."""

    passages: NotRequired[list[PassageEvidence]]
    read: NotRequired[list[str]]
    """The ids of all the passages that counted, where `passages` shows only some."""
    rotations: NotRequired[list[list[float] | None]]
    """The scores when the options were moved on by 1, 2, … places, in the exam's own order."""
    neighbours: NotRequired[list[NeighbourEvidence]]
    dropped: NotRequired[list[str]]
    """Words left out as stop words or for their part of speech."""
    unknown: NotRequired[list[str]]
    """Words that have no vector."""
    parts: NotRequired[dict[str, list[float]]]
    """What the scores were made from (members, features), with a number per option."""
    note: NotRequired[str]


@dataclass(frozen=True, slots=True)
class Scored:
    """A system's answer to one question: any of option scores, a text and a ranking.

    `counts` are added up over the run and reported, for events such as "unparseable replies".
    """

    scores: Sequence[float] | NDArray[Any] | None = None
    """A number per option, higher being better. To give none is a refusal, and counts as wrong."""
    evidence: Evidence | Mapping[str, Any] = field(default_factory=dict)
    counts: Mapping[str, int] = field(default_factory=dict)
    text: str | None = None
    """A written answer."""
    ranking: Ranking | None = None
    """A retrieval's hits, or the passages that a system read."""


class Inputs(BaseModel, frozen=True):
    """Everything that can change a run, by content. Its hash is the run's identity."""

    system: str
    exam: str
    train: str | None = None
    index: str | None = None
    language: str | None = None
    settings: dict[str, Any] = {}
    seed: int | None = None
    members: list[str] = []
    code: str = ""
    versions: dict[str, str] = {}
    gold: str | None = None
    """The hash of the gold evidence that it is given, or just that whole documents are judged."""
    training_gold: str | None = None
    state: str | None = None
    """The hash of the attributes of any objects that the user built."""
    scores: str | None = None
    """The hash of the answers themselves, where their true inputs cannot be seen."""


class Seconds(BaseModel, frozen=True):
    fit: float = 0.0
    score: float = 0.0


class GoldCounts(BaseModel, frozen=True):
    """How much gold evidence an exam has, and how much of it the corpus holds."""

    hash: str
    """Of the exam's gold, whatever the corpus. Retrievals can be compared when theirs are equal."""
    questions: int
    pieces: int
    """Those that are relevant."""
    held: int


class Solver(BaseModel, frozen=True):
    """A system apart from its retriever. It is equal in a run and in that run's controls."""

    hash: str
    passages: int
    """How many it reads, which is left out of `hash`."""


class Usage(BaseModel):
    input: int
    output: int
    cost: float | None


class Rotation(BaseModel, frozen=True):
    """How a system fares over every rotation of the options. A tie counts by its chances."""

    mean: float | None
    all_right: float | None
    same_choice: float
    positions: list[float]
    """The share of all its choices that went to the first place, the second, and so on."""
    counts: dict[str, int] = {}
    """Those of the rotations other than the given order."""


class Manifest(BaseModel, frozen=True):
    """How a run came about. Only `inputs` decides its identity; the rest is for people."""

    identity: str
    inputs: Inputs
    system: str
    dataset: str
    split: str
    exam_hash: str
    """Of the questions and key, order ignored. Runs can be compared when theirs are equal."""
    stage: Literal["answers", "retrieval"] = "answers"
    """A retrieval ranks passages, and is measured against gold evidence, not the key."""
    settings: dict[str, Any] = {}
    changed: dict[str, Any] = {}
    """The settings that differ from the system's defaults."""
    train: str | None = None
    index: str | None = None
    index_sources: str | None = None
    """The hash of the titles that its evidence cites."""
    named: bool = False
    """Whether the user chose the run's name."""
    label: str | None = None
    """What the user wants its row to be called."""
    origin: str | None = None
    """Equal for the runs that one experiment made."""
    own_train: bool = True
    """Whether its training exam came with its exam, from the dataset or from a config."""
    member_recipes: list[str] = []
    """What each member was made from, less the seed and the split."""
    member_usage: Usage | None = None
    """What its members asked of language models."""
    unseen: bool = False
    """Whether it, or a member that was run for it, has inputs that we cannot see."""
    sets: bool = False
    """Whether the options that share a question's best score are its answer as a set, not a tie."""
    ranked: bool = True
    """False for bare answers, which give no MRR or MAP."""
    sample: bool = False
    """Whether `--limit` chose its questions."""
    ceiling: bool = False
    """Whether it drew on gold evidence."""
    used_key: bool = False
    """Whether a retrieval searched for the right answers."""
    solver: Solver | None = None
    """Where it reads passages, or could."""
    gold: GoldCounts | None = None
    gold_files: list[str] = []
    """The dataset and any qrels that a retrieval was given, as the user named them."""
    approximate_recall: float | None = None
    """The share of exact search's ten best passages that an approximate one found, on a sample."""
    rotation: Rotation | None = None
    latency: tuple[float, float] | None = None
    """A service's median and 95th percentile, in seconds."""
    judge: str = ""
    """The language model whose verdicts mark its written answers, if one does."""
    repeatable: bool = True
    outdated: str = ""
    """Why its figures cannot stand beside today's, if an earlier release made them another way."""
    caveats: list[str] = []
    """What must stand beside the run's figures, such as a model's having seen the exam."""
    counts: dict[str, int] = {}
    seconds: Seconds = Seconds()
    cache: list[str] = []
    """The cache entries that it used, which `clean` keeps."""
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))
    used: datetime | None = None
    """When it was reused, if other code, metadata or documents had made a run since."""
    commands: list[str] = []
    """The commands that repeat the run: its index's, then its own."""

    @property
    def latest(self) -> datetime:
        return self.used or self.created


@dataclass(frozen=True, repr=False, eq=False)
class Run:
    """Answers and evidence by question id. A question with no answer is a refusal, and wrong."""

    name: str
    manifest: Manifest
    exam: Exam
    scores: Mapping[str, Scores]
    evidence: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    path: Path | None = None
    """Its folder, once it is saved."""
    cached: bool = False
    """Whether it was reused rather than scored just now."""
    tuned: bool = False
    """Whether an experiment chose its settings by this very score."""
    gold: GoldPassages = field(default_factory=dict)
    """For showing: the passages that hold the relevant gold. Of a long document, a few."""
    texts: Mapping[str, str] = field(default_factory=dict)
    hits: Mapping[str, Ranking] = field(default_factory=dict)
    """The passages, as the system ranked them."""
    rankings: Mapping[str, Ranking] = field(default_factory=dict)
    """The hits, or the passages read, as they are judged: a document ranks by its best passage."""
    qrels: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """All the gold, as grades by the ids that `rankings` use. What the corpus lacks stays in, under
    an id that no passage has, so that it is a miss."""
    lacking: Mapping[str, tuple[Gold, ...]] = field(default_factory=dict)
    """The relevant gold evidence that the corpus lacks."""
    deeper: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """The ranks at which a deeper search finds gold that the system did not read."""
    stretches: Mapping[str, Sequence[Stretch]] = field(default_factory=dict)
    """Where gold spans and quotations lie in the text that was retrieved."""
    verdicts: Mapping[str, float] = field(default_factory=dict)
    """Those of `manifest.judge`: 1 or 0."""
    corrections: Mapping[str, float] = field(default_factory=dict)
    """The user's own verdicts, which win."""
    companions: tuple["Run", ...] = ()
    """Runs that the same call saved: its controls, or a log's other epochs."""

    @property
    def task(self) -> Task:
        """What it is measured on. A retrieval is measured on passages, whatever its exam asks."""
        return "retrieval" if self.manifest.stage == "retrieval" else self.exam.task

    def grade(self, question: str, passage: str) -> int | None:
        """That of a passage, or else of its document. None if neither was judged."""
        judged = self.qrels.get(question, {})
        return judged.get(passage, judged.get(locate(passage)[0]))

    def __repr__(self) -> str:
        return f"<Run {self.name}: {self.manifest.system} on {self.exam.title}>"


def shown_passages(evidence: Mapping[str, Any]) -> list[Passage]:
    """A question's `passages`. A user's system may keep anything under that name."""
    listed = evidence.get("passages")
    records = (p if isinstance(p, dict) else {"id": p} for p in listed or ())
    return [
        Passage(*(str(record.get(name, "")) for name in Passage._fields))
        for record in (records if isinstance(listed, list) else ())
    ]


def passages_read(evidence: Mapping[str, Any], gold: Sequence[Passage]) -> Ranking:
    """What a system says that it read. A copy of a gold passage is as good, and takes its id."""
    texts = {passage.id: passage.text for passage in shown_passages(evidence)}
    listed, ids = evidence.get("read"), []
    for id_ in map(str, listed) if isinstance(listed, list) else texts:
        same = [p.id for p in gold if p.id == id_ or (p.text and p.text == texts.get(id_))]
        ids += same or [id_]
    return [(id_, float(len(ids) - place)) for place, id_ in enumerate(dict.fromkeys(ids))]


@dataclass(frozen=True, eq=False)
class Flat:
    """An exam's options end to end, so that a large exam costs no Python for each option."""

    ids: list[str]
    sizes: NDArray[np.int64]
    """`(questions,)`"""
    labels: list[str]
    right: NDArray[np.bool_]
    """`(options,)`, as `labels` is."""

    @cached_property
    def places(self) -> dict[str, int]:
        return {id_: place for place, id_ in enumerate(self.ids)}

    @cached_property
    def question(self) -> NDArray[np.int64]:
        """The place of each option's question."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def firsts(self) -> NDArray[np.int64]:
        """Where each question's options begin."""
        return np.cumsum(self.sizes) - self.sizes

    def scores(self, by_id: Mapping[str, Scores]) -> tuple[Scores, NDArray[np.bool_]]:
        """Each option's score, or 0; and which questions have scores."""
        if isinstance(by_id, FlatScores) and by_id.options.ids == self.ids:
            return by_id.all, by_id.scored
        rows = [by_id[id_] for id_ in self.ids if id_ in by_id]
        scored = np.fromiter(map(by_id.__contains__, self.ids), bool, len(self.ids))
        scores = np.zeros(len(self.labels), rows[0].dtype if rows else np.float32)
        scores[scored[self.question]] = np.concatenate(rows) if rows else 0
        return scores, scored


@once_per_exam
def flat(exam: Exam) -> Flat:
    questions, key = exam.questions, exam.key or {}
    right = [o.label in own for q in questions for own in [key.get(q.id, ())] for o in q.options]
    return Flat(
        [question.id for question in questions],
        np.array([len(question.options) for question in questions], np.int64),
        [option.label for question in questions for option in question.options],
        np.array(right, bool),
    )


class FlatScores(Mapping[str, Scores]):
    """Scores by question id, from those of all options end to end. NaN stands for none."""

    def __init__(self, options: Flat, scores: Scores) -> None:
        given = ~np.isnan(scores)
        self.options, self.all = options, np.where(given, scores, np.float32(0))
        self.scored = np.bincount(options.question[given], minlength=len(options.ids)) > 0

    def __getitem__(self, id_: str) -> Scores:
        if not self.scored[place := self.options.places[id_]]:
            raise KeyError(id_)
        first = self.options.firsts[place]
        return self.all[first : first + self.options.sizes[place]]

    def __iter__(self) -> Iterator[str]:
        return compress(self.options.ids, self.scored.tolist())

    def __len__(self) -> int:
        return int(self.scored.sum())


def called(manifest: Manifest) -> str:
    """A retrieval goes by its retriever."""
    retrieves = manifest.inputs.system == "retrieve"
    return str(manifest.settings["retriever"] if retrieves else manifest.system)


def listed(value: Any) -> list[Any]:
    """An argument that takes one thing or several."""
    one = isinstance(value, str | Path | Exam | Run) or hasattr(value, "iloc")
    return [] if value is None else [value] if one else list(value)


def gives_sets(run: Run) -> bool:
    """Whether its top options are one answer. Bare answers are, unless the exam asks for one."""
    return run.manifest.sets or (
        not run.manifest.ranked and run.exam.answering in ("set", "ranking")
    )
