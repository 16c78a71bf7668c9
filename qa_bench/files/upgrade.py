"""Runs that earlier releases stored, in today's form. Their folders are never changed."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from qa_bench.exam import Gold
from qa_bench.files.hashing import gold_hash
from qa_bench.passage import Passage, holding_text
from qa_bench.run import UNANSWERED, passages_read

FORMAT = 3

Record = dict[str, Any]

_TIE, _WRONG = "each counted as a tie of all options.", "each counted as wrong."


def upgrade(record: Record) -> Record:
    """A manifest of any format as one of today's.

    Formats 1 and 2 kept everything in `answers.jsonl`. Given its records as `answers`, the result
    also has the `scores` and `fields` that format 3 keeps in files.
    """
    if record["format"] >= FORMAT:
        return record
    record = record | {name: _flat_keys(record.get(name, {})) for name in ("settings", "changed")}
    record["inputs"] = record["inputs"] | {"settings": _flat_keys(record["inputs"]["settings"])}
    if record["settings"].get(UNANSWERED) == "wrong":
        record["changed"].pop(UNANSWERED, None)
    if "answers" not in record:
        return record
    retrieval, fields, answers = record.get("stage") == "retrieval", _Fields(), []
    for answer in record["answers"]:
        fields.add(answer, retrieval)
        answer.pop("evidence", None)
        answers.append(answer | {"scores": None} if retrieval else answer)
    record |= {"answers": answers, "moved": "ranking" if retrieval else None}
    if record["settings"].get(UNANSWERED) == "tie" and not record.get("sets"):
        _count_refusals_as_wrong(record)
    rows = (each["scores"] or [np.nan] * len(each["options"]) for each in answers)
    record["scores"] = np.array([score for row in rows for score in row], "<f4").tobytes()
    return record | fields.finished(record, retrieval)


def needs_evidence(record: Mapping[str, Any]) -> bool:
    """Whether `upgrade` reads the answers' evidence, which is most of their bytes."""
    return bool(record.get("gold")) or record.get("stage") == "retrieval"


def _flat_keys(settings: Mapping[str, Any]) -> Record:
    """A retriever's setting goes by its own name, unless the system has one of that name."""
    flat = {}
    for key, value in settings.items():
        short = key.removeprefix("retriever.")
        if key == "encoder" and "passages" in settings:
            flat["retriever.model"] = value
        else:
            flat[key if short in settings or short == "model" else short] = value
    return flat


def _count_refusals_as_wrong(record: Record) -> None:
    """A refusal was stored as a tie of zeros, which earned the chance share."""
    zeros = [each for each in record["answers"] if each["scores"] and not any(each["scores"])]
    refused = record.get("counts", {}).get(UNANSWERED, 0)
    if refused and (len(zeros) != refused or record.get("rotation")):
        record["outdated"] = "it counted each refusal as a tie of all options"
        return
    for answer in zeros if refused else ():
        answer["scores"] = None
    record["settings"][UNANSWERED] = record["inputs"]["settings"][UNANSWERED] = "wrong"
    record["caveats"] = [text.replace(_TIE, _WRONG) for text in record.get("caveats", ())]


class _Fields:
    """Only the gold that the corpus held was judged. Here the rest comes back in, as misses."""

    def __init__(self) -> None:
        self.pieces: dict[str, list[Gold]] = {}
        self.gold: dict[str, list[Passage]] = {}
        self.rankings: Record = {}

    def add(self, answer: Record, retrieval: bool) -> None:
        id_, evidence = answer["id"], answer.get("evidence", {})
        if "gold" in answer:
            self.pieces[id_] = [Gold.from_record(each) for each in answer["gold"]]
        if "gold_passages" in answer:
            self.gold[id_] = [Passage(**each) for each in answer["gold_passages"]]
        read = evidence["ranking"] if retrieval else passages_read(evidence, self.gold.get(id_, ()))
        self.rankings[id_] = read

    def finished(self, record: Record, retrieval: bool) -> Record:
        hashed = gold_hash(self.pieces) if self.pieces else None
        fields: Record = {
            "exam-gold": {id_: [g.record() for g in own] for id_, own in self.pieces.items()},
            "exam-gold-hash": hashed,
            "rankings": self.rankings if retrieval else {},
            "hits": self.rankings if retrieval else {},
        }
        # With no passage at all, the index was of another corpus, or there was none to search.
        if not self.gold:
            return {"fields": fields, "gold": None}
        lacking = {
            id_: [piece for piece in own if not _is_held(piece, self.gold.get(id_, []))]
            for id_, own in self.pieces.items()
        }
        qrels = {
            id_: dict.fromkeys([p.id for p in self.gold.get(id_, ())] + [g.id for g in own], 1)
            for id_, own in lacking.items()
        }
        named = {id_: [piece.record() for piece in own] for id_, own in lacking.items() if own}
        fields |= {"rankings": self.rankings, "gold": self.gold, "qrels": qrels, "lacking": named}
        return {"fields": fields, "gold": record["gold"] | {"hash": hashed}}


def _is_held(piece: Gold, passages: list[Passage]) -> bool:
    if piece.doc:
        return any(passage.id == piece.doc for passage in passages)
    found = holding_text(piece.text, passages)
    return bool(found.passages) and found.share >= 0.8
