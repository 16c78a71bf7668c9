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
    retrieval, answers = record.get("stage") == "retrieval", []
    pieces: dict[str, list[Gold]] = {}
    held: dict[str, list[Passage]] = {}
    rankings: Record = {}
    for answer in record["answers"]:
        id_, evidence = answer["id"], answer.pop("evidence", {})
        if "gold" in answer:
            pieces[id_] = [Gold.from_record(each) for each in answer["gold"]]
        if "gold_passages" in answer:
            held[id_] = [Passage(**each) for each in answer["gold_passages"]]
        read = evidence["ranking"] if retrieval else passages_read(evidence, held.get(id_, ()))
        rankings[id_] = read
        answers.append(answer | {"scores": None} if retrieval else answer)
    record |= {"answers": answers, "moved": "ranking" if retrieval else None}
    if record["settings"].get(UNANSWERED) == "tie" and not record.get("sets"):
        _count_refusals_as_wrong(record)
    rows = (each["scores"] or [np.nan] * len(each["options"]) for each in answers)
    record["scores"] = np.array([score for row in rows for score in row], "<f4").tobytes()
    hashed = gold_hash(pieces) if pieces else None
    fields = {
        "exam-gold": {id_: [piece.record() for piece in own] for id_, own in pieces.items()},
        "exam-gold-hash": hashed,
        "rankings": rankings if retrieval or held else {},
        "hits": rankings if retrieval else {},
    }
    # With no passage at all, the index was of another corpus, or there was none to search.
    if not held:
        return record | {"fields": fields, "gold": None}
    gold = record["gold"] | {"hash": hashed}
    return record | {"fields": fields | _judgements(pieces, held), "gold": gold}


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


def _judgements(pieces: dict[str, list[Gold]], held: dict[str, list[Passage]]) -> Record:
    """Only the gold that the corpus held was judged. Here the rest comes back in, as misses."""
    qrels, lacking = {}, {}
    for id_, own in pieces.items():
        passages = held.get(id_, [])
        missed = [piece for piece in own if not _is_held(piece, passages)]
        qrels[id_] = dict.fromkeys([p.id for p in passages] + [piece.id for piece in missed], 1)
        if missed:
            lacking[id_] = [piece.record() for piece in missed]
    return {"gold": held, "qrels": qrels, "lacking": lacking}


def _is_held(piece: Gold, passages: list[Passage]) -> bool:
    if piece.doc:
        return any(passage.id == piece.doc for passage in passages)
    found = holding_text(piece.text, passages)
    return bool(found.passages) and found.share >= 0.8
