"""A system's answer to one question, and its evidence, in the shapes that the page draws."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import isfinite
from typing import Any

from qa_bench.evaluation.retrieval import gold_read
from qa_bench.exam import Question
from qa_bench.run import Run
from qa_bench.runs.folder import score_text
from qa_bench.special import rotations

Passages = dict[tuple[str, str, str], int]
"""A number for each (id, source, text), so that the page holds a passage once."""

_MOST_RANKED = 10


@dataclass(frozen=True)
class Answer:
    run: Run
    question: Question
    """As this run holds it. Runs on one exam may hold its options in different orders."""
    labels: Sequence[str]
    """In the page's order."""
    passages: Passages

    def shown(self) -> dict[str, Any]:
        """A user's Runner may put anything under any key. What has no known shape is `other`."""
        shown: dict[str, Any] = {}
        scores = self.run.scores.get(self.question.id)
        if scores is not None and not self._is_retrieval:
            shown["scores"] = [float(score_text(score)) for score in self._ordered(scores.tolist())]
        for key, value in self._evidence.items():
            try:
                shown[key] = self._known(key, value)
            except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
                shown.setdefault("other", []).append([key, plain_text(value)])
        judged = self.run.manifest.gold and self.question.id in self.run.exam.gold
        if judged and shown.keys() & {"passages", "read", "ranking"}:
            shown["gold"] = self._gold(shown)
        return shown

    @property
    def _evidence(self) -> Mapping[str, Any]:
        return self.run.evidence.get(self.question.id, {})

    @property
    def _is_retrieval(self) -> bool:
        return self.run.manifest.stage == "retrieval"

    def _known(self, key: str, value: Any) -> object:
        match key, value:
            case "passages", list() | tuple() if self._is_retrieval:
                scores = dict(self._evidence["ranking"])
                return [[self._cited(p), _number(scores[p["id"]])] for p in value[:_MOST_RANKED]]
            case "passages", list() | tuple():
                return [[self._cited(passage), _option_scores(passage)] for passage in value]
            case "ranking", list() | tuple() if self._is_retrieval:
                return len(value)
            case "read", list() | tuple():
                return len(set(value))
            case "neighbours", list() | tuple():
                return list(map(_neighbour, value))
            case "dropped" | "unknown", list() | tuple():
                return list(map(plain_text, value))
            case "parts", dict():
                return [
                    [name, self._ordered(list(map(_number, row)))] for name, row in value.items()
                ]
            case "rotations", list():
                return list(self._choices(value))
            case "prompt", str():
                return [["", self._quoting(value)]]
            case "prompt", list():
                return [[str(m["role"]), self._quoting(plain_text(m["content"]))] for m in value]
            case "usage" | "request", dict():
                return ", ".join(f"{name}: {plain_text(part)}" for name, part in value.items())
            case (
                "note" | "reply" | "reasoning" | "finish_reason" | "model" | "unanswered",
                str() | None,
            ):
                return value
        raise ValueError(key)

    def _ordered(self, row: Sequence[float]) -> list[float]:
        by_label = dict(zip(self.question.labels, row, strict=True))
        return [by_label[label] for label in self.labels]

    def _cited(self, passage: Mapping[str, Any]) -> int:
        content = str(passage["id"]), str(passage.get("source") or ""), str(passage["text"])
        return self.passages.setdefault(content, len(self.passages))

    def _gold(self, shown: Mapping[str, Any]) -> list[list[int]]:
        """Each gold passage with its place, from 1, among those ranked or read. 0 is missed."""
        if "ranking" in shown:
            ids = [id_ for id_, _ in self._evidence["ranking"]]
        elif "read" in shown:
            ids = self._evidence["read"]
        else:
            ids = [passage["id"] for passage in self._evidence["passages"]]
        places = {id_: place for place, id_ in enumerate(ids, 1)}
        gold = self.run.gold.get(self.question.id, ())
        if "ranking" not in shown:  # a copy under another id was read in its place
            copies = zip(gold, gold_read(self.run, self.question.id), strict=True)
            texts = {p["text"]: places.get(p["id"], 0) for p in self._evidence.get("passages", ())}
            places = {p.id: texts.get(p.text, 0) for p, read in copies if read} | places
        return [[self._cited(passage._asdict()), places.get(passage.id, 0)] for passage in gold]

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
            numbers = {p["text"]: self._cited(p) for p in self._evidence.get("passages", ())}
            starts = sorted((text.find(quote), quote) for quote in numbers if quote)
        except (AttributeError, LookupError, TypeError):
            return [text]
        pieces: list[str | int] = []
        end = 0
        for start, quote in starts:
            if start >= end:
                pieces += [text[end:start], numbers[quote]]
                end = start + len(quote)
        return [*pieces, text[end:]]


def plain_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _option_scores(passage: Mapping[str, Any]) -> list[list[object]]:
    return [[label, _number(score)] for label, score in passage.get("scores", {}).items()]


def _neighbour(near: Mapping[str, Any]) -> list[object]:
    return [str(near["id"]), str(near["stem"]), str(near["answer"]), _number(near["similarity"])]


def _number(value: float) -> float:
    if not isfinite(value):
        raise ValueError(value)
    return float(value)
