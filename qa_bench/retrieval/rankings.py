"""Rankings kept in the cache, so that the runs which share a retrieval compute it once."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from qa_bench.exam import Question
from qa_bench.parts.context import Context
from qa_bench.retrieval.retriever import Hit, Hits
from qa_bench.workspace.atomic import write_file
from qa_bench.workspace.hashing import digest

_QUESTIONS_A_FILE = 100
"""Every system's batches are multiples of this, so they all cut an exam at the same places."""


def kept_rankings(
    context: Context,
    pool: int | None,
    questions: Sequence[Question],
    k: int,
    depth: int,
    trusted: bool,
    search: Callable[[Sequence[Question], int], list[list[Hits]]],
) -> list[list[Hits]]:
    """Each option's best `k` hits. What is not kept is searched for, to `depth`, and kept.

    What an earlier command found counts only if it is `trusted`.
    """
    folder = context.cache.path("rankings", [context.retrieval, pool])
    found: list[list[Hits]] = []
    for start in range(0, len(questions), _QUESTIONS_A_FILE):
        some = questions[start : start + _QUESTIONS_A_FILE]
        # Not by the order of the options, which a rotation changes.
        keys = [digest([q.id, q.stem, q.context, sorted(o.text for o in q.options)]) for q in some]
        file = folder / f"{digest([q.id for q in some])[:32]}.json"
        with context.cache.lock(file):
            passages, rows = _read(file, None if trusted else context.command)
            new = {key: q for key, q in zip(keys, some, strict=True) if rows.get(key, [0])[0] < k}
            if new:
                for (key, question), row in zip(
                    new.items(), search([*new.values()], depth), strict=True
                ):
                    rows[key] = [depth, _packed(question, row, passages)]
                kept = {"command": context.command, "passages": list(passages), "rows": rows}
                write_file(file, json.dumps(kept))
        texts = [Hit(id_, text, 0, source) for id_, text, source in passages]
        for key, question in zip(keys, some, strict=True):
            hits = (rows[key][1][option.text][:k] for option in question.options)
            found.append([[texts[n]._replace(score=s) for n, s in each] for each in hits])
    return found


def _packed(question: Question, row: Sequence[Hits], passages: dict[Any, int]) -> dict[str, Any]:
    """By each option's text: its hits, as their places among `passages` and their scores."""
    return {
        option.text: [
            (passages.setdefault((hit.id, hit.text, hit.source), len(passages)), hit.score)
            for hit in hits
        ]
        for option, hits in zip(question.options, row, strict=True)
    }


def _read(file: Path, command: str | None) -> tuple[dict[Any, int], dict[str, Any]]:
    with suppress(OSError, ValueError, LookupError, TypeError):  # absent, or cut short
        kept = json.loads(file.read_bytes())
        if command in (None, kept["command"]):
            return {tuple(each): n for n, each in enumerate(kept["passages"])}, kept["rows"]
    return {}, {}
