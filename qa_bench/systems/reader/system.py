"""The `reader` system: a language model scores each option, closed-book or over passages."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from qa_bench.errors import QABenchError, require_extra
from qa_bench.exam import Exam, Question
from qa_bench.models.model import LanguageModel
from qa_bench.models.pretrained import find_model, model_provenance
from qa_bench.models.prompts import Prompt, PromptWriter
from qa_bench.models.templates import Template
from qa_bench.parts.declaration import Needs, Provenance
from qa_bench.retrieval.retriever import best_passages
from qa_bench.retrieval.search import Search
from qa_bench.run import PassageEvidence, Scored
from qa_bench.systems.reader.settings import ReaderSettings
from qa_bench.systems.reader.shots import Shots
from qa_bench.systems.runner import Runner

_TRAINED_ON_EXAMS = re.compile(r"flan|unifiedqa", re.IGNORECASE)


class _Fitted(NamedTuple):
    prompt: Prompt
    passages: list[PassageEvidence]
    counts: dict[str, int]


class Reader(Runner):
    """A language model, local or behind an endpoint, closed-book or over retrieved passages."""

    settings: ReaderSettings
    batch_size = 100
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
        if settings.endpoint:
            require_extra("endpoint", "An endpoint", "openai")
            known = Provenance(opaque=True, repeatable=False)
        else:
            known = model_provenance(settings.model)
        if template := _template(settings):
            known = replace(known, files={**known.files, "template": template.path})
        caveat = _caveat(settings)
        return replace(known, saw_exams=caveat is not None, caveats=(caveat,) if caveat else ())

    def fit(self, train: Exam) -> None:
        if self.settings.shots:
            self._shots = Shots(train, self.settings.shots, self.context.seed, self._sets)

    def score(self, questions: Sequence[Question]) -> list[Scored]:
        fitted = list(map(self._fitted, questions, self.retrieve(questions)))
        answers = self.model.answer([each.prompt for each in fitted], self._sets)
        return list(map(self._scored, fitted, answers))

    def retrieve(self, questions: Sequence[Question]) -> list[list[PassageEvidence]]:
        if self.settings.closed_book:
            return [[] for _ in questions]
        count = self.settings.passages
        found = self._retriever.search_options(questions, count)
        pairs, exact = zip(questions, found, strict=True), self._retriever.is_outside
        return [best_passages(question, hits, count, exact) for question, hits in pairs]

    def prompt(self, question: Question, passages: Sequence[str], dropped: int = 0) -> Prompt:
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
            return self.prompt(question, texts[: kept(dropped)], dropped)

        dropped, most = 0, shots + len(passages)
        if most and not self.model.fits(prompt(0)):
            dropped = bisect_left(range(most), True, key=lambda n: self.model.fits(prompt(n)))
            # Our plain prompt starts with what can go, so the model's own cut may keep part of it.
            plain = not (settings.chat or settings.template or settings.replies)
            dropped -= plain and self.model.fits(prompt(dropped))
        counts = {"questions with fewer shots": int(max(0, shots - dropped) < settings.shots)}
        counts |= {"prompts cut": 1} if dropped else {}
        return _Fitted(prompt(dropped), passages[: kept(dropped)], counts)

    def _scored(self, fitted: _Fitted, answer: Scored) -> Scored:
        scores, evidence, counts = (
            answer.scores,
            answer.evidence,
            {**answer.counts, **fitted.counts},
        )
        # Among sets, a tie would be the answer "all of them".
        if scores is None and self.settings.unanswered == "tie" and not self._sets:
            scores = [0.0] * len(fitted.prompt.answers)
        if not self.settings.closed_book:
            evidence = {"passages": fitted.passages, **evidence}
            counts["questions with no passage"] = int(not fitted.passages)
        return Scored(scores, evidence, counts)

    @property
    def _sets(self) -> bool:
        return self.settings.replies and self.context.sets

    @cached_property
    def _writer(self) -> PromptWriter:
        settings = self.settings
        chat = settings.chat or bool(settings.endpoint)
        return PromptWriter(
            settings.prompt, settings.replies, chat, self._sets, _template(settings)
        )

    @cached_property
    def _retriever(self) -> Search:
        return Search(self.settings.retriever, self.context)

    @cached_property
    def model(self) -> LanguageModel:
        settings = self.settings
        if settings.endpoint:
            from qa_bench.models.endpoint import Endpoint

            one_letter = settings.prompt == "letter" and not self._sets
            logprobs = one_letter and settings.scoring == "logprobs"
            return Endpoint(settings.model, settings, self.context, logprobs=logprobs)
        from qa_bench.models.loading import load_model

        return load_model(find_model(settings.model), settings)


def _template(settings: ReaderSettings) -> Template | None:
    if not settings.template:
        return None
    template = Template(Path(settings.template).expanduser())
    if not settings.closed_book and "passages" not in template.uses:
        raise QABenchError(
            f"The template {template.path} does not show `passages`, so nothing that the retriever "
            "finds would be read. Show them, or leave out the retriever."
        )
    if settings.prompt != "text" and "options" not in template.uses:
        raise QABenchError(
            f"The template {template.path} does not show `options`, so a letter would mean nothing."
        )
    return template


def _caveat(settings: ReaderSettings) -> str | None:
    if _TRAINED_ON_EXAMS.search(settings.model):
        return f"{settings.model} was trained on the training splits of ARC and other public exams."
    if settings.endpoint:
        return f"What {settings.model} was trained on is unknown, and may include this exam."
    return None
