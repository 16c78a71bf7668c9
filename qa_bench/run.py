"""A run: one system's scores for one exam, with the evidence and with how they came about."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from qa_bench.exam import Exam, Gold, Task
from qa_bench.passage import Passage

Scores = NDArray[np.float32]
"""One question's scores, `(options,)`, in the order of its options."""

Ranking = Sequence[tuple[str, float]]
"""Passage ids and their scores, best first."""

GoldPassages = Mapping[str, tuple[Passage, ...]]
"""By question id: the passages of an index that are its gold evidence, if it holds any."""

UNANSWERED = "unanswered"
"""The count of questions that a system gave no answer to."""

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
    ranking: NotRequired[list[tuple[str, float]]]
    """A retrieval's passage ids and their scores, best first."""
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
    """The hash of the gold evidence that it is given."""
    training_gold: str | None = None
    state: str | None = None
    """The hash of the attributes of any objects that the user built."""
    scores: str | None = None
    """The hash of the scores themselves, where their true inputs cannot be seen."""


class Seconds(BaseModel, frozen=True):
    fit: float = 0.0
    score: float = 0.0


class GoldCounts(BaseModel, frozen=True):
    """How much gold evidence an exam has, and how much of it the corpus holds."""

    hash: str
    """Of each question's gold passages. Retrievals can be compared when theirs are equal."""
    questions: int
    pieces: int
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
    ceiling: bool = False
    """Whether it drew on gold evidence."""
    used_key: bool = False
    """Whether a retrieval searched for the right answers."""
    solver: Solver | None = None
    """Where it reads passages, or could."""
    gold: GoldCounts | None = None
    approximate_recall: float | None = None
    """The share of exact search's ten best passages that an approximate one found, on a sample."""
    rotation: Rotation | None = None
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
    """When it was reused, if other code or other metadata had made a run since."""
    commands: list[str] = []
    """The commands that repeat the run: its index's, then its own."""

    @property
    def latest(self) -> datetime:
        return self.used or self.created


@dataclass(frozen=True, repr=False, eq=False)
class Run:
    """Scores and evidence by question id. A question that `scores` lacks counts as wrong."""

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
    """For showing, where it has a retriever and the exam has gold evidence."""
    texts: Mapping[str, str] = field(default_factory=dict)
    rankings: Mapping[str, Ranking] = field(default_factory=dict)
    qrels: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """All the gold, as grades by the ids that `rankings` use. What the corpus lacks stays in, under
    an id that no passage has, so that it is a miss."""
    lacking: Mapping[str, tuple[Gold, ...]] = field(default_factory=dict)
    """The relevant gold evidence that the corpus lacks."""
    companions: tuple["Run", ...] = ()
    """Runs that the same call saved: its controls, or a log's other epochs."""

    @property
    def task(self) -> Task:
        """What it is measured on. A retrieval is measured on passages, whatever its exam asks."""
        return "retrieval" if self.manifest.stage == "retrieval" else self.exam.task

    def __repr__(self) -> str:
        return f"<Run {self.name}: {self.manifest.system} on {self.exam.title}>"
