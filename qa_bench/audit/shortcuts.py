"""Whether a rule that never reads the stem beats chance, by an exact test."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from math import comb
from typing import Literal

import numpy as np

from qa_bench.audit.findings import Shortcut
from qa_bench.exam import Exam, Question
from qa_bench.run import Scores

LEVEL = 0.01
"""A fair exam shows each of the three shortcuts at most this often."""
LEAST_GAIN = 0.02
"""In a huge exam, even a gain too small to mislead anyone is significant."""

Picks = Counter[tuple[int, int, int, int]]
"""Questions, by their numbers of options, right options, picked options and right picks."""


def position_skew(exam: Exam) -> Shortcut:
    """The position that is right most surprisingly often."""
    shapes = Counter(
        (len(q.options), tuple(q.labels.index(option.label) for option in exam.right(q)))
        for q in exam.questions
    )
    sizes = {size for size, _ in shapes}
    places = {f"option {i + 1}": i for i in range(max(sizes))}
    if len(sizes) > 1:
        places["the last option"] = -1
    rules: dict[str, Picks] = {rule: Counter() for rule in places}
    for rule, place in places.items():
        for (size, right), count in shapes.items():
            if place < size:
                rules[rule][size, len(right), 1, place % size in right] += count
            else:  # With no such option, the rule guesses.
                rules[rule][size, len(right), size, len(right)] += count
    return _strongest("position", rules)


def length_skew(exam: Exam) -> Shortcut:
    """The longest option or the shortest, in characters, whichever does better."""
    rules = {
        "the longest option": _picks(exam, lambda q: [len(o.text) for o in q.options]),
        "the shortest option": _picks(exam, lambda q: [-len(o.text) for o in q.options]),
    }
    return _strongest("length", rules)


def options_only(exam: Exam, scores: Mapping[str, Scores], rule: str) -> Shortcut:
    """The test is valid only for scores that were made without this exam's key."""
    return _strongest("options-only", {rule: _picks(exam, lambda q: scores[q.id].tolist())})


def _picks(exam: Exam, score: Callable[[Question], Sequence[float]]) -> Picks:
    picks: Picks = Counter()
    for question in exam.questions:
        scores, right = score(question), exam.right(question)
        best = max(scores)
        top = [option for option, s in zip(question.options, scores, strict=True) if s == best]
        picks[len(scores), len(right), len(top), sum(option in right for option in top)] += 1
    return picks


def _strongest(
    check: Literal["position", "length", "options-only"], rules: Mapping[str, Picks]
) -> Shortcut:
    """The rule with the least p, with Bonferroni's correction for having picked it."""
    shortcuts = []
    for rule, picks in rules.items():
        total = picks.total()
        accuracy = sum(n * hits / picked for (_, _, picked, hits), n in picks.items()) / total
        chance = sum(n * right / size for (size, right, _, _), n in picks.items()) / total
        p = min(1.0, len(rules) * _p_value(picks))
        found = p < LEVEL and accuracy - chance >= LEAST_GAIN
        figures = {"accuracy": accuracy, "chance": chance, "p": p}
        shortcuts.append(Shortcut(check=check, rule=rule, questions=total, found=found, **figures))
    return min(shortcuts, key=lambda s: (not s.found, s.p, -s.accuracy))


def _p_value(picks: Picks) -> float:
    """The chance that the picks hold a right option this often, were the key drawn at random.

    The count is Poisson-binomial. Its distribution is the inverse Fourier transform of its
    characteristic function, which is exact to about 1e-12 and takes no n × n table.
    """
    outcomes = picks.total() + 1
    turn = np.exp(-2j * np.pi * np.fft.rfftfreq(outcomes))
    characteristic = np.ones_like(turn)
    for (size, right, picked, _), count in picks.items():
        miss = comb(size - right, picked) / comb(size, picked)
        characteristic *= (miss + (1 - miss) * turn) ** count
    observed = sum(count for (*_, hits), count in picks.items() if hits)
    return max(float(np.fft.irfft(characteristic, outcomes)[observed:].sum()), 1e-12)
