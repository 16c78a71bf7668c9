"""A plain function, or another library's retriever, as ours. We import none of those libraries."""

import re
from collections.abc import Mapping, Sequence
from inspect import signature
from numbers import Integral, Real
from typing import Any

from qa_bench.errors import QABenchError
from qa_bench.files.hashing import digest
from qa_bench.retrieval.retriever import Hit, Hits, Retriever
from qa_bench.run import PassageEvidence

_TEXT = ("text", "contents", "content", "page_content", "pageContent", "passage", "chunk", "body")
_ID = ("id", "docno", "doc_id", "docid", "_id", "passage_id", "chunk_id")
_SOURCE = ("source", "file_name", "filename", "file", "path", "doc", "document", "title", "url")
_NO_CHANCE = 9
"""So many rises with no fall do not come of scores in no order."""


class ForeignRetriever(Retriever):
    """Your function from a query to passages, or a PyTerrier, LangChain or LlamaIndex object."""

    uses_index = False

    def __init__(self, target: Any) -> None:
        self.target = target

    def search(self, queries: Sequence[str], k: int) -> list[Hits]:
        methods = (getattr(self.target, name, None) for name in ("retrieve", "invoke"))
        if call := next(filter(None, methods), None):
            return [_in_their_order(as_hits(call(query))) for query in queries]
        if hasattr(self.target, "transform"):
            return self._transform(queries, k)
        return self._call(queries, k)

    def _call(self, queries: Sequence[str], k: int) -> list[Hits]:
        """A function that has no default for a second argument is told how many hits are wanted."""
        asked = list(signature(self.target).parameters.values())[1:]
        more = [k] * any(each.default is each.empty or each.name == "k" for each in asked[:1])
        found: list[Hits] = [as_hits(self.target(query, *more)) for query in queries]
        telling = [hits for hits in found if len({hit.score for hit in hits}) > 1]
        steps = sum(len({hit.score for hit in hits}) - 1 for hits in telling)
        if steps >= _NO_CHANCE and all(map(_rise, telling)):
            raise QABenchError(
                "Your retriever's scores rise down every list, as distances do, and a higher score "
                "must be better. Negate distances, or else return the best passage first."
            )
        return found

    def _transform(self, queries: Sequence[str], k: int) -> list[Hits]:
        from pandas import DataFrame

        # Terrier would take punctuation for its query language.
        plain = [re.sub(r"[\W_]+", " ", query) for query in queries]
        ids = list(map(str, range(len(queries))))
        found = self.target.transform(DataFrame({"qid": ids, "query": plain}))
        rows = {id_: own.to_dict("records") for id_, own in found.groupby("qid")}
        return [as_hits(rows.get(id_, ())) for id_ in ids]


def _in_their_order(hits: Hits) -> Hits:
    """Those libraries list the best first, and some of their stores score by distance."""
    return [hit._replace(score=-hit.score) for hit in hits] if _rise(hits) else hits


def _rise(hits: Hits) -> bool:
    scores = [hit.score for hit in hits]
    return scores == sorted(scores) != scores[::-1]


def adapt_retriever(value: Any) -> ForeignRetriever | None:
    usable = callable(value) or any(hasattr(value, m) for m in ("transform", "retrieve", "invoke"))
    return ForeignRetriever(value) if usable else None


def as_hits(items: Any) -> list[Hit]:
    """From ids or texts, tuples, records or documents, best first unless they have scores."""
    if hasattr(items, "columns"):
        items = items.to_dict("records")
    elif hasattr(items, "iloc") and items.dtype.kind == "f":  # a Series of scores, by id
        items = items.to_dict()
    elif hasattr(items, "tolist"):
        items = items.tolist()
    if isinstance(items, str):
        items = [items]
    listed = items.items() if isinstance(items, Mapping) else items or ()
    return [_hit(item, rank) for rank, item in enumerate(listed, 1)]


def listed_passages(hits: Sequence[Hit]) -> list[PassageEvidence]:
    """Their scores may be distances, so their order stands."""
    return [{"id": hit.id, "text": hit.text, "source": hit.source, "scores": {}} for hit in hits]


def _hit(item: Any, rank: int) -> Hit:
    if isinstance(item, tuple | list):
        *parts, last = item[:3]
        if isinstance(last, Real) and parts:
            hit = _hit(
                parts[0] if len(parts) == 1 else dict(zip(("id", "text"), parts, strict=True)), rank
            )
            return hit._replace(score=float(last), source=getattr(item, "source", hit.source))
        item = dict(zip(("id", "text", "source"), item, strict=False))
    if isinstance(item, str | Integral):
        item = {"text" if len(str(item).split()) > 1 else "id": item}
    if not isinstance(item, Mapping):
        names = ("metadata", "score", *_TEXT, "id", "node_id")
        item = {name: getattr(item, name, None) for name in names}
    fields = {k: v for k, v in item.items() if v is not None}
    fields = {**(fields["metadata"] if isinstance(fields.get("metadata"), dict) else {}), **fields}
    id_, text, source = (
        next((str(fields[name]) for name in names if name in fields), "")
        for names in ((*_ID, "node_id"), _TEXT, _SOURCE)
    )
    if not (id_ or text or source):
        raise QABenchError(f"A passage needs a text or an id, and this has neither: {item!r:.100}.")
    id_ = id_ or (digest([source, text] if source else text)[:12] if text else source)
    return Hit(id_, text, float(fields.get("score", 1 / rank)), source)
