"""A system's answer to one question, and its evidence, in the shapes that the page draws."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isfinite
from typing import Any

from qa_bench.exam import Question
from qa_bench.passage import Passage, locate, piece_id
from qa_bench.run import Run
from qa_bench.special import rotations

Passages = dict[Passage, int]
"""A number for each, so that the page holds a passage once."""

_MOST_RANKED = 10
_MALFORMED = (AttributeError, LookupError, OverflowError, TypeError, ValueError)


@dataclass(frozen=True)
class Answer:
    run: Run
    question: Question
    """As this run holds it. Runs on one exam may hold its options in different orders."""
    labels: Sequence[str]
    """In the page's order."""
    passages: Passages

    def shown(self, explain: bool) -> dict[str, Any]:
        """A user's Runner may put anything under any key. What has no known shape is `other`."""
        run, id_ = self.run, self.question.id
        shown: dict[str, Any] = {}
        for key, value in self._evidence.items() if explain else ():
            try:
                shown[key] = self._known(key, value)
            except _MALFORMED:
                shown.setdefault("other", []).append([key, _plain(value)])
        if id_ in run.scores and "unanswered" not in shown:
            # Nine digits are all that 32 bits hold.
            shown["scores"] = [float(f"{s:.9g}") for s in self._ordered(run.scores[id_].tolist())]
        if id_ in run.texts:
            shown["text"] = run.texts[id_]
        if explain and ("passages" in shown or id_ in run.rankings):
            shown = {"passages": [], "depth": len(self._places), **shown, **self._gold()}
            shown |= {"isRanking": True} if run.task == "retrieval" else {}
        return shown

    @cached_property
    def _evidence(self) -> Mapping[str, Any]:
        return self.run.evidence.get(self.question.id, {})

    @cached_property
    def _places(self) -> dict[str, int]:
        """From 1, by the ids that are judged: of passages, or of their documents."""
        return {id_: n for n, (id_, _) in enumerate(self.run.rankings.get(self.question.id, ()), 1)}

    def _place(self, id_: str) -> int:
        return self._places.get(id_) or self._places.get(locate(id_)[0], 0)

    def _known(self, key: str, value: Any) -> object:
        match key, value:
            case "passages", list() | tuple():
                return list(self._found(value))
            case "read", list() | tuple():
                return len(set(value))
            case "neighbours", list() | tuple():
                return list(map(_neighbour, value))
            case "dropped" | "unknown", list() | tuple():
                return list(map(_plain, value))
            case "parts", dict():
                return [
                    [name, self._ordered(list(map(_finite, row)))] for name, row in value.items()
                ]
            case "rotations", list():
                return list(self._choices(value))
            case "prompt", str():
                return [["", self._quoting(value)]]
            case "prompt", list():
                return [[str(m["role"]), self._quoting(_plain(m["content"]))] for m in value]
            case "usage" | "request", dict():
                return ", ".join(f"{name}: {_plain(part)}" for name, part in value.items())
            case (
                "note" | "reply" | "reasoning" | "finish_reason" | "model" | "unanswered",
                str() | None,
            ):
                return value
        raise ValueError(key)

    def _ordered(self, row: Sequence[float]) -> list[float]:
        by_label = dict(zip(self.question.labels, row, strict=True))
        return [by_label[label] for label in self.labels]

    def _number(self, passage: Mapping[str, Any]) -> int:
        cited = Passage(str(passage["id"]), str(passage["text"]), str(passage.get("source") or ""))
        return self.passages.setdefault(cited, len(self.passages))

    def _found(self, passages: Sequence[Mapping[str, Any]]) -> Iterator[list[object]]:
        """Each one's number, place, grade, score, and scores by option."""
        run, id_ = self.run, self.question.id
        hits = {hit: (n, score) for n, (hit, score) in enumerate(run.hits.get(id_, ()), 1)}
        is_answer = id_ in run.scores or id_ in run.texts
        for number, passage in enumerate(passages if is_answer else passages[:_MOST_RANKED], 1):
            own = str(passage["id"])
            place, score = hits.get(own, (number, None))
            options = [[label, _finite(s)] for label, s in passage.get("scores", {}).items()]
            place, grade = self._place(own) or place, run.grade(id_, own)
            yield [self._number(passage), place, grade, score, options]

    def _gold(self) -> dict[str, object]:
        """The gold passages, as `_found` begins them, and the names of what the corpus lacks."""
        run, id_ = self.run, self.question.id
        gold = [
            [self._number(passage._asdict()), self._place(passage.id), run.grade(id_, passage.id)]
            for passage in run.gold.get(id_, ())
        ]
        lacking = [each.text or piece_id(each.doc, each.span) for each in run.lacking.get(id_, ())]
        return {"gold": gold, "lacking": lacking} if gold or lacking else {}

    def _choices(self, rows: Sequence[Sequence[float] | None]) -> Iterator[list[list[int]]]:
        """For each order, the given one first: the options as they stood, and those chosen."""
        places = [self.labels.index(label) for label in self.question.labels]
        given = self.run.scores.get(self.question.id)
        for order, row in zip(rotations(self.question), [given, *rows], strict=True):
            chosen = [] if row is None else [i for i in order if row[i] == max(row)]
            yield [[places[i] for i in order], [places[i] for i in chosen]]

    def _quoting(self, text: str) -> list[str | int]:
        """The text in pieces, with its number in place of each passage that it quotes."""
        try:
            numbers = {p["text"]: self._number(p) for p in self._evidence.get("passages", ())}
            starts = sorted((text.find(quote), quote) for quote in numbers if quote)
        except _MALFORMED:
            return [text]
        pieces: list[str | int] = []
        end = 0
        for start, quote in starts:
            if start >= end:
                pieces += [text[end:start], numbers[quote]]
                end = start + len(quote)
        return [*pieces, text[end:]]


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _neighbour(near: Mapping[str, Any]) -> list[object]:
    return [str(near["id"]), str(near["stem"]), str(near["answer"]), _finite(near["similarity"])]


def _finite(value: float) -> float:
    if not isfinite(value):
        raise ValueError(value)
    return float(value)
