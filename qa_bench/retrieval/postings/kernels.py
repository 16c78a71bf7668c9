"""The compiled loops of the shared engine. They release the GIL, and Numba caches them on disk.

Scores here are integers, so a sum does not depend on its order and equal options tie exactly.
Indices are unsigned in the inner loops, which spares Numba's test for a negative one.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numpy.typing import NDArray

from qa_bench.progress import log

Integers = NDArray[np.int64]
_Function = TypeVar("_Function", bound=Callable[..., Any])

_WINDOW = 8192
"""Passages scored at a time: their scores stay in the processor's cache, whatever the corpus."""
_BLOCK = 64
_ONE = np.uint64(1)


def compiled(function: _Function) -> _Function:
    return cast("_Function", numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inner(function: _Function) -> _Function:
    """For one that only compiled code calls. Its doors for Python would take longest to compile."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    return cast("_Function", numba.njit(**options)(function))


class _SaysSo(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].__module__.startswith("qa_bench."):
            self.said = True
            log.info("Compiling the search loops. That takes some seconds, once after installing.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _SaysSo())


class Lists(NamedTuple):
    """Posting `p` of term `t` scores `weights[t] * saturation[shape_of[p]]`."""

    starts: Integers
    passages: NDArray[np.uint32]
    shape_of: NDArray[Any]
    weights: Integers
    saturation: Integers
    most_saturation: int
    size: int


@compiled
def find_terms(
    tokens: NDArray[np.uint8], ends: Integers, terms: NDArray[np.uint8], term_ends: Integers
) -> NDArray[np.int32]:
    """Each token's place among the sorted terms, or -1."""
    found = np.full(len(ends) - 1, -1, np.int32)
    for token in range(len(found)):
        start, length = ends[token], ends[token + 1] - ends[token]
        low, high = 0, len(term_ends) - 1 if length else 0
        while low < high:
            middle = (low + high) // 2
            other, other_length = term_ends[middle], term_ends[middle + 1] - term_ends[middle]
            order = length - other_length
            for i in range(min(length, other_length)):
                if tokens[start + i] != terms[other + i]:
                    order = np.int64(tokens[start + i]) - np.int64(terms[other + i])
                    break
            if order == 0:
                found[token] = middle
                break
            low, high = (middle + 1, high) if order > 0 else (low, middle)
    return found


@compiled
def best_passages(
    lists: Lists, terms: NDArray[np.int32], ends: Integers, stems: Integers, k: int
) -> tuple[Integers, Integers]:
    """The k best passages for each stem + option, and their scores: `(options, k)`, best first.

    Text `i` is `terms[ends[i] : ends[i + 1]]`. Each question is the text `stems[q]`, then its
    options up to `stems[q + 1]`. A score of 0 marks a place that no passage took.
    """
    rows = stems[-1] - stems[0] - (len(stems) - 1)
    found, scores = np.zeros((rows, k), np.int64), np.zeros((rows, k), np.int64)
    window = np.zeros(_WINDOW, np.int64)
    peaks = np.zeros((2, _WINDOW // _BLOCK), np.int64)
    undo = np.zeros((2, _WINDOW), np.int64)
    row = 0
    for question in range(len(stems) - 1):
        texts = ends[stems[question] : stems[question + 1] + 1]
        cursors, firsts = _open_cursors(lists, terms, texts)
        options = len(texts) - 2
        for base in range(0, lists.size, _WINDOW):
            for term in range(firsts[1]):
                _add_stem_term(lists, cursors, term, window, base)
            peak = _find_peaks(window, peaks[0])
            for option in range(options):
                own = cursors[firsts[option + 1] : firsts[option + 2]]
                best = found[row + option], scores[row + option]
                _rank_option(lists, own, window, base, peak, peaks, undo, best)
            if peak:
                window[:] = 0
        row += options
    return found, scores


# The columns of a cursor. _REST is the most that its term and the text's later ones can add.
_AT, _END, _WEIGHT, _REST = 0, 1, 2, 3


@inner
def _open_cursors(
    lists: Lists, terms: NDArray[np.int32], ends: Integers
) -> tuple[Integers, Integers]:
    """A cursor for each distinct term of each text, heaviest first, and each text's first one."""
    cursors = np.empty((ends[-1] - ends[0], 4), np.int64)
    firsts = np.zeros(len(ends), np.int64)
    count = 0
    for text in range(len(ends) - 1):
        first = count
        for term in terms[ends[text] : ends[text + 1]]:
            if term < 0:
                continue
            place = first
            while place < count and cursors[place, _AT] != lists.starts[term]:
                place += 1
            if place == count:
                cursors[place, _AT], cursors[place, _END] = (
                    lists.starts[term],
                    lists.starts[term + 1],
                )
                cursors[place, _WEIGHT] = 0
                count += 1
            cursors[place, _WEIGHT] += lists.weights[term]
            while place > first and cursors[place, _WEIGHT] > cursors[place - 1, _WEIGHT]:
                for c in range(_REST):
                    cursors[place, c], cursors[place - 1, c] = (
                        cursors[place - 1, c],
                        cursors[place, c],
                    )
                place -= 1
        rest = 0
        for place in range(count - 1, first - 1, -1):
            rest += cursors[place, _WEIGHT] * lists.most_saturation
            cursors[place, _REST] = rest
        firsts[text + 1] = count
    return cursors, firsts


@inner
def _add_stem_term(lists: Lists, cursors: Integers, term: int, window: Integers, base: int) -> None:
    passages, shape_of, saturation = lists.passages, lists.shape_of, lists.saturation
    at, end = np.uint64(cursors[term, _AT]), np.uint64(cursors[term, _END])
    weight = cursors[term, _WEIGHT]
    while at < end:
        place = np.uint64(passages[at] - base)
        if place >= np.uint64(_WINDOW):
            break
        window[place] += weight * saturation[shape_of[at]]
        at += _ONE
    cursors[term, _AT] = at


@inner
def _find_peaks(window: Integers, peaks: Integers) -> int:
    """Fill in each block's best score, and return the best of all."""
    highest = 0
    for block in range(_WINDOW // _BLOCK):
        peak = 0
        for i in range(_BLOCK):
            peak = max(peak, window[np.uint64(block * _BLOCK + i)])
        peaks[block] = peak
        highest = max(highest, peak)
    return highest


@inner
def _rank_option(
    lists: Lists,
    cursors: Integers,
    window: Integers,
    base: int,
    peak: int,
    peaks: Integers,
    undo: Integers,
    best: tuple[Integers, Integers],
) -> None:
    """Add an option to the stem's scores where that could matter, keep the best, and undo it."""
    passages, shape_of, saturation = lists.passages, lists.shape_of, lists.saturation
    found, scores = best
    bar, changed = scores[-1], 0
    if peak + (cursors[0, _REST] if len(cursors) else 0) <= bar:
        return
    for block in range(_WINDOW // _BLOCK):
        peaks[1, block] = peaks[0, block]
    for term in range(len(cursors)):
        if peak + cursors[term, _REST] <= bar:
            break
        needed = bar - (cursors[term + 1, _REST] if term + 1 < len(cursors) else 0)
        at = np.uint64(_seek(passages, cursors[term, _AT], cursors[term, _END], base))
        end, weight = np.uint64(cursors[term, _END]), cursors[term, _WEIGHT]
        while at < end:
            place = np.uint64(passages[at] - base)
            if place >= np.uint64(_WINDOW):
                break
            score = window[place] + weight * saturation[shape_of[at]]
            if score > needed:
                if not undo[1, place]:
                    undo[0, changed], undo[1, place] = place, window[place] + 1
                    changed += 1
                window[place] = score
                own = place // np.uint64(_BLOCK)
                peaks[1, own], peak = max(peaks[1, own], score), max(peak, score)
            at += _ONE
        cursors[term, _AT] = at
    for block in range(_WINDOW // _BLOCK if peak > bar else 0):
        if peaks[1, block] > bar:
            for i in range(block * _BLOCK, (block + 1) * _BLOCK):
                if window[np.uint64(i)] > bar:
                    bar = _insert(found, scores, base + i, window[i])
    for i in range(changed):
        place = np.uint64(undo[0, i])
        window[place], undo[1, place] = undo[1, place] - 1, 0


@inner
def _seek(passages: NDArray[np.uint32], low: int, high: int, passage: int) -> int:
    """The first posting at or past this passage."""
    if low < high and passages[low] >= passage:
        return low
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if passages[middle] < passage else (low, middle)
    return low


@inner
def _insert(found: Integers, scores: Integers, passage: int, score: int) -> int:
    """Put a passage among the best, after its equals, and return the score to beat."""
    place = len(scores) - 1
    while place and scores[place - 1] < score:
        found[place], scores[place] = found[place - 1], scores[place - 1]
        place -= 1
    found[place], scores[place] = passage, score
    return int(scores[-1])


@compiled
def as_anserini(scores: Integers, unit: float) -> NDArray[np.float32]:
    """Rounded to 1e-4, with 1e-6 more taken off each successive tie, as Anserini reports them."""
    rounded = np.empty(scores.shape, np.float32)
    for row in range(len(scores)):
        ties = 0
        for i in range(scores.shape[1]):
            rounded[row, i] = np.floor(scores[row, i] * unit * 1e4 + 0.5) / 1e4
            ties = ties + 1 if i and rounded[row, i - 1] - rounded[row, i] <= 1e-4 else 0
            rounded[row, i] -= 1e-6 * ties
    return rounded
