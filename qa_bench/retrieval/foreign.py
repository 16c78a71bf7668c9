"""A plain function, or another library's retriever, as ours. We import none of those libraries."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from inspect import signature
from itertools import pairwise
from numbers import Real
from typing import Any
from unicodedata import category

from qa_bench.errors import QABenchError
from qa_bench.files.hashing import digest
from qa_bench.files.text import HAN
from qa_bench.passage import Passage, locate
from qa_bench.retrieval.retriever import Hit, Hits, Retriever
from qa_bench.run import PassageEvidence

_TEXT = ("text", "contents", "content", "page_content", "pageContent", "passage", "chunk", "body")
_ID = ("id", "docno", "doc_id", "docid", "_id", "passage_id", "chunk_id", "node_id", "ref_doc_id")
_SOURCE = ("source", "file_name", "filename", "file", "path", "doc", "document", "title", "url")
_COUNTS = ("k", "top_k", "n", "n_results", "limit", "hits")
_PROSE = re.compile(rf"\S\s+\S|[，。？！]|[{HAN}\u0e01-\u0e4e]{{12}}")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LONGEST_NAME = 200
_NO_CHANCE = 9
"""So many rises with no fall do not come of scores in no order."""


class ForeignRetriever(Retriever):
    """Your function from a query to passages, or a PyTerrier, LangChain or LlamaIndex object."""

    uses_index = False

    def __init__(self, target: Any) -> None:
        self.target = target

    def search(self, queries: Sequence[str], k: int) -> list[Hits]:
        methods = (getattr(self.target, name, None) for name in ("retrieve", "invoke"))
        if not (call := next(filter(None, methods), None)) and hasattr(self.target, "transform"):
            return self._transform(queries, k)
        call = _told_how_many(call or self.target, k)
        returned = [call(query) for query in queries]
        found = list(map(_in_order, returned))
        # A dict or a Series has its scores by id, in no order.
        _refuse_distances([f for f, own in zip(found, returned, strict=True) if not _by_id(own)])
        return found

    def _transform(self, queries: Sequence[str], k: int) -> list[Hits]:
        from pandas import DataFrame

        # Terrier would take punctuation for its query language.
        plain = ["".join(c if category(c)[0] in "LMN" else " " for c in q) for q in queries]
        ids = list(map(str, range(len(queries))))
        found = self.target.transform(DataFrame({"qid": ids, "query": plain}))
        rows = {id_: own.to_dict("records") for id_, own in found.groupby("qid")}
        return [as_hits(rows.get(id_, ())) for id_ in ids]


def _told_how_many(call: Callable[..., Any], k: int) -> Callable[[str], Any]:
    """If it has an argument that is named so, or a second one with no default."""
    others = list(signature(call).parameters.values())[1:]
    for each in others:
        if each.name in _COUNTS and each.kind is not each.POSITIONAL_ONLY:
            return partial(call, **{each.name: k})
    needed = any(p.default is p.empty and p.kind < p.VAR_POSITIONAL for p in others[:1])
    return (lambda query: call(query, k)) if needed else call


def _in_order(items: Any) -> Hits:
    """LangChain and LlamaIndex list the best first. A `score` may be a distance, or a rating."""
    hits = as_hits(items)
    theirs = isinstance(items, list) and all(
        hasattr(item, "page_content") or hasattr(item, "node") for item in items
    )
    if theirs and any(one.score < other.score for one, other in pairwise(hits)):
        return [hit._replace(score=1 / rank) for rank, hit in enumerate(hits, 1)]
    return hits


def _refuse_distances(found: Sequence[Hits]) -> None:
    steps = [other.score - one.score for hits in found for one, other in pairwise(hits)]
    if sum(step > 0 for step in steps) >= _NO_CHANCE and all(step >= 0 for step in steps):
        raise QABenchError(
            "Your retriever's scores rise down every list, as distances do, and a higher score "
            "must be better. Negate distances, or else return the best passage first."
        )


def _by_id(items: Any) -> bool:
    """Whether it is a dict or a Series of scores."""
    if hasattr(items, "iloc") and not hasattr(items, "columns"):
        named = not items.empty and isinstance(items.index[0], str)
        return bool(items.dtype.kind in ("fiu" if named else "f"))
    return isinstance(items, Mapping)


def adapt_retriever(value: Any) -> ForeignRetriever | None:
    usable = callable(value) or any(hasattr(value, m) for m in ("transform", "retrieve", "invoke"))
    return ForeignRetriever(value) if usable else None


def as_hits(items: Any) -> list[Hit]:
    """From ids or texts, tuples, records or documents, best first unless they have scores."""
    if hasattr(items, "columns"):
        items = items.to_dict("records")
    elif _by_id(items):
        items = dict(items)
    elif hasattr(items, "tolist"):
        items = items.tolist()
    if isinstance(items, str):
        items = [items]
    if isinstance(items, Mapping) and any(isinstance(own, list) for own in items.values()):
        raise QABenchError(f"Give a list of passages, and not a dict of lists: {items!r:.100}.")
    listed = items.items() if isinstance(items, Mapping) else items or ()
    hits = [_hit(item, rank) for rank, item in enumerate(listed, 1)]
    # Chunks that come with only their document's id must not take each other's place.
    chunks = Counter(id_ for id_, _ in {hit[:2] for hit in hits if hit.text})
    return [h._replace(id=f"{h.id}#{digest(h.text)[:12]}") if chunks[h.id] > 1 else h for h in hits]


def listed_passages(hits: Sequence[Hit]) -> list[PassageEvidence]:
    """Their scores may be distances, so their order stands."""
    return [{"id": hit.id, "text": hit.text, "source": hit.source, "scores": {}} for hit in hits]


def document_of(passage: Passage) -> str:
    """As its id says. A short text that came bare may be a title or a file's name."""
    if passage.id == digest(passage.text)[:12] and len(passage.text) < _LONGEST_NAME:
        return passage.text
    return locate(passage.id.removesuffix(f"#{digest(passage.text)[:12]}"))[0]


def _hit(item: Any, rank: int) -> Hit:
    if isinstance(item, tuple | list):
        *parts, last = item[:3]
        if isinstance(last, Real) and parts:
            hit = _hit(
                parts[0] if len(parts) == 1 else dict(zip(("id", "text"), parts, strict=True)), rank
            )
            return hit._replace(score=float(last), source=getattr(item, "source", hit.source))
        item = dict(zip(("id", "text", "source"), item, strict=False))
    if isinstance(item, str | Real):
        item = {"text" if _PROSE.search(str(item)) else "id": item}
    if not isinstance(item, Mapping):
        document = getattr(getattr(item, "node", item), "ref_doc_id", None)
        names = ("metadata", "score", *_TEXT, "id", "node_id")
        item = {"ref_doc_id": document, **{name: getattr(item, name, None) for name in names}}
    metadata = item["metadata"] if isinstance(item.get("metadata"), dict) else {}

    def values(*names: str) -> list[str]:
        given = (own.get(name) for name in names for own in (item, metadata))
        return [str(value) for value in given if value is not None]

    if isinstance(given := item.get("id"), float):
        raise QABenchError(f"{given} is taken for a passage's id. Give pairs as (id, score).")
    # A store draws an id at random for each chunk, and the user's own then says more.
    ids = sorted(values(*_ID), key=lambda id_: bool(_UUID.fullmatch(id_)))
    id_, text, source = (next(iter(own), "") for own in (ids, values(*_TEXT), values(*_SOURCE)))
    if not (id_ or text or source):
        raise QABenchError(f"A passage needs a text or an id, and this has neither: {item!r:.100}.")
    id_ = id_ or (digest([source, text] if source else text)[:12] if text else source)
    return Hit(id_, text, float(next(iter(values("score")), 1 / rank)), source)
