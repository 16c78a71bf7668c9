"""A model's reply, and the scores that it comes to."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from qa_bench.models.answers import find_answer
from qa_bench.models.prompts import Prompt
from qa_bench.run import UNANSWERED, Scored

CUT_OFF = "the reply was cut off"
UNREADABLE = "the reply gives no one answer"
REFUSED = "the question was refused"
TOO_LONG = "the prompt is too long"
MALFORMED = "the response is no chat completion"
_COUNTED_AS = {
    CUT_OFF: "cut-off replies",
    UNREADABLE: "unparseable replies",
    REFUSED: "refused questions",
    TOO_LONG: "refused questions",
    MALFORMED: "malformed responses",
}
_IMPOSSIBLE = -9999.0


class Step(NamedTuple):
    token: str
    alternatives: Sequence[tuple[str, float]]


@dataclass(frozen=True)
class Reply:
    text: str
    fault: str | None = None
    """Why it is no answer, whatever it says."""
    steps: Sequence[Step] = ()
    evidence: Mapping[str, Any] = field(default_factory=dict)
    counts: Mapping[str, int] = field(default_factory=dict)


def read_reply(prompt: Prompt, reply: Reply, sets: bool) -> Scored:
    """No scores at all where it gives no answer."""
    evidence = {"reply": reply.text, **{k: v for k, v in reply.evidence.items() if v}}
    found = None
    if not reply.fault:
        found = find_answer(reply.text, prompt.answers, prompt.options, sets=sets)
    if not found:
        why = reply.fault or UNREADABLE
        counts = {**reply.counts, UNANSWERED: 1, _COUNTED_AS[why]: 1}
        return Scored(None, {**evidence, UNANSWERED: why}, counts)
    chances = None if found.place is None else _letter_chances(reply, found.place, prompt.answers)
    chosen = [float(n in found.chosen) for n in range(len(prompt.answers))]
    if sets or not chances:
        return Scored(chosen, evidence, reply.counts)
    unlikely = chances[min(found.chosen)] < max(chances)  # as at a temperature above 0
    counts = {**reply.counts, **({"replies scored as a likelier letter": 1} if unlikely else {})}
    return Scored(chances, evidence, counts)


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
