"""The `reader` system: a language model answers, closed-book or over passages."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Question
from qa_bench.models import open_model
from qa_bench.models.answers import Answer, find_answer
from qa_bench.models.language_model import (
    COLON,
    UNREADABLE,
    Decoding,
    Estimate,
    LanguageModel,
    ModelSettings,
    Prompt,
    Reply,
    after_thoughts,
    estimate,
)
from qa_bench.models.prompts import PromptWriter, Shots, Style, Template
from qa_bench.parts.declaration import Needs, Provenance
from qa_bench.parts.registry import default
from qa_bench.retrieval.registry import RetrieverPart
from qa_bench.retrieval.search import Search
from qa_bench.run import NO_PASSAGE, UNANSWERED, PassageEvidence, Scored
from qa_bench.special import rotations
from qa_bench.systems.runner import Runner

_TRAINED_ON_EXAMS = re.compile(r"flan|unifiedqa", re.IGNORECASE)
_CONCLUSION = re.compile(rf"(?:the )?answer(?: is)?{COLON}|the answer is", re.IGNORECASE)
_GUESSED_PASSAGE = "word " * 80
_IMPOSSIBLE = -9999.0


class ReaderSettings(ModelSettings):
    prompt: Style = "letter"
    """`letter` scores the options' letters, `text` their own text. `reason`: think, then answer."""
    normalise: Literal["none", "tokens", "characters"] = "none"
    """With `prompt=text`: the length by which an option's log-probability is divided."""
    scoring: Literal["logprobs", "reply"] = "logprobs"
    """Score an endpoint by the letters' log-probabilities, or by the letter that it replies."""
    retriever: RetrieverPart = default("none")
    """A name from `qa-bench systems`, or your own as `path/to/file.py:Class`."""
    passages: int = Field(3, ge=1, le=100)
    """How many passages the model reads: the best of those found for any option."""
    shots: int = Field(0, ge=0, le=100)
    """How many worked examples from the training split come before each question."""
    template: str = ""
    """A Jinja file with your own prompt and system message."""
    unanswered: Literal["tie", "wrong"] = "wrong"
    """What a reply with no answer counts as: wrong, or a tie of all options."""

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.endpoint and self.prompt == "text":
            raise ValueError("prompt=text needs a local model, not an endpoint")
        needs = {
            "normalise": (self.prompt == "text", "prompt=text"),
            "scoring": (self.endpoint, "an endpoint"),
            "unanswered": (self.replies, "an endpoint, or prompt=reason"),
            "passages": (not self.closed_book, "a retriever"),
        }
        for name in self.changed().keys() & needs.keys():
            if not needs[name][0]:
                raise ValueError(f"The setting {name} needs {needs[name][1]}")
        if self.closed_book and (given := self.retriever.changed()):
            raise ValueError(f"The setting {min(given)} needs a retriever")
        return self

    @property
    def closed_book(self) -> bool:
        return self.retriever.name == "none"

    @property
    def replies(self) -> bool:
        """Whether the model writes a reply, which is then read."""
        return bool(self.endpoint) or self.prompt == "reason"


class _Fitted(NamedTuple):
    prompt: Prompt
    passages: list[PassageEvidence]
    counts: dict[str, int]


class Reader(Runner):
    """A language model, local or behind an endpoint, closed-book or over retrieved passages."""

    settings: ReaderSettings
    batch_size = 100
    open_ended = True
    _shots: Shots | None = None

    @classmethod
    def needs(cls, settings: ReaderSettings) -> Needs:
        template = _template(settings)
        return Needs(
            train=settings.shots > 0,
            examples=settings.shots > 0,
            seed=settings.shots > 0,
            context=not template or "context" in template.uses,
            sets=settings.replies,
            passages=0 if settings.closed_book else settings.passages,
        )

    @classmethod
    def provenance(cls, settings: ReaderSettings) -> Provenance:
        known = settings.provenance()
        if template := _template(settings):
            known = replace(known, files={**known.files, "template": template.path})
        caveat = _caveat(settings)
        return replace(known, saw_exams=caveat is not None, caveats=(caveat,) if caveat else ())

    @classmethod
    def check_exam(cls, settings: ReaderSettings, questions: Sequence[Question]) -> list[str]:
        if not questions[0].options:
            idle = settings.changed().keys() & {"scoring", "unanswered", "normalise"}
            for name in [*idle, *["prompt=text"] * (settings.prompt == "text")]:
                raise QABenchError(f"The setting {name} needs questions with options.")
        elif settings.reply_tokens and not settings.replies:
            raise QABenchError("The setting reply_tokens needs an endpoint, or prompt=reason.")
        elif (
            settings.prompt != "text" and (own := _template(settings)) and "options" not in own.uses
        ):
            raise QABenchError(
                f"The template {own.path} does not show `options`, so a letter would mean nothing."
            )
        return []

    def fit(self, train: Exam) -> None:
        if self.settings.shots:
            self._shots = Shots(train, self.settings.shots, self.context.seed, self._sets)

    def score(self, questions: Sequence[Question]) -> list[Scored]:
        if self._sets and self.settings.unanswered == "tie":
            raise QABenchError('Leave out unanswered=tie: among sets, a tie says "all of them".')
        fitted = list(map(self._fitted, questions, self._retrieve(questions)))
        ask = self._by_reply if self.settings.replies else self._by_likelihood
        ask = self._in_words if self._written else ask
        return list(map(self._with_passages, fitted, ask([each.prompt for each in fitted])))

    def estimate(
        self, questions: Sequence[Question], *, retrieve: bool = False, rotate: bool = False
    ) -> Estimate:
        """With `retrieve`, it has the real passages, and leaves out the replies that are kept."""
        settings, size = self.settings, self.batch_size
        guessed = [_GUESSED_PASSAGE] * settings.passages * (not settings.closed_book)
        texts = [guessed] * len(questions)
        if retrieve:
            found = (self._retrieve(questions[n : n + size]) for n in range(0, len(texts), size))
            texts = [[passage["text"] for passage in row] for rows in found for row in rows]
        prompts = list(map(self._prompt, questions, texts))
        times = [len(rotations(question)) if rotate else 1 for question in questions]
        if retrieve and settings.endpoint:
            times = [n - self._model.is_kept(p) for n, p in zip(times, prompts, strict=True)]
        guess = estimate(settings, self._decoding, prompts, times)
        return guess._replace(guessed_passages=bool(guessed) and not retrieve)

    def _retrieve(self, questions: Sequence[Question]) -> list[list[PassageEvidence]]:
        if self.settings.closed_book:
            return [[] for _ in questions]
        return self._retriever.best(questions, self.settings.passages)

    def _prompt(self, question: Question, passages: Sequence[str], dropped: int = 0) -> Prompt:
        """Less the first `dropped` examples."""
        examples = self._shots.examples(question) if self._shots else []
        return self._writer.write(question, passages, examples[dropped:])

    def _fitted(self, question: Question, passages: list[PassageEvidence]) -> _Fitted:
        """A prompt that is too long loses its examples, and then its worst passages."""
        settings, texts = self.settings, [passage["text"] for passage in passages]
        shots = len(self._shots.examples(question)) if self._shots else 0

        def kept(dropped: int) -> int:
            return len(passages) - max(0, dropped - shots)

        def prompt(dropped: int) -> Prompt:
            return self._prompt(question, texts[: kept(dropped)], dropped)

        dropped, most = 0, shots + len(passages)
        if most and not self._model.fits(prompt(0)):
            dropped = bisect_left(range(most), True, key=lambda n: self._model.fits(prompt(n)))
            # Our plain prompt starts with what can go, so the model's own cut may keep part of it.
            plain = not (settings.chat or settings.template or settings.replies or self._written)
            dropped -= plain and self._model.fits(prompt(dropped))
        counts = {"questions with fewer shots": int(max(0, shots - dropped) < settings.shots)}
        counts |= {"prompts cut": 1} if dropped else {}
        return _Fitted(prompt(dropped), passages[: kept(dropped)], counts)

    def _with_passages(self, fitted: _Fitted, answer: Scored) -> Scored:
        evidence, counts = answer.evidence, {**answer.counts, **fitted.counts}
        if not self.settings.closed_book:
            evidence = {"passages": fitted.passages, **evidence}
            counts[NO_PASSAGE] = int(not fitted.passages)
        return replace(answer, evidence=evidence, counts=counts)

    def _by_likelihood(self, prompts: Sequence[Prompt]) -> list[Scored]:
        local: Any = self._model
        answers = []
        for prompt, found in zip(prompts, local.likelihoods(prompts), strict=True):
            lengths = {
                "none": [1] * len(prompt.answers),
                "tokens": found.tokens,
                "characters": [max(1, len(answer)) for answer in prompt.answers],
            }
            scores = np.divide(found.log_probabilities, lengths[self.settings.normalise])
            parts = {"log-probability": np.round(found.log_probabilities, 4).tolist()}
            evidence = {"prompt": local.text(prompt), "parts": parts}
            answers.append(Scored(scores, evidence, {"prompts cut": int(found.cut)}))
        return answers

    def _by_reply(self, prompts: Sequence[Prompt]) -> list[Scored]:
        def read(prompt: Prompt, reply: Reply) -> Answer | None:
            return find_answer(reply.text, prompt.answers, prompt.options, sets=self._sets)

        pairs = zip(prompts, self._model.ask(prompts, read), strict=True)
        return [self._scored(prompt.answers, reply, found) for prompt, (reply, found) in pairs]

    def _in_words(self, prompts: Sequence[Prompt]) -> list[Scored]:
        def read(prompt: Prompt, reply: Reply) -> str | None:
            text = after_thoughts(reply.text).strip()
            if self.settings.prompt == "reason":
                text = _CONCLUSION.split(text)[-1].strip()
            return text or None

        return [self._scored((), *pair) for pair in self._model.ask(prompts, read)]

    def _scored(self, letters: Sequence[str], reply: Reply, found: Answer | str | None) -> Scored:
        evidence = {"reply": reply.text, **{k: v for k, v in reply.evidence.items() if v}}
        counts = Counter(reply.counts)
        if not found:
            fault = reply.fault or UNREADABLE
            counts.update([UNANSWERED, fault.counted_as])
            tie = [0.0] * len(letters) if self.settings.unanswered == "tie" else None
            return Scored(tie, {**evidence, UNANSWERED: fault.why}, counts)
        if isinstance(found, str):
            return Scored(None, evidence, counts, found)
        chances = None if found.place is None else _letter_chances(reply, found.place, letters)
        if not chances:
            return Scored([float(n in found.chosen) for n in range(len(letters))], evidence, counts)
        # As at a temperature above 0.
        counts["replies scored as a likelier letter"] += chances[min(found.chosen)] < max(chances)
        return Scored(chances, evidence, counts)

    @property
    def _written(self) -> bool:
        return self.context.task != "choice"

    @property
    def _sets(self) -> bool:
        return self.settings.replies and self.context.sets

    @property
    def _decoding(self) -> Decoding:
        settings = self.settings
        if settings.prompt == "reason":
            return Decoding(300)
        if self._written:
            return Decoding(40)
        logprobs = settings.scoring == "logprobs" and not self._sets
        return Decoding(2 * settings.replies, logprobs=logprobs)

    @cached_property
    def _model(self) -> LanguageModel:
        return open_model(self.settings, self.context, self._decoding)

    @cached_property
    def _writer(self) -> PromptWriter:
        settings = self.settings
        chat = settings.chat or bool(settings.endpoint)
        replies, template = settings.replies or self._written, _template(settings)
        abstains = not settings.closed_book and bool(settings.endpoint or settings.chat)
        return PromptWriter(
            settings.prompt, replies, chat, self._sets, template, self._written, abstains
        )

    @cached_property
    def _retriever(self) -> Search:
        return Search(self.settings.retriever, self.context)


def _letter_chances(reply: Reply, place: int, letters: Sequence[str]) -> list[float] | None:
    """Each letter's log-probability at the token that answers, if that token can be found.

    Letters that are not among the alternatives tie, below the least likely of them.
    """
    # The tokens may also hold thoughts that come before the reply, and an end mark after it.
    start = max(0, "".join(step.token for step in reply.steps).rfind(reply.text))
    ends = accumulate(len(step.token) for step in reply.steps)
    step = next((s for s, end in zip(reply.steps, ends, strict=True) if end > start + place), None)
    said = reply.text[place]

    def spelling(token: str) -> str:
        """Of any two, such as "B" and " B", both count. "a" counts if the reply is in small."""
        bare = re.sub(r"\A[\W_]+|[\W_]+\Z", "", token)
        return bare.upper() if said.islower() else bare

    chances: dict[str, list[float]] = {}
    for token, logprob in step.alternatives if step else ():
        if logprob > _IMPOSSIBLE:
            chances.setdefault(spelling(token), []).append(logprob)
    if not step or spelling(step.token) != said.upper() or said.upper() not in chances:
        return None
    floor = min(min(values) for values in chances.values()) - 1
    return [float(np.logaddexp.reduce(chances.get(letter, [floor]))) for letter in letters]


def _template(settings: ReaderSettings) -> Template | None:
    if not settings.template:
        return None
    template = Template(Path(settings.template).expanduser())
    if not settings.closed_book and "passages" not in template.uses:
        raise QABenchError(
            f"The template {template.path} does not show `passages`, so nothing that the retriever "
            "finds would be read. Show them, or leave out the retriever."
        )
    return template


def _caveat(settings: ReaderSettings) -> str | None:
    if _TRAINED_ON_EXAMS.search(settings.model):
        return f"{settings.model} was trained on the training splits of ARC and other public exams."
    if settings.endpoint:
        return f"What {settings.model} was trained on is unknown, and may include this exam."
    return None
