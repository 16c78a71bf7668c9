"""Compiled measures of how well a corpus links each option to its stem.

A stem or an option is a `Query`. A ranking is a pair `(passages, scores)`, best first, in which
a score of 0 marks an empty place.

They stay in one file, since Numba's cache does not notice a change to a callee in another.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from qa_bench.progress import log
from qa_bench.retrieval.postings import Sentences

_Function = TypeVar("_Function", bound=Callable[..., Any])
Integers = NDArray[np.int64]
Floats = NDArray[np.floating[Any]]
Terms = NDArray[np.int32]
Ranking = tuple[Integers, Floats]

MOST_TERMS = 64
"""In a query: one bit of a word stands for each of the stem's terms."""
SHOWN = 3
_DEPTH, _READ = 20, 40

_RANKINGS = ("passage sum", "passage both", "passage alone", "sentence sum", "sentence both")
MEASURES = (
    *(f"{name} top {k}" for name in (*_RANKINGS, "proximity") for k in (1, 3, _DEPTH)),
    *(f"phrase {name}" for name in ("of stem", "of option", "across")),
    *(f"feedback {n} {m}" for n in ("broad", "narrow") for m in ("mean", "max", "min", "mass")),
    *(f"feedback reverse {name}" for name in ("broad", "narrow")),
    *(f"association {n}" for n in ("mean", "signed", "by option", "by stem", "max", "vote")),
    *(f"context {name}" for name in ("shared", "of stem", "of option", "of both")),
)
_PHRASE, _FEEDBACK, _REVERSE, _ASSOCIATION, _CONTEXT, _COUNT = 18, 21, 29, 31, 37, len(MEASURES)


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


class Corpus(NamedTuple):
    starts: Integers
    passages: NDArray[np.uint32]
    shape_of: NDArray[Any]
    saturation: Floats
    sentences: Sentences
    weights: Floats
    size: int


class Query(NamedTuple):
    terms: Terms
    """Each just once."""
    weights: Floats
    phrase: Terms
    """The whole text, in its order."""


class Queries(NamedTuple):
    """Many queries, end to end. A question is query `stems[q]` and those up to `stems[q + 1]`."""

    terms: Terms
    weights: Floats
    ends: Integers
    phrases: Terms
    phrase_ends: Integers
    stems: Integers


class _Tally(NamedTuple):
    """One query's BM25 score for every passage, and which passages have one."""

    scores: Floats
    matched: NDArray[np.uint32]


@compiled
def clustering(starts: Integers, passages: NDArray[np.uint32], size: int) -> Floats:
    """How much more often than by chance a term comes again within the next three passages."""
    excess = np.empty(len(starts) - 1)
    for term in range(len(excess)):
        count, close = starts[term + 1] - starts[term], 0
        for at in range(starts[term] + 1, starts[term + 1]):
            close += passages[at] <= passages[at - 1] + 3
        excess[term] = (close + 0.5) / (count + 2) - (1 - (1 - count / size) ** 3)
    return excess


@compiled
def measure(corpus: Corpus, queries: Queries) -> tuple[Floats, Integers, Floats]:
    """`(options, MEASURES)`; and the passages that best link each option, with their scores."""
    stems, size, vocabulary = queries.stems, corpus.size, len(corpus.weights)
    rows = stems[-1] - stems[0] - (len(stems) - 1)
    out = np.zeros((rows, _COUNT))
    shown, shown_scores = np.zeros((rows, SHOWN), np.int64), np.zeros((rows, SHOWN))
    by_stem = _Tally(np.zeros(size, np.float32), np.zeros(size + 1, np.uint32))
    by_option = _Tally(np.zeros(size, np.float32), np.zeros(size + 1, np.uint32))
    holds, slots = np.zeros(size, np.uint64), np.zeros(vocabulary, np.int64)
    topic, context = np.zeros(vocabulary), np.zeros(vocabulary)
    row = 0
    for question in range(len(stems) - 1):
        stem, options = _query(queries, stems[question]), stems[question + 1] - stems[question] - 1
        matched = _tally(corpus, stem, by_stem)
        for place, term in enumerate(stem.terms):
            for at in range(corpus.starts[term], corpus.starts[term + 1]):
                holds[corpus.passages[at]] |= np.uint64(1) << np.uint64(place)
        best = _best(by_stem.scores, matched)
        scale = 1 / max(best[1][0], 1e-9)
        broad = narrow = 1e-9
        for passage in matched:
            share = by_stem.scores[passage] * scale
            broad, narrow = broad + share**4, narrow + share**10
        topic_terms = _centroid(corpus, best, _DEPTH, topic)
        links = np.zeros((options, len(stem.terms)))
        rivals = queries.terms[
            queries.ends[stems[question] + 1] : queries.ends[stems[question + 1]]
        ]
        for number in range(options):
            option, values = _query(queries, stems[question] + 1 + number), out[row + number]
            if not len(option.terms):
                continue
            _feedback(corpus, option, by_stem.scores, (scale, broad, narrow), values)
            _association(corpus, stem, option, holds, links[number], values)
            own = _tally(corpus, option, by_option)
            scores = by_stem.scores, by_option.scores
            both = _passages(scores, own, scale, _total(option), values)
            _read(corpus, (stem, option), rivals, both, scores, scale, slots, values)
            _contexts(corpus, (stem, option), _best(scores[1], own), both, topic, context, values)
            for place in range(SHOWN):
                shown[row + number, place] = both[0][place]
                shown_scores[row + number, place] = both[1][place]
            _clear(by_option.scores, own)
        for place in range(len(stem.terms)):
            votes = 0.0
            for number in range(options):
                votes += np.exp(2 * links[number, place])
            for number in range(options):
                vote = np.exp(2 * links[number, place]) / votes
                out[row + number, _ASSOCIATION + 5] += vote * stem.weights[place] / _total(stem)
        for passage in matched:
            by_stem.scores[passage], holds[passage] = 0, 0
        _clear(topic, topic_terms)
        row += options
    return out, shown, shown_scores


@inner
def _feedback(
    corpus: Corpus, option: Query, by_stem: Floats, sums: tuple[float, float, float], values: Floats
) -> None:
    """How much likelier the option's terms are in the stem's passages than in the whole corpus."""
    scale, all_broad, all_narrow = sums
    values[_FEEDBACK + 2] = values[_FEEDBACK + 6] = np.inf
    for place, term in enumerate(option.terms):
        broad = narrow = 0.0
        for at in range(corpus.starts[term], corpus.starts[term + 1]):
            share = by_stem[corpus.passages[at]] * scale
            broad, narrow = broad + share**4, narrow + share**10
        usual = (corpus.starts[term + 1] - corpus.starts[term]) / corpus.size
        part = option.weights[place] / _total(option)
        for first, mass, floor in (
            (_FEEDBACK, broad / all_broad, 1e-3),
            (_FEEDBACK + 4, narrow / all_narrow, 3e-3),
        ):
            lift = np.log((mass + floor) / (usual + floor))
            values[first] += part * lift
            values[first + 1] = max(values[first + 1], lift)
            values[first + 2] = min(values[first + 2], lift)
            values[first + 3] += part * np.sqrt(mass)


@inner
def _association(
    corpus: Corpus, stem: Query, option: Query, holds: NDArray[Any], links: Floats, values: Floats
) -> None:
    """Pointwise mutual information of term pairs. `links` gets each stem term's strongest."""
    starts, stem_total = corpus.starts, _total(stem)
    for place, term in enumerate(option.terms):
        together = np.zeros(MOST_TERMS)
        for at in range(starts[term], starts[term + 1]):
            bits = holds[corpus.passages[at]]
            while bits:
                together[trailing_zeros(bits)] += 1
                bits &= bits - np.uint64(1)
        part, strongest = option.weights[place] / _total(option), 0.0
        usual = (starts[term + 1] - starts[term]) / corpus.size
        for i, other in enumerate(stem.terms):
            pmi = np.log((together[i] + 1) / (usual * (starts[other + 1] - starts[other]) + 1))
            values[_ASSOCIATION] += part * stem.weights[i] / stem_total * max(pmi, 0.0)
            values[_ASSOCIATION + 1] += part * stem.weights[i] / stem_total * pmi
            strongest, links[i] = max(strongest, pmi), max(links[i], pmi)
        values[_ASSOCIATION + 2] += part * strongest
        values[_ASSOCIATION + 4] = max(values[_ASSOCIATION + 4], strongest)
    values[_ASSOCIATION + 3] = _dot(stem.weights, links) / stem_total


@inner
def _passages(
    scores: tuple[Floats, Floats], own: NDArray[Any], scale: float, total: float, values: Floats
) -> Ranking:
    """Rank the passages that match both sides, by the sum and by the geometric mean of BM25."""
    sums, both = _ranking(_DEPTH), _ranking(_READ)
    broad = narrow = sum_bar = both_bar = 0.0
    all_broad = all_narrow = 1e-9
    for passage in own:
        stem, option = float(scores[0][passage]), float(scores[1][passage])
        share = (option / total) ** 2
        broad, all_broad = broad + share * stem, all_broad + share
        narrow, all_narrow = narrow + share**3 * stem, all_narrow + share**3
        if stem * option > both_bar:
            both_bar = _offer(both, passage, stem * option)
        if stem + option > sum_bar and stem > 0:
            sum_bar = _offer(sums, passage, stem + option)
    for place in range(_READ):
        both[1][place] = np.sqrt(both[1][place])
    _top_means(sums, values, 0)
    _top_means(both, values, 3)
    values[_REVERSE], values[_REVERSE + 1] = scale * broad / all_broad, scale * narrow / all_narrow
    return both


@inner
def _read(
    corpus: Corpus,
    sides: tuple[Query, Query],
    rivals: Terms,
    both: Ranking,
    scores: tuple[Floats, Floats],
    scale: float,
    slots: Integers,
    values: Floats,
) -> None:
    """Go through the best passages word by word: for sentences, proximity, phrases and rivals."""
    (stem, option), (tokens, ends, firsts) = sides, corpus.sentences
    stems, owns, total = len(stem.terms), len(stem.terms) + len(option.terms), _total(option)
    # A slot is 1 + a place among the stem's terms, then the option's, then the other options'.
    for place, term in enumerate(rivals):
        slots[term] = owns + place + 1
    for place, term in enumerate(option.terms):
        slots[term] = stems + place + 1
    for place, term in enumerate(stem.terms):
        slots[term] = place + 1
    alone = _ranking(_DEPTH)
    sums = _ranking(_DEPTH)
    means = _ranking(_DEPTH)
    close = _ranking(_DEPTH)
    seen_in = np.full(owns + len(rivals), -1)
    for rank in range(_READ):
        if not both[1][rank]:
            break
        passage = both[0][rank]
        near, last = np.zeros(stems), np.full(stems, -1000)
        own_at, own_weight, rival = -1000, 0.0, 0.0
        stem_fit, option_fit = (scores[0][passage] * scale) ** 2, scores[1][passage] / total
        for sentence in range(firsts[passage], firsts[passage + 1]):
            by_stem = by_option = 0.0
            for at in range(ends[sentence], ends[sentence + 1]):
                term = tokens[at]
                if term < 0 or not slots[term]:
                    continue
                slot, position = slots[term] - 1, at + 5 * sentence
                if slot < stems:
                    by_stem += stem.weights[slot] * (seen_in[slot] != sentence)
                    last[slot] = position
                    near[slot] = max(near[slot], own_weight / (1 + (position - own_at) / 6))
                elif slot < owns:
                    by_option += option.weights[slot - stems] * (seen_in[slot] != sentence)
                    own_at, own_weight = position, np.sqrt(option.weights[slot - stems] / total)
                    for i in range(stems):
                        near[i] = max(near[i], own_weight / (1 + (position - last[i]) / 6))
                elif not firsts[passage] <= seen_in[slot] <= sentence:
                    rival += corpus.weights[term]
                seen_in[slot] = sentence
                before = tokens[at - 1] if at > ends[sentence] else -1
                if before >= 0 and slots[before]:
                    weight, other = corpus.weights[before] + corpus.weights[term], slots[before] - 1
                    if _follows(stem.phrase, before, term):
                        values[_PHRASE] = max(values[_PHRASE], weight * option_fit)
                    if _follows(option.phrase, before, term):
                        values[_PHRASE + 1] = max(values[_PHRASE + 1], weight * stem_fit)
                    if min(slot, other) < stems <= max(slot, other) < owns:
                        values[_PHRASE + 2] = max(values[_PHRASE + 2], weight * stem_fit)
            if by_stem and by_option:
                damping = 1.54 + 0.36 * (ends[sentence + 1] - ends[sentence]) / 14
                _offer(sums, passage, (by_stem + by_option) / damping)
                _offer(means, passage, np.sqrt(by_stem * by_option) / damping)
        _offer(close, passage, _dot(stem.weights, near))
        own = scores[1][passage]
        _offer(alone, passage, both[1][rank] * np.sqrt(own / (own + rival / 2)))
    for place, ranking in enumerate((alone, sums, means, close)):
        _top_means(ranking, values, 6 + 3 * place)
    _clear(slots, rivals)
    _clear(slots, stem.terms)


@inner
def _contexts(
    corpus: Corpus,
    sides: tuple[Query, Query],
    own: Ranking,
    both: Ranking,
    topic: Floats,
    context: Floats,
    values: Floats,
) -> None:
    """Compare the words of the stem's best passages (`topic`) with those of the option's."""
    stem, option = sides
    values[_CONTEXT + 1] = _share(option, topic)
    terms = _centroid(corpus, own, _DEPTH, context)
    values[_CONTEXT + 2] = _share(stem, context)
    for term in terms:
        values[_CONTEXT] += topic[term] * context[term]
    _clear(context, terms)
    terms = _centroid(corpus, both, _DEPTH // 2, context)
    values[_CONTEXT + 3] = _share(stem, context)
    _clear(context, terms)


@inner
def _centroid(corpus: Corpus, ranking: Ranking, depth: int, vector: Floats) -> Terms:
    """Fill `vector` with the unit tf-idf centroid of the best passages, and return its terms."""
    (tokens, ends, firsts), (passages, scores) = corpus.sentences, ranking
    room = 0
    for rank in range(depth):
        room += ends[firsts[passages[rank] + 1]] - ends[firsts[passages[rank]]]
    terms, count, length = np.empty(room, np.int32), 0, 1e-9
    for rank in range(depth):
        if not scores[rank]:
            break
        start, end = ends[firsts[passages[rank]]], ends[firsts[passages[rank] + 1]]
        weight = (scores[rank] / scores[0]) ** 2 / np.sqrt(end - start + 10.0)
        for term in tokens[start:end]:
            if term >= 0:
                terms[count] = term
                count += vector[term] == 0
                vector[term] += weight
    for term in terms[:count]:
        vector[term] = np.sqrt(vector[term]) * corpus.weights[term]
        length += vector[term] ** 2
    for term in terms[:count]:
        vector[term] /= np.sqrt(length)
    return terms[:count]


@inner
def _query(queries: Queries, number: int) -> Query:
    start, end = queries.ends[number], queries.ends[number + 1]
    phrase = queries.phrases[queries.phrase_ends[number] : queries.phrase_ends[number + 1]]
    return Query(queries.terms[start:end], queries.weights[start:end], phrase)


@inner
def _tally(corpus: Corpus, query: Query, tally: _Tally) -> NDArray[np.uint32]:
    (scores, matched), count = tally, 0
    for place, term in enumerate(query.terms):
        for at in range(corpus.starts[term], corpus.starts[term + 1]):
            passage, saturation = corpus.passages[at], corpus.saturation[corpus.shape_of[at]]
            matched[count] = passage
            count += (scores[passage] == 0) & (saturation > 0)
            scores[passage] += query.weights[place] * saturation
    return matched[:count]


@inner
def _best(scores: Floats, matched: NDArray[np.uint32]) -> Ranking:
    ranking, bar = _ranking(_DEPTH), 0.0
    for passage in matched:
        if scores[passage] > bar:
            bar = _offer(ranking, passage, scores[passage])
    return ranking


@inner
def _ranking(depth: int) -> Ranking:
    return np.zeros(depth, np.int64), np.zeros(depth)


@inner
def _offer(ranking: Ranking, passage: int, score: float) -> float:
    """Rank a passage if it is good enough, and return the score to beat."""
    passages, scores = ranking
    place = len(scores) - 1
    if score > scores[place]:
        while place and scores[place - 1] < score:
            passages[place], scores[place] = passages[place - 1], scores[place - 1]
            place -= 1
        passages[place], scores[place] = passage, score
    return float(scores[-1])


@inner
def _top_means(ranking: Ranking, values: Floats, first: int) -> None:
    scores = ranking[1]
    values[first], values[first + 1] = scores[0], scores[:3].sum() / 3
    values[first + 2] = scores[:_DEPTH].sum() / _DEPTH


@inner
def _follows(phrase: Terms, first: int, second: int) -> bool:
    for at in range(1, len(phrase)):  # noqa: SIM110 (Numba has no generator expressions)
        if phrase[at] == second and phrase[at - 1] == first:
            return True
    return False


@inner
def _share(query: Query, vector: Floats) -> float:
    total = 0.0
    for place, term in enumerate(query.terms):
        total += query.weights[place] * vector[term]
    return total / _total(query)


@inner
def _total(query: Query) -> float:
    return float(query.weights.sum()) + 1e-9


@inner
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for place in range(len(a)):
        total += a[place] * b[place]
    return total


@inner
def _clear(array: NDArray[Any], places: NDArray[Any]) -> None:
    for place in places:
        array[place] = 0
