"""Judging a run by its gold evidence: its rankings, qrels, and how much gold text it retrieved.

Gold is no part of a run's identity unless a part is given it, so a stored run can be judged again.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

from qa_bench.corpus.splitting import count_words, split_words
from qa_bench.exam import Gold
from qa_bench.files.cache import Cache
from qa_bench.files.hashing import digest, gold_hash
from qa_bench.passage import Passage, holding_span, holding_text, locate, overlaps, words
from qa_bench.progress import log
from qa_bench.retrieval.foreign import document_of
from qa_bench.run import (
    GoldCounts,
    Ranking,
    Run,
    Stretch,
    passages_read,
    shown_passages,
)
from qa_bench.runs.gold_places import (
    ALL,
    SHOWN,
    SOME,
    Place,
    fills_span,
    find_gold,
    located,
    namer,
    pieces_of,
    relevant_passages,
)

if TYPE_CHECKING:
    from qa_bench.retrieval.index import Index


def with_gold(run: Run, index: "Index | None", cache: Cache) -> Run:
    """The run with the rankings and qrels that its exam's gold gives. No index may be known."""
    own = _own_passages(run, index)
    documents, called = _documents(run, own)
    if not run.exam.gold or (index is None and not documents and _cannot_match(run, own)):
        manifest = run.manifest.model_copy(update={"gold": None})
        return replace(run, manifest=manifest, rankings=run.hits, qrels={}, gold={}, lacking={})
    known = find_gold(run.exam, index, cache).by_question if index else {}
    by_document = any(located(piece).is_document for piece in pieces_of(run.exam))
    rankings, qrels, gold, stretches = {}, {}, {}, {}
    look_up = lru_cache(None)(lambda id_: (index.find([id_]) if index else {}).get(id_))
    for id_ in (question.id for question in run.exam.questions):
        places = known.get(id_, [])
        if id_ in own:
            pieces = [place.piece for place in places] or map(located, run.exam.gold.get(id_, ()))
            places = [_among(called(piece), own[id_], documents) for piece in pieces]
        held = relevant_passages(known.get(id_, places))
        if id_ in run.hits or run.task == "retrieval":
            hits = run.hits.get(id_, [])
        else:
            hits = passages_read(run.evidence.get(id_, {}), held)
        quoted = [p for p in places if p.piece.grade > 0 and not p.piece.is_document]
        if quoted:
            shown = {p.id: p for p in shown_passages(run.evidence.get(id_, {}))}
            ranked = run.hits.get(id_) or passages_read(run.evidence.get(id_, {}), ())
            read = [shown.get(each) or look_up(each) or Passage(each, "") for each, _ in ranked]
            stretches[id_] = _stretches(quoted, read, documents, indexed=id_ not in own)
        judged = _grades(places, hits)
        whole = any(place.piece.is_document for place in places) if places else by_document
        if hits or run.task == "retrieval" or "passages" in run.evidence.get(id_, {}):
            rankings[id_] = _by_document(hits, judged, documents) if whole else hits
        if judged:
            qrels[id_] = judged
        if held:
            gold[id_] = held
    lacking = {
        id_: lacks
        for id_, places in known.items()
        if (lacks := tuple(p.piece for p in places if p.piece.grade > 0 and not p.is_held))
    }
    total = sum(piece.grade > 0 for own in run.exam.gold.values() for piece in set(own))
    counts = GoldCounts(
        hash=gold_hash(run.exam.gold),
        questions=len(run.exam.gold),
        pieces=total,
        held=total - sum(map(len, lacking.values())),
    )
    run = replace(run, manifest=run.manifest.model_copy(update={"gold": counts}), gold=gold)
    return replace(run, rankings=rankings, qrels=qrels, lacking=lacking, stretches=stretches)


def _stretches(
    places: Sequence[Place], read: Sequence[Passage], documents: Mapping[str, str], *, indexed: bool
) -> list[Stretch]:
    """Each part of the gold text counts once, where it first appears.

    In an index, what the corpus lacks counts nowhere, and a document's text only in that document.
    """
    pieces = [place.piece for place in places]
    letters = ["".join(words(piece.text)) for piece in pieces]
    sizes = [g.span[1] - g.span[0] if g.span else len(g.text) for g in pieces]
    unseen = [
        np.ones(g.span[1] - g.span[0] if g.span else len(own), bool)
        for g, own in zip(pieces, letters, strict=True)
    ]
    found: list[Stretch] = []
    before = 0
    for passage in read:
        count = count_words(passage.text)
        for place, wanted, left, size in zip(places, letters, unseen, sizes, strict=True):
            if indexed and not (place.is_held and place.piece.doc in ("", passage.doc)):
                continue
            for start, end, first, last in _places_in(place.piece, wanted, passage, documents):
                if new := int(left[start:end].sum()):
                    left[start:end] = False
                    found.append(
                        (before + first, before + last, new / len(left) * size / sum(sizes))
                    )
        before += count
    return found


def _places_in(
    piece: Gold, wanted: str, passage: Passage, documents: Mapping[str, str]
) -> Iterator[tuple[int, int, int, int]]:
    """Which part of the piece a passage holds, and between which of its words."""
    text = passage.text
    if piece.span and documents.get(passage.id, passage.doc) == piece.doc:
        opens, closes = passage.span or (0, len(text))
        start, end = max(opens, piece.span[0]), min(closes, piece.span[1])
        if start < end:
            # Markup and spacing make a span somewhat longer than its text.
            cuts = (round((at - opens) * len(text) / (closes - opens)) for at in (start, end))
            first, last = (count_words(text[:cut]) for cut in cuts)
            yield start - piece.span[0], end - piece.span[0], first, last
    elif wanted and not (piece.span and passage.span):
        scale = (piece.span[1] - piece.span[0]) / len(wanted) if piece.span else 1
        for start, end, at in overlaps(wanted, "".join(words(text))):
            if not holding_text(piece.text, [passage]).passages:  # "ice" is not in "justice"
                return
            ends = list(accumulate(len("".join(words(word))) for word in split_words(text)))
            first, last = bisect_right(ends, at), bisect_left(ends, at + end - start) + 1
            yield round(start * scale), round(end * scale), first, last


def _own_passages(run: Run, index: "Index | None") -> dict[str, list[Passage]]:
    """What was returned for each question whose passages come from no index that we know."""
    if index and not run.manifest.unseen:
        return {}
    returned = {}
    for id_ in run.exam.gold:
        shown = {p.id: p for p in shown_passages(run.evidence.get(id_, {}))}
        ranked = {each: Passage(each, "") for each, _ in run.hits.get(id_, ())}
        returned[id_] = list((shown if index else ranked | shown).values())
    if index is None:
        return returned
    held = index.find(passage.id for own in returned.values() for passage in own)
    return {id_: own for id_, own in returned.items() if any(p.id not in held for p in own)}


def _cannot_match(run: Run, own: Mapping[str, list[Passage]]) -> bool:
    """Quotations cannot be found among bare ids, nor documents among bare texts."""
    passages, pieces = [p for each in own.values() for p in each], list(pieces_of(run.exam))
    by_text = any(p.text for p in passages) and any(piece.text for piece in pieces)
    named = any(p.source or p.id != digest(p.text)[:12] for p in passages)
    if not passages or by_text:
        return False
    if named and (wanted := next((piece.doc for piece in pieces if piece.doc), None)):
        message = 'Warning: no passage is from a gold document. Ids are like "%s", and gold "%s".'
        log.warning(message, passages[0].id, wanted)
        return False
    kinds = ("ids", "quotations") if named else ("texts", "documents")
    log.warning(
        "Warning: the passages are bare %s and the gold is %s, so they are not judged. Have the "
        "system return both, or name its corpus with --index.",
        *kinds,
    )
    return True


def _documents(
    run: Run, own: Mapping[str, list[Passage]]
) -> tuple[dict[str, str], Callable[[Gold], Gold]]:
    """Each such passage's document, by its id or else by its source; and gold named likewise."""
    pieces = [located(piece) for piece in pieces_of(run.exam) if piece.doc] if own else []
    passages = {passage for each in own.values() for passage in each}
    by_id = {passage.id: document_of(passage) for passage in passages}
    for documents in (by_id, by_id | {p.id: p.source for p in passages if p.source}):
        names = set(documents.values())
        called = namer(names, {piece.doc for piece in pieces})
        if any(called(piece).doc in names for piece in pieces):
            return documents, called
    return {}, lambda piece: piece


def _among(piece: Gold, passages: list[Passage], documents: Mapping[str, str]) -> Place:
    """What is not among these is a miss. We cannot tell whether their corpus lacks it."""
    same = [passage for passage in passages if documents.get(passage.id) == piece.doc]
    if piece.is_document:
        return Place(piece, [[passage] for passage in same[:SHOWN]] or [[]])
    piece = piece if fills_span(piece) else replace(piece, doc="", span=None)
    spanned = [p for p in same if p.span or p.id == piece.doc]
    if piece.span and (spanned or not piece.text):
        found = holding_span(piece.span, spanned)
    else:
        found = holding_text(piece.text, passages)
    if found.whole or found.share < SOME:
        return Place(piece, [found.passages if found.whole else []])
    return Place(piece, [[passage] for passage in found.passages] + [[]] * (found.share < ALL))


def _grades(places: Sequence[Place], hits: Ranking) -> dict[str, int]:
    """Of passages that are as good as each other, the one that the run ranked best is judged."""
    grades: dict[str, int] = {}
    for piece, parts in places:
        for part in [[]] if piece.is_document else parts:
            ids = [passage.id for passage in part] or [piece.id]
            best = next((id_ for id_, _ in hits if id_ in ids), ids[0]) if ids[1:] else ids[0]
            grades[best] = max(grades.get(best, piece.grade), piece.grade)
    return grades


def _by_document(hits: Ranking, judged: Mapping[str, int], documents: Mapping[str, str]) -> Ranking:
    """A document ranks by its best passage. A passage that is judged by itself stays itself."""
    best: dict[str, float] = {}
    for id_, score in hits:
        best.setdefault(id_ if id_ in judged else documents.get(id_) or locate(id_)[0], score)
    return list(best.items())
