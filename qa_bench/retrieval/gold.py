"""Finding an exam's gold evidence among an index's passages."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from qa_bench.exam import Exam, Gold
from qa_bench.files.cache import Cache
from qa_bench.files.hashing import digest, digest_path
from qa_bench.passage import Passage
from qa_bench.retrieval.lucene.index import Index
from qa_bench.retrieval.lucene.searcher import LuceneRetriever
from qa_bench.run import GoldCounts, GoldPassages

_CANDIDATES = 30
"""Text is sought among the passages that BM25 finds for it, so a corpus may be of any size."""
_LEAST_OVERLAP = 12
"""Letters and digits. Fewer may be shared by chance."""
_LEAST_COVERED = 0.8
_SIGNS = re.compile(r"(?<!\w)[-+−](?=\d)")


class MatchedGold(NamedTuple):
    passages: GoldPassages
    counts: GoldCounts


def match_gold(exam: Exam, index: Index | None, cache: Cache) -> MatchedGold:
    """With no index, ids are taken on trust, and text is not found."""
    pieces = list(dict.fromkeys(gold for each in exam.gold.values() for gold in each))
    if index is None:
        found = [[Passage(gold.doc, "")] if gold.doc else [] for gold in pieces]
    else:

        def build(folder: Path) -> None:
            (folder / "passages.json").write_text(json.dumps(_find(pieces, index)), "utf-8")

        wanted = [(gold.doc, gold.text) for gold in pieces]
        key = [index.identity, index.sources, wanted, digest_path(Path(__file__))]
        kept = json.loads((cache.folder("gold", key, build) / "passages.json").read_bytes())
        found = [[Passage(*passage) for passage in each] for each in kept]
    held = dict(zip(pieces, found, strict=True))
    passages = {
        id_: own
        for id_, each in exam.gold.items()
        if (own := tuple(dict.fromkeys(passage for gold in each for passage in held[gold])))
    }
    counts = GoldCounts(
        hash=digest({id_: sorted(p.id for p in own) for id_, own in passages.items()}),
        questions=len(exam.gold),
        pieces=sum(map(len, exam.gold.values())),
        held=sum(bool(held[gold]) for each in exam.gold.values() for gold in each),
    )
    return MatchedGold(passages, counts)


def holding(text: str, candidates: Sequence[Passage]) -> list[Passage]:
    """Those that equal the text or, failing that, hold it, or across which it was cut.

    Case, spacing and punctuation are ignored.
    """
    if exact := [passage for passage in candidates if passage.text.strip() == text.strip() != ""]:
        signs = _SIGNS.findall(text)  # "-1" is not "+1"
        candidates = [*exact, *(p for p in candidates if _SIGNS.findall(p.text) == signs)]
    words = _words(text)
    wanted, theirs = "".join(words), {passage: _words(passage.text) for passage in candidates}
    letters = {passage: "".join(own) for passage, own in theirs.items()}
    if equal := [passage for passage, own in letters.items() if own == wanted]:
        return equal if wanted else []
    if len(wanted) < _LEAST_OVERLAP:  # "ice" is not in "justice"
        return [p for p, own in theirs.items() if f" {' '.join(words)} " in f" {' '.join(own)} "]
    return [passage for passage, own in letters.items() if wanted in own] or _across(
        wanted, letters
    )


def _find(pieces: Sequence[Gold], index: Index) -> list[list[Passage]]:
    by_id = index.find(gold.doc for gold in pieces if gold.doc)
    found = {gold: [by_id[gold.doc]] for gold in pieces if gold.doc in by_id}
    if texts := [gold for gold in pieces if not gold.doc]:
        searched = LuceneRetriever(index).search([gold.text for gold in texts], _CANDIDATES)
        for gold, hits in zip(texts, searched, strict=True):
            found[gold] = holding(gold.text, [Passage(h.id, h.text, h.source) for h in hits])
    return [found.get(gold, []) for gold in pieces]


def _words(text: str) -> list[str]:
    return re.findall(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+", normalize("NFKC", text).casefold())


def _across(wanted: str, letters: dict[Passage, str]) -> list[Passage]:
    """Passages whose ends, starts or wholes make up the text between them."""
    spans = [(*span, passage) for passage, own in letters.items() for span in _spans(wanted, own)]
    chain, reached, covered = [], 0, 0
    while spans := [span for span in spans if span[1] > reached]:
        start, end, passage = min(spans, key=lambda span: (max(span[0], reached), -span[1]))
        chain.append(passage)
        covered, reached = covered + end - max(start, reached), end
    chain = list(dict.fromkeys(chain))
    return chain if covered >= _LEAST_COVERED * len(wanted) else []


def _spans(wanted: str, own: str) -> Iterator[tuple[int, int]]:
    """The stretches of `wanted` that a passage ends with, starts with, or is."""
    for start in _places(wanted[:_LEAST_OVERLAP], own):
        if wanted.startswith(own[start:]):
            yield 0, len(own) - start
    for start in _places(own[:_LEAST_OVERLAP], wanted) if len(own) >= _LEAST_OVERLAP else ():
        if own.startswith(wanted[start : start + len(own)]):
            yield start, min(start + len(own), len(wanted))


def _places(part: str, text: str) -> Iterator[int]:
    place = -1
    while (place := text.find(part, place + 1)) >= 0:
        yield place
