"""Writing an exam from an index: a model asks about a passage, and then answers from it."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, cycle, islice
from pathlib import Path
from random import Random
from typing import Any, NamedTuple
from uuid import uuid4

from pydantic import Field

from qa_bench.errors import QABenchError, unknown
from qa_bench.exam import MODEL_WRITTEN, Exam, Gold, Option, Question
from qa_bench.exams.sheets import check_exam_name, write_exam
from qa_bench.files.writing import opening
from qa_bench.generation import filters
from qa_bench.generation.sources import Source, choose_sources, related
from qa_bench.models import open_model
from qa_bench.models.encoder import Encoder
from qa_bench.models.kept_replies import finish_command
from qa_bench.models.language_model import (
    COLON,
    Decoding,
    Estimate,
    LanguageModel,
    ModelSettings,
    Prompt,
    Reply,
    after_thoughts,
    estimate,
)
from qa_bench.models.pretrained import find_model
from qa_bench.parts.declaration import Context
from qa_bench.progress import log, progress
from qa_bench.runs.indexes import resolve_index
from qa_bench.runs.workspace import Workspace
from qa_bench.systems.extractive import SPAN_MODEL, SpanModel

_ASK = """{text}

Write one specific question about the subject of this text, in the text's language. Someone who \
has not seen the text must understand it. Reply with the question alone.
Question:"""
_ANSWER = """{text}

Answer with a few words copied from the text above. If it has no answer, say "unanswerable".
Question: {question}
Answer:"""
_ASK_BRIEFLY = "{text}\n\nGenerate a question about the facts above."
"""A small model pays for each word of an instruction, and follows none of the finer ones."""
_ASKING, _ANSWERING = Decoding(8, temperature=0.7), Decoding(8)
_SURE = 5
"""The logit above which the extractive model's span is taken for an answer."""
_TRIES = 6
"""Passages tried for each question wanted, after which it gives up."""
_STEP = 64
_OPTIONS = "ABCD"


class GenerationSettings(ModelSettings):
    model: str = Field("google/flan-t5-small", min_length=1)
    """A Hub name, `name@revision` or a folder; with `endpoint`, the name that the server uses."""
    related: int | None = Field(None, ge=0, le=100)
    """How many documents like the source count as gold too. By default 9 where documents are
    whole, as in a test collection, and none where they were cut into passages."""

    related_model: str = "sentence-transformers/paraphrase-MiniLM-L3-v2"
    """The encoder that finds those. It must be none of those under test, and know the language."""


class _Written(NamedTuple):
    source: Source
    stem: str
    answer: str = ""


def generate_exam(
    workspace: Workspace,
    count: int,
    output: Path | None = None,
    *,
    index: str | None = None,
    kind: str = "text",
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    dry_run: bool = False,
    force: bool = False,
) -> Exam | Estimate:
    if kind not in ("text", "choice"):
        raise unknown("--kind", kind, ["text", "choice"])
    own = GenerationSettings.parse("generate", settings or {})
    opened = resolve_index(workspace, index)
    if output:
        check_exam_name(output, [opened.path])
        if opening(output) and not force and MODEL_WRITTEN.encode() not in opening(output):
            raise QABenchError(f"{output} holds another exam. Name another file, or give --force.")
    dropped: Counter[str] = Counter()
    sources = choose_sources(opened, seed, _TRIES * count, dropped)
    if not (first := list(islice(sources, _STEP))):
        raise QABenchError(f"The index {opened.name} has no passage of prose to ask about.")
    if filters.is_small(own):
        filters.check_english(own.model, opened.language, [source.text for source in first])
    if dry_run:  # about half of the questions pass, and each takes two requests
        prompts = [
            Prompt(_ASK.format(text=source.text)) for source in islice(cycle(first), 4 * count)
        ]
        return estimate(own, _ASKING, prompts, [1] * len(prompts))
    whole = len(opened) >= 1000 and all(each.passage.span is None for each in first)
    more = 9 * whole if own.related is None else own.related
    encoder = Encoder(find_model(own.related_model), workspace.cache) if more else None
    context = Context(cache=workspace.cache, seed=seed, command=uuid4().hex, reuse=True)
    found = _write(own, context, chain(first, sources), count, dropped)
    finish_command(workspace.cache, context.command)
    alike = related(opened, encoder, [each.source for each in found], more) if encoder else []
    exam = _exam(f"{opened.name}-generated", own.model, found, alike)
    exam = _with_options(exam, found, seed, dropped) if kind == "choice" else exam
    causes = ", ".join(f"{n:,} {why}" for why, n in dropped.most_common())
    log.info("Dropped: %s.", causes or "none")
    if not exam.questions:
        raise QABenchError("No question passed the filters. Try a stronger model, or more text.")
    if len(exam) < count:
        cause = "The corpus gave no more that passed the filters."
        log.warning("Warning: there are only %d of the %d questions. %s", len(exam), count, cause)
    if output:
        write_exam(exam, output, force=force)
    return exam


def _write(
    settings: ModelSettings,
    context: Context,
    sources: Iterator[Source],
    count: int,
    dropped: Counter[str],
) -> list[_Written]:
    model, small = open_model(settings, context, _ASKING), filters.is_small(settings)
    # An extractive model answers better than a small writer does, in a sixth of the time.
    answerer = SpanModel(SPAN_MODEL) if small else model.decoding_as(_ANSWERING)
    found, asked = list[_Written](), filters.Repeats()

    def passes(fault: str | None) -> bool:
        dropped.update([fault] if fault else [])
        return not fault

    with progress("Writing questions", count, "questions") as advance:
        while some := list(islice(sources, min(_STEP, 3 * (count - len(found))))):
            texts = ((_ASK_BRIEFLY if small else _ASK).format(text=each.text) for each in some)
            prompts = [Prompt(text, draw=each.draw) for text, each in zip(texts, some, strict=True)]
            stems = (filters.closed(stem or "") for _, stem in model.ask(prompts, _first_line))
            new = [_Written(*pair) for pair in zip(some, stems, strict=True)]
            new = [each for each in new if passes(filters.stem_fault(each.stem, each.source.text))]
            for (source, stem, _), said in zip(new, _answers(answerer, new), strict=True):
                fault = filters.answer_fault(stem, said := said.rstrip(" ."), source.text)
                fault = fault or "repeats" * asked.has(f"{stem} {said}")
                if len(found) < count and passes(fault):
                    found.append(_Written(source, stem, said))
                    advance(1)
    return sorted(found, key=lambda each: each.source.place)


def _first_line(prompt: Prompt, reply: Reply) -> str | None:
    text = re.sub(rf"(?i)^\W*(question|answer){COLON}", "", after_thoughts(reply.text).strip())
    return text.partition("\n")[0].strip(' "*') or None


def _answers(model: LanguageModel | SpanModel, asked: Sequence[_Written]) -> list[str]:
    if isinstance(model, SpanModel):
        spans = (model.best(each.stem, each.source.text) for each in asked)
        return [span.text if span.logit > _SURE else "" for span in spans]
    prompts = [Prompt(_ANSWER.format(text=each.source.text, question=each.stem)) for each in asked]
    return [said or "" for _, said in model.ask(prompts, _first_line)]


def _exam(name: str, model: str, found: Sequence[_Written], alike: Sequence[list[Gold]]) -> Exam:
    by_id, more = {f"g{number}": each for number, each in enumerate(found, 1)}, iter(alike)
    return Exam(
        name,
        "",
        tuple(Question(id_, each.stem) for id_, each in by_id.items()),
        metadata={id_: {"origin": f"{MODEL_WRITTEN} by {model}"} for id_ in by_id},
        gold={id_: (e.source.gold(e.stem, e.answer), *next(more, ())) for id_, e in by_id.items()},
        references={id_: (each.answer,) for id_, each in by_id.items()},
    )


def _with_options(exam: Exam, found: Sequence[_Written], seed: int, dropped: Counter[str]) -> Exam:
    """The wrong options are other questions' answers of the same kind, and of about its length.

    Every option is then some question's answer, so its wording cannot show whether it is right.
    """
    draws, questions, key = Random(seed), [], {}
    for question, own in zip(exam.questions, found, strict=True):
        answers = {each.answer.casefold(): each.answer for each in found}.values()
        fit = (text for text in answers if filters.can_distract(text, own.answer, own.source.text))
        others, wanted = sorted(fit, key=len), len(_OPTIONS) - 1
        middle = bisect_right(others, len(own.answer), key=len)
        shorter, longer = others[:middle][-12:], others[middle:][:12]
        if len(others) < wanted:
            dropped["without enough wrong options"] += 1
            continue
        below = min(max(draws.randint(0, wanted), wanted - len(longer)), len(shorter))
        texts = [own.answer, *draws.sample(shorter, below), *draws.sample(longer, wanted - below)]
        draws.shuffle(texts)
        questions.append(replace(question, options=tuple(map(Option, _OPTIONS, texts))))
        key[question.id] = frozenset(_OPTIONS[texts.index(own.answer)])
    return replace(exam.subset(key), questions=tuple(questions), key=key, references={}, task="")
