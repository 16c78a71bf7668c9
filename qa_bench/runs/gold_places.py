"""Where an exam's gold evidence lies among an index's passages."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

from qa_bench import passage as passage_module
from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Gold, Question
from qa_bench.files.cache import Cache
from qa_bench.files.hashing import digest_path
from qa_bench.passage import Holders, Passage, holding_span, holding_text, locate, words
from qa_bench.retrieval.bm25 import open_engine
from qa_bench.run import (
    GoldPassages,
    Run,
)

if TYPE_CHECKING:
    from qa_bench.retrieval.index import Index

_CANDIDATES = 30
"""Text is sought among the passages that BM25 finds for it, so a corpus may be of any size."""
_WHOLLY_READ = 200
"""In a document of up to so many passages, it is sought in them all."""
SHOWN = 3
"""Of a gold document's passages."""
ALL, _MOST, SOME = 0.8, 0.7, 0.25
"""The share of a piece that counts as all of it, as most, and as more than chance."""
_MARKDOWN = re.compile(r"(?m)^ *\d+[.)] |(?<=\])\([^()\s]*\)")
"""What a quotation may copy from its source, and no index keeps: a list's numbers, and links."""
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
    if found := {id_: held for id_, own in places.items() if (held := relevant_passages(own))}:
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
            if here and then and len(then & here) < ALL * max(len(then), len(here)):
                raise QABenchError(
                    f'The gold of {exam.title} names the passage "{passage.id}", which '
                    f'is other text in this index than it was for the run "{run.name}". Such an id '
                    "only counts passages. Give the evidence as a text, or as a document and "
                    "a span; or, if that run was the one in error, delete it."
                )


def _find(exam: Exam, index: "Index", cache: Cache) -> Places:

    pieces = {piece: located(piece) for piece in pieces_of(exam)}
    relevant = [piece for piece in dict.fromkeys(pieces.values()) if piece.grade > 0]
    exact = index.find(piece.id for piece in relevant if piece.doc)
    sought = [piece for piece in relevant if piece.id not in exact or (piece.span and piece.text)]
    cut = _cut_documents(index, [piece for piece in sought if piece.doc])
    called = namer(cut, {piece.doc for piece in pieces.values()}, strict=True)
    held = index.find(id_ for doc in {called(g).doc for g in sought} for id_ in cut.get(doc, ()))
    texts = list({piece.text for piece in sought if piece.text})
    hits = open_engine(index, cache).search(texts, _CANDIDATES) if texts else []
    searched = dict(zip(texts, hits, strict=True))

    def place(piece: Gold, question: Question) -> Place:
        if piece.id in exact and not (piece.span and piece.text):
            return Place(piece, [[exact[piece.id]]])
        piece = called(piece)
        own = [held[id_] for id_ in cut.get(piece.doc, ())] if piece.grade > 0 else []
        if piece.text and piece.grade > 0:
            found = searched[piece.text]
            return _quotation(piece, own, [Passage(h.id, h.text, h.source) for h in found])
        if piece.span:
            return Place(piece, _parts(holding_span(piece.span, own)))
        asked = set(words(question.stem))
        own.sort(key=lambda passage: -len(asked.intersection(words(passage.text))))
        return Place(piece, [[passage] for passage in own[:SHOWN]] or [[]])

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


def _quotation(piece: Gold, own: list[Passage], others: list[Passage]) -> Place:
    """At its span, or else where an edit has moved it: in its document, or in any other."""
    spanned = holding_span(piece.span, own) if piece.span else Holders([])
    moved, (start, end) = replace(piece, span=None), piece.span or (0, 0)
    touched = " ".join(p.text for p in own if (at := p.span) and at[0] < end and start < at[1])
    if fills_span(piece) and "".join(words(piece.text)) in "".join(words(touched)) != "":
        return Place(piece, _parts(spanned))
    if len(own) > _WHOLLY_READ:
        own = [passage for passage in others if passage.doc == piece.doc]
    for text in dict.fromkeys([piece.text, _MARKDOWN.sub("", piece.text)]):
        for there, passages in (
            (piece if fills_span(piece) else moved, spanned.passages),
            (moved, own),
            (replace(moved, doc=""), others),
        ):
            if (found := holding_text(text, passages)).passages and found.share >= ALL:
                return Place(replace(there, text=text), _parts(spanned if there.span else found))
    # Other markup may be in the quotation too. Most of its words then still lie at the span.
    wanted, near = set(words(piece.text)), {w for p in spanned.passages for w in words(p.text)}
    is_there = fills_span(piece) and len(wanted & near) >= _MOST * len(wanted)
    return Place(piece, _parts(spanned) if is_there else [[]])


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


def namer(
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


def located(piece: Gold) -> Gold:
    """A passage's id stands for its span, and so holds for any other cutting."""
    doc, span = locate(piece.doc)
    return replace(piece, doc=doc, span=span) if span and not piece.span else piece


def fills_span(piece: Gold) -> bool:
    """A quotation that is only a part of its span says more exactly what is meant."""
    return not (piece.span and 0 < len(piece.text) < ALL * (piece.span[1] - piece.span[0]))


def pieces_of(exam: Exam) -> Iterator[Gold]:
    return (piece for own in exam.gold.values() for piece in own)


def relevant_passages(places: Sequence[Place]) -> tuple[Passage, ...]:
    """By grade. A document's later passages come after every piece's first."""
    ranked = [
        (place.piece.is_document and number, -place.piece.grade, part[0])
        for place in places
        for number, part in enumerate(place.parts)
        if part and place.piece.grade > 0
    ]
    return tuple(dict.fromkeys(each[2] for each in sorted(ranked, key=lambda each: each[:2])))
