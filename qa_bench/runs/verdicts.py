"""Marking written answers with a language model."""

import re
import shlex
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from qa_bench.errors import QABenchError
from qa_bench.files.cache import Cache
from qa_bench.parts.declaration import Context, Declared
from qa_bench.parts.part import Part
from qa_bench.progress import log
from qa_bench.run import Run
from qa_bench.settings import parse_assignments, setting_text

if TYPE_CHECKING:
    from qa_bench.models.language_model import ModelSettings, Prompt, Reply

_PROMPT = """Question: {stem}
Correct answer: {references}
Candidate answer: {answer}

The candidate is right if it gives the same answer, in any words, and does not contradict it or \
hedge between answers. Is the candidate right? Reply yes or no.
Answer:"""
_WORD = r"(?:(yes|correct|true|right(?![ ,]))|no|not (?:correct|right)|incorrect|false|wrong)\b"
_VERDICTS = (
    re.compile(rf"(?s).*(?<![a-z])(?:correct|right|verdict)[\"'*]*\s*[:?=]\W*{_WORD}(?! \w)", re.I),
    re.compile(
        r"(?:^|[.:!\n](?=\W*(?:\w+\W+)?\w+\W*$))\W*"
        rf"(?:(?:answer|(?:it|the candidate|the answer|the candidate answer) is)\W+)?{_WORD}",
        re.I,
    ),
)
"""The value of a field, as in {"correct": false}; or else a reply's first word or last sentence."""


def judge_settings(judge: str) -> "ModelSettings":
    """From `MODEL key=value …`."""
    from qa_bench.models.language_model import ModelSettings

    try:
        model, *rest = shlex.split(judge)
    except ValueError:
        raise QABenchError('Write --judge as MODEL, or as "MODEL endpoint=ADDRESS".') from None
    return ModelSettings.parse("--judge", {"model": model, **parse_assignments(rest)})


def judge_name(judge: str) -> str:
    """With the settings that can change a verdict, and with no secret."""
    part = Part("judge", Declared, settings := judge_settings(judge), None)
    changed = (f"{k}={setting_text(v)}" for k, v in part.changed().items() if k != "model")
    return shlex.join([settings.model, *changed])


def with_verdicts(run: Run, judge: str | None, cache: Cache) -> Run:
    """The run as this model marks it or, with none, as the default judge will."""
    name = judge_name(judge) if judge else ""
    if name == run.manifest.judge:
        return run
    if run.task != "text":
        raise QABenchError(f"--judge marks written answers, and {run.name} has none.")
    verdicts = _ask(run, judge_settings(judge), cache) if judge else {}
    return replace(run, manifest=run.manifest.model_copy(update={"judge": name}), verdicts=verdicts)


def _ask(run: Run, settings: "ModelSettings", cache: Cache) -> dict[str, float]:
    """Every reply is kept, so no verdict is paid for twice. One that cannot be read is left out."""
    from qa_bench.models import open_model
    from qa_bench.models.language_model import Decoding, Prompt, after_thoughts

    def read(prompt: "Prompt", reply: "Reply") -> float | None:
        text = after_thoughts(reply.text)
        said = _VERDICTS[0].match(text) or _VERDICTS[1].search(text)
        return said and float(bool(said[1]))

    texts = {
        q.id: _PROMPT.format(stem=q.stem, references=" OR ".join(known), answer=run.texts[q.id])
        for q in run.exam.questions
        if (known := run.exam.references.get(q.id)) and run.texts.get(q.id, "").strip()
    }
    context = Context(cache=cache, reuse=True)
    model: Any = open_model(settings, context, Decoding(2 * bool(settings.endpoint)))
    prompts = [Prompt(text, ("yes", "no")) for text in texts.values()]
    if settings.endpoint:
        found = [verdict for _, verdict in model.ask(prompts, read, fewest=1)]
    else:
        chances = (each.log_probabilities for each in model.likelihoods(prompts))
        found = [float(yes > no) for yes, no in chances]
    if unread := found.count(None):
        log.warning("Warning: %d of the judge's replies give no verdict, and are left out.", unread)
    return {id_: verdict for id_, verdict in zip(texts, found, strict=True) if verdict is not None}
