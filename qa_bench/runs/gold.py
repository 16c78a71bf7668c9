"""Judging a run: where its exam's gold evidence lies, among an index's passages or those returned.

Gold is no part of a run's identity unless a part is given it, so a stored run can be judged again.
"""

import json
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from qa_bench import passage as passage_module
from qa_bench.corpus.splitting import count_words, split_words
from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Gold, Question
from qa_bench.files.cache import Cache
from qa_bench.files.hashing import digest, digest_path, gold_hash
from qa_bench.passage import Holders, Passage, holding_span, holding_text, locate, overlaps, words
from qa_bench.progress import log
from qa_bench.retrieval.bm25 import open_engine
from qa_bench.run import (
    GoldCounts,
    GoldPassages,
    Ranking,
    Run,
    Stretch,
    passages_read,
    shown_passages,
)

if TYPE_CHECKING:
    from qa_bench.retrieval.index import Index

_CANDIDATES = 30
"""Text is sought among the passages that BM25 finds for it, so a corpus may be of any size."""
_SHOWN = 3
"""Of a gold document's passages."""
_ALL, _SOME = 0.8, 0.25
"""The share of a piece that counts as all of it, and as more than chance."""
_NUMBERED = re.compile(r"(.*)#\d+", re.DOTALL)
_EXTENSION = re.compile(r"\.[a-z]\w{0,4}$")


class Place(NamedTuple):
    """Where one piece of gold lies."""

    piece: Gold
    """With its document named as the corpus names it."""
    parts: list[list[Passage]]
    """Each part must be found, and any one of its passages finds it. An empty one is a miss."""

    @property
    def is_held(self) -> bool:
        return any(self.parts)


class Places(NamedTuple):
    by_question: dict[str, list[Place]]
    mismatch: str
    """Ids that match nothing are a mistake. Text that matches nothing is the corpus's failure."""


def with_gold(run: Run, index: "Index | None", cache: Cache) -> Run:
    """The run with the rankings and qrels that its exam's gold gives. No index may be known."""
    own = _own_passages(run, index)
    if not run.exam.gold or (index is None and _cannot_match(run, own)):
        manifest = run.manifest.model_copy(update={"gold": None})
        return replace(run, manifest=manifest, rankings=run.hits, qrels={}, gold={}, lacking={})
    known = find_gold(run.exam, index, cache).by_question if index else {}
    documents, called = _documents(run, own)
    by_document = any(_located(piece).is_document for piece in _pieces_of(run.exam))
    rankings, qrels, gold, stretches = {}, {}, {}, {}
    look_up = lru_cache(None)(lambda id_: (index.find([id_]) if index else {}).get(id_))
    for id_ in (question.id for question in run.exam.questions):
        places = known.get(id_, [])
        if id_ in own:
            pieces = [place.piece for place in places] or map(_located, run.exam.gold.get(id_, ()))
            places = [_among(called(piece), own[id_], documents) for piece in pieces]
        held = _relevant_passages(known.get(id_, places))
        if id_ in run.hits or run.task == "retrieval":
            hits = run.hits.get(id_, [])
        else:
            hits = passages_read(run.evidence.get(id_, {}), held)
        if quoted := [g for g, _ in places if g.grade > 0 and not g.is_document]:
            shown = {p.id: p for p in shown_passages(run.evidence.get(id_, {}))}
            ranked = run.hits.get(id_) or passages_read(run.evidence.get(id_, {}), ())
            read = [shown.get(each) or look_up(each) or Passage(each, "") for each, _ in ranked]
            stretches[id_] = _stretches(quoted, read, documents)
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
    pieces: Sequence[Gold], read: Sequence[Passage], documents: Mapping[str, str]
) -> list[Stretch]:
    """Each part of the gold text counts once, where it first appears."""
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
        for piece, wanted, left, size in zip(pieces, letters, unseen, sizes, strict=True):
            for start, end, first, last in _places_in(piece, wanted, passage, documents):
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
            ends = list(accumulate(len("".join(words(word))) for word in split_words(text)))
            first, last = bisect_right(ends, at), bisect_left(ends, at + end - start) + 1
            yield round(start * scale), round(end * scale), first, last


def find_gold(exam: Exam, index: "Index", cache: Cache) -> Places:
    """Where the gold lies in an index. It is kept, so that a second run needs no search."""

    def build(folder: Path) -> None:
        places, mismatch = _find(exam, index, cache)
        held = {p for own in places.values() for _, parts in own for part in parts for p in part}
        numbers = {passage: number for number, passage in enumerate(held)}
        packed = {
            id_: [(g.record(), [[numbers[p] for p in part] for part in parts]) for g, parts in own]
            for id_, own in places.items()
        }
        (folder / "gold.json").write_text(json.dumps([list(numbers), packed, mismatch]), "utf-8")

    asked = [(q.id, q.stem, [g.record() for g in exam.gold.get(q.id, ())]) for q in exam.questions]
    code = [digest_path(Path(file)) for file in (__file__, passage_module.__file__)]
    folder = cache.folder("gold", [index.name, index.identity, index.sources, asked, code], build)
    listed, packed, mismatch = json.loads((folder / "gold.json").read_bytes())
    held = [Passage(*passage) for passage in listed]
    places = {
        id_: [Place(Gold.from_record(g), [[held[n] for n in p] for p in parts]) for g, parts in own]
        for id_, own in packed.items()
    }
    return Places(places, mismatch)


def gold_passages(exam: Exam, index: "Index | None", cache: Cache) -> GoldPassages:
    """For a retriever that is given the gold, the best first. It must have some."""
    if not exam.gold:
        raise QABenchError(
            f"This retriever needs gold evidence, and {exam.title} has none. Put its qrels in the "
            f"exam's folder as {exam.split or '<split>'}.qrels, or name a column of text with "
            "--columns evidence=HEADER."
        )
    assert index is not None, "A part that needs gold passages needs the index too."
    places, mismatch = find_gold(exam, index, cache)
    if found := {id_: held for id_, own in places.items() if (held := _relevant_passages(own))}:
        return found
    raise QABenchError(
        mismatch
        or f"The corpus holds none of the gold evidence of {exam.title}. Index one that does."
    )


def check_numbered(exam: Exam, found: Places, earlier: Iterable[Run]) -> None:
    """An id such as `#12` is a place in one corpus. Refuse it where it has meant other text."""
    now = {
        (id_, place.piece.doc): set(words(" ".join(part[0].text for part in place.parts)))
        for id_, places in found.by_question.items()
        for place in places
        if place.piece.is_document and place.is_held and _NUMBERED.fullmatch(place.piece.doc)
    }
    for run in earlier if now else ():
        for id_, passage in ((id_, p) for id_, own in run.gold.items() for p in own):
            then, here = set(words(passage.text)), now.get((id_, passage.id))
            if here and then and len(then & here) < _ALL * max(len(then), len(here)):
                raise QABenchError(
                    f'The gold of {exam.title} names the passage "{passage.id}", which '
                    f'is other text in this index than it was for the run "{run.name}". Such an id '
                    "only counts passages. Give the evidence as a text, or as a document and "
                    "a span; or, if that run was the one in error, delete it."
                )


def _find(exam: Exam, index: "Index", cache: Cache) -> Places:

    pieces = {piece: _located(piece) for piece in _pieces_of(exam)}
    relevant = [piece for piece in dict.fromkeys(pieces.values()) if piece.grade > 0]
    exact = index.find(piece.id for piece in relevant if piece.doc)
    cut = _cut_documents(index, [g for g in relevant if g.doc and g.id not in exact])
    called = _namer(cut, {piece.doc for piece in pieces.values()}, strict=True)
    wanted = {called(piece).doc for piece in relevant if piece.id not in exact}
    held = index.find(id_ for doc in wanted for id_ in cut.get(doc, ()))
    quoted = [g for g in relevant if g.text and not (g.span and called(g).doc in cut)]
    quoted = [piece for piece in quoted if piece.id not in exact]
    texts = [piece.text for piece in quoted]
    hits = open_engine(index, cache).search(texts, _CANDIDATES) if quoted else []
    searched = dict(zip(quoted, hits, strict=True))

    def place(piece: Gold, question: Question) -> Place:
        if piece.id in exact:
            return Place(piece, [[exact[piece.id]]])
        if piece in searched:
            candidates = [Passage(hit.id, hit.text, hit.source) for hit in searched[piece]]
            found = holding_text(piece.text, candidates)
            return Place(piece, _parts(found) if found.share >= _ALL else [[]])
        piece = called(piece)
        own = [held[id_] for id_ in cut.get(piece.doc, ())] if piece.grade > 0 else []
        if piece.span:
            return Place(piece, _parts(holding_span(piece.span, own)))
        asked = set(words(question.stem))
        own.sort(key=lambda passage: -len(asked.intersection(words(passage.text))))
        return Place(piece, [[passage] for passage in own[:_SHOWN]] or [[]])

    places = {
        q.id: [place(pieces[piece], q) for piece in dict.fromkeys(exam.gold[q.id])]
        for q in exam.questions
        if exam.gold.get(q.id)
    }
    example = next((piece.id for piece in relevant if piece.doc), None)
    if example is None or any(place.is_held for own in places.values() for place in own):
        return Places(places, "")
    advice = "Give --index the corpus that was judged."
    if _NUMBERED.fullmatch(example):
        advice += " An id that counts passages holds only for the index that it came from."
    return Places(
        places,
        f"The gold evidence names no passage of the index {index.name}: its ids are like "
        f'"{example:.80}", and the index\'s like "{next(index.passages()).id:.80}". {advice}',
    )


def _cut_documents(index: "Index", sought: Sequence[Gold]) -> dict[str, list[str]]:
    """Each document's passage ids, if any are sought. Other people's indexes name no documents."""
    cut = defaultdict(list)
    for id_ in index.ids() if sought and index.command is not None else ():
        cut[locate(id_)[0]].append(id_)
    return cut


def _parts(found: Holders) -> list[list[Passage]]:
    """Passages that overlap in one document hold the same piece twice, and it counts once."""
    parts: list[list[Passage]] = []
    for passage in found.passages:
        same = (part for part in parts if found.whole and _overlap(part[0], passage))
        if (part := next(same, None)) is None:
            parts.append(part := [])
        part.append(passage)
    return parts or [[]]


def _overlap(one: Passage, other: Passage) -> bool:
    a, b = one.span, other.span
    return bool(a and b and one.doc == other.doc and a[0] < b[1] and b[0] < a[1])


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
    passages, pieces = [p for each in own.values() for p in each], list(_pieces_of(run.exam))
    by_text = any(p.text for p in passages) and any(piece.text for piece in pieces)
    named = any(p.source or p.id != digest(p.text)[:12] for p in passages)
    if not passages or by_text or (named and any(piece.doc for piece in pieces)):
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
    pieces = [_located(piece) for piece in _pieces_of(run.exam) if piece.doc] if own else []
    passages = {passage for each in own.values() for passage in each}
    for documents in ({p.id: p.doc for p in passages}, {p.id: p.source or p.doc for p in passages}):
        names = set(documents.values())
        called = _namer(names, {piece.doc for piece in pieces})
        if any(called(piece).doc in names for piece in pieces):
            return documents, called
    return {}, lambda piece: piece


def _among(piece: Gold, passages: list[Passage], documents: Mapping[str, str]) -> Place:
    """What is not among these is a miss. We cannot tell whether their corpus lacks it."""
    same = [passage for passage in passages if documents.get(passage.id) == piece.doc]
    if piece.is_document:
        return Place(piece, [[passage] for passage in same[:_SHOWN]] or [[]])
    spanned = [p for p in same if p.span or p.id == piece.doc]
    if piece.span and (spanned or not piece.text):
        found = holding_span(piece.span, spanned)
    else:
        found = holding_text(piece.text, passages)
    if found.whole or found.share < _SOME:
        return Place(piece, [found.passages if found.whole else []])
    return Place(piece, [[passage] for passage in found.passages] + [[]] * (found.share < _ALL))


def _namer(
    documents: Iterable[str], given: set[str], *, strict: bool = False
) -> Callable[[Gold], Gold]:
    """Gold may name a file without its folders or extension, or with the folders above them."""
    known = set(documents)
    files = defaultdict(set)
    for doc in known if given - known else ():
        if _EXTENSION.search(doc.casefold()):
            for ending in _endings(doc):
                files[ending].add(doc)
                files[_EXTENSION.sub("", ending)].add(doc)
    longer = not given & known

    def called(piece: Gold) -> Gold:
        if not piece.doc or piece.doc in known or not files:
            return piece
        whole, *shorter = _endings(piece.doc) or [""]
        above = ({d for d in files.get(end, ()) if _endings(d)[0] == end} for end in shorter)
        found = files.get(whole) or (longer and next(filter(None, above), None)) or set()
        if len(found) > 1 and strict:
            one, other, *_ = sorted(found)
            raise QABenchError(
                f'The gold evidence "{piece.doc}" may be {one} or {other}. Give its whole path.'
            )
        return replace(piece, doc=min(found)) if len(found) == 1 else piece

    return called


def _endings(name: str) -> list[str]:
    parts = PurePosixPath(name.casefold().replace("\\", "/")).parts
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _located(piece: Gold) -> Gold:
    """A passage's id stands for its span, and so holds for any other cutting.

    A quotation that is only a part of its span says more exactly what is meant.
    """
    if piece.span and 0 < len(piece.text) < _ALL * (piece.span[1] - piece.span[0]):
        return replace(piece, doc="", span=None)
    doc, span = locate(piece.doc)
    return replace(piece, doc=doc, span=span) if span and not piece.span else piece


def _pieces_of(exam: Exam) -> Iterator[Gold]:
    return (piece for own in exam.gold.values() for piece in own)


def _relevant_passages(places: Sequence[Place]) -> tuple[Passage, ...]:
    """By grade. A document's later passages come after every piece's first."""
    ranked = [
        (place.piece.is_document and number, -place.piece.grade, part[0])
        for place in places
        for number, part in enumerate(place.parts)
        if part and place.piece.grade > 0
    ]
    return tuple(dict.fromkeys(each[2] for each in sorted(ranked, key=lambda each: each[:2])))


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
