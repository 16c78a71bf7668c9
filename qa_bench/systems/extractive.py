"""The `extractive` system: a small model that marks the answer in the passages."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from pydantic import Field

from qa_bench.exam import Question
from qa_bench.models.pretrained import model_provenance
from qa_bench.models.spans import SPAN_MODEL, SpanModel
from qa_bench.parts.declaration import Needs, Provenance
from qa_bench.parts.registry import default
from qa_bench.retrieval.registry import RetrieverPart
from qa_bench.retrieval.search import Search
from qa_bench.run import NO_PASSAGE, Scored
from qa_bench.settings import Settings
from qa_bench.systems.runner import Runner


class ExtractiveSettings(Settings):
    model: str = SPAN_MODEL
    """A model for extractive question answering: a Hub name, `name@revision` or a folder."""
    retriever: RetrieverPart = default("lucene")
    """As for `reader`. With `none`, it reads just the question's own reading passage."""
    passages: int = Field(3, ge=1, le=100)
    """How many passages it reads."""
    abstain: bool = False
    """Give no answer where the model finds none, as one trained on SQuAD 2.0 can."""


class Extractive(Runner):
    """Answers with the likeliest span of the retrieved passages. It is quick, and needs no key."""

    settings: ExtractiveSettings
    batch_size = 50
    open_ended = True

    @classmethod
    def needs(cls, settings: ExtractiveSettings) -> Needs:
        return Needs(passages=settings.passages, context=True)

    @classmethod
    def provenance(cls, settings: ExtractiveSettings) -> Provenance:
        caveats = [f"{settings.model} was trained on SQuAD."] * ("squad" in settings.model.lower())
        return replace(model_provenance(settings.model), caveats=tuple(caveats))

    def score(self, questions: Sequence[Question]) -> list[Scored]:
        answers = []
        found = self._search.best(questions, self.settings.passages)
        for question, passages in zip(questions, found, strict=True):
            texts = [question.context, *(passage["text"] for passage in passages)]
            spans = (self._model.best(question.stem, text) for text in texts if text.strip())
            given = (span for span in spans if not (span.abstains and self.settings.abstain))
            text = max(given, default=(0, ""))[1]
            counts = {NO_PASSAGE: not any(texts)}
            answers.append(Scored(None, {"passages": passages}, counts, text))
        return answers

    @cached_property
    def _model(self) -> SpanModel:
        return SpanModel(self.settings.model)

    @cached_property
    def _search(self) -> Search:
        return Search(self.settings.retriever, self.context)
