"""The question browser's data: what filters need, as plain JSON, and the answers, in blocks."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from math import ceil, isfinite
from typing import Any

import numpy as np

from qa_bench.audit.findings import FINDINGS, Audit, Flag
from qa_bench.errors import QABenchError
from qa_bench.evaluation.board import STEPS, Board
from qa_bench.evaluation.measures import MISSING, misses
from qa_bench.evaluation.rankings import CAUSES
from qa_bench.evaluation.rows import Row
from qa_bench.evaluation.slices import WEAK_POINTS, Slice
from qa_bench.exam import Question
from qa_bench.page.packing import ITEMS_PER_BLOCK, Block, json_block, passage_blocks
from qa_bench.page.plots import shown_slices
from qa_bench.passage import Passage, locate, piece_id
from qa_bench.report.table import Cell, Table
from qa_bench.retrieval.index import open_index
from qa_bench.retrieval.lucene.indexer import analyzer_name
from qa_bench.run import Run
from qa_bench.runs.workspace import Workspace
from qa_bench.special import rotations

MOST_QUESTIONS = 20_000
"""Of one exam. A page of all might not open."""
MOST_BYTES = 250_000_000
"""Of the stored evidence that a page shows. The page is about a tenth of that."""

Passages = dict[Passage, int]
"""A number for each, so that the page holds a passage once."""

_MOST_RANKED = 10
_MALFORMED = (AttributeError, LookupError, OverflowError, TypeError, ValueError)
_SOURCES = {"in-corpus": "passage ", "uncovered": "best passage "}
_WEAK_POINTS = {
    "short-answer": "The right answer has at most two words.",
    "numeric-answer": "The right answer is a number, perhaps with a unit.",
    "all-or-none": "An option is like “all of the above”, “none of these” or “both A and B”.",
    "negated-stem": "The stem’s last sentence has a word such as “not”, “except” or “least”.",
}


class Browser:
    """One board's questions, and the lists of them that a link can name. `runs` are the page's."""

    def __init__(self, board: Board, title: str, audit: Audit | None, runs: Sequence[Run]) -> None:
        self.board, self.title, self.audit = board, title, audit
        self.questions = board.exam.questions[:MOST_QUESTIONS]
        self._places = {question.id: place for place, question in enumerate(self.questions)}
        stored = sum(f.stat().st_size for run in runs if run.path for f in run.path.glob("*.jsonl"))
        self.explained = min(
            len(self.questions), ceil(len(board.exam) * MOST_BYTES / (stored or 1))
        )
        """How many of the questions have their evidence on the page."""
        self.slices = shown_slices(board)
        self.failures = [each for row in board.rows for each in self._failures(row)]
        self.findings = list(self._findings())

    @property
    def left_out(self) -> str:
        total, listed = len(self.board.exam), len(self.questions)
        limits = [f"lists only the first {listed:,}"] * (listed < total)
        limits += [f"has evidence for only the first {self.explained:,}"] * (
            self.explained < listed
        )
        return bool(limits) * (
            f"Every figure is of all {total:,} questions, but the page {', and '.join(limits)}. "
            "The rest is in each run's folder."
        )

    def index(self) -> dict[str, Any]:
        """The questions, and all that they can be filtered by."""
        exam = self.board.exam
        records = dict(zip(self._places, exam.records(), strict=False))
        contexts: dict[str, int] = {}
        for id_, record in records.items():
            record.pop("evidence", None)  # each answer has its own index's gold passages
            if id_ in exam.references:
                record["references"] = record.pop("answers")
            if "context" in record:
                record["context"] = contexts.setdefault(record["context"], len(contexts))
        for flag in self.audit.flags if self.audit else ():
            if flag.id in records:
                records[flag.id].setdefault("flags", []).append(self._flag(flag))
        slices = [
            self._list(part.field, part.name, part.name, part.places.tolist(), self.meaning(part))
            for part in self.slices
        ]
        return {
            "measure": self.board.lead.title,
            "verdicts": self.board.lead.share and self.board.lead.name != "F1",
            "answering": exam.answering,
            "explained": self.explained,
            "questions": list(records.values()),
            "contexts": list(contexts),
            "systems": list(map(self._system, self.board.rows)),
            "slices": [*slices, *self.findings],
            "failures": self.failures,
        }

    def meaning(self, part: Slice) -> str:
        """Empty for a slice whose name says it all."""
        return _WEAK_POINTS.get(part.name, "") if part.field in (WEAK_POINTS, part.name) else ""

    def link(self, table: Table, row: Sequence[Cell], place: int) -> dict[str, str]:
        """Where a cell of a table leads, if it counts or names some questions."""
        name, header = row[0].text, table.columns[place].name
        slices = {found["name"]: {"slice": found["value"]} for found in self.findings}
        link = {"exam": self.title, **slices.get(name, {})}
        if header == "Question" and row[place].text in self._places:
            return link | {"q": row[place].text}
        if "slice" in link:
            return link if place == 0 else {}
        kind = next((step for step, title in STEPS.items() if title == header), header.lower())
        shorts = (self.board.short(row) for row in self.board.rows if row.label == name)
        named = (f"{short}: {key}" for short in shorts for key in (f"{kind} read", kind))
        known = {failure["value"] for failure in self.failures}
        value = next((each for each in named if each in known), "")
        return link | {"failure": value} if value else {}

    def _system(self, row: Row) -> dict[str, Any]:
        lead, count = self.board.lead, len(self.questions)
        missing = row.values(MISSING)[:count] if row.has(MISSING) else np.zeros(count)
        values = row.values(lead)[:count].round(12) if self.board.scored else None
        return {
            "label": self.board.short(row),
            "seeds": [run.manifest.inputs.seed for run in row.runs],
            "values": None if values is None else values.tolist(),
            "refused": np.flatnonzero(missing == 1).tolist(),
            "unanswered": np.flatnonzero(missing > 0).tolist(),
        }

    def _places_of(self, ids: Iterable[str]) -> list[int]:
        return sorted(self._places[id_] for id_ in ids if id_ in self._places)

    def _list(self, group: str, key: str, name: str, places: list[int], about: str) -> Any:
        listed = [place for place in places if place < len(self.questions)]
        names = {"value": f"{group}: {key}", "group": group, "name": name}
        return {**names, "places": listed, "about": about or f"{group}: {name}."}

    def _findings(self) -> Iterator[Any]:
        for finding, name in FINDINGS.items():
            if places := self._places_of(self.audit.ids(finding) if self.audit else ()):
                about = "Flagged by the audit. Each question shows why."
                yield self._list("audit", finding, name, places, about)

    def _failures(self, row: Row) -> Iterator[Any]:
        """The questions behind each figure of its verdict, then its misses by what it read."""
        short, verdict = self.board.short(row), self.board.verdict(row)
        for step, gap in verdict.gaps.items() if verdict else ():
            if len(gap.places):
                about = gap.test and (
                    f"{short}: {STEPS[step]}. These {gap.test.wins:,} count towards it, and "
                    f"{gap.test.losses:,} others against it."
                )
                yield self._list(short, step, STEPS[step], list(map(int, gap.places)), about or "")
        seeds = list(map(misses, row.runs))
        for kind, name in CAUSES.items():
            ids = {id_ for own in seeds for id_, each in own.items() if each == kind}
            if places := self._places_of(ids):
                yield self._list(short, kind, f"Wrong: {name}", places, "")
        # The table by evidence read also counts the misses whose evidence the corpus lacks.
        wrong = {self._places.get(id_) for own in seeds for id_ in own}
        lacks = any("lacking" in own.values() for own in seeds)
        for amount, share in self.board.reading(row).items() if lacks else ():
            if places := [place for place in share.places.tolist() if place in wrong]:
                name = f"Wrong: {amount} of the evidence read, for any cause"
                yield self._list(short, f"{amount} read", name, places, "")

    def _flag(self, flag: Flag) -> dict[str, object]:
        is_question = flag.finding in ("duplicate", "near-duplicate") and flag.where in self._places
        return {
            "name": FINDINGS[flag.finding],
            "where": flag.where and _SOURCES.get(flag.finding, "") + flag.where,
            "match": flag.text,
            "similarity": flag.similarity,
            "q": flag.where if is_question else None,
        }


def packed_blocks(workspace: Workspace, browsers: Sequence[Browser]) -> Iterator[Block]:
    """Each question's answers by system and seed, then the passages that they cite."""
    passages: Passages = {}
    analyzers: set[str] = set()
    analyzer = cache(lambda run: _analyzer(workspace, run))
    asked: list[str] = []
    for number, browser in enumerate(browsers):
        board, answers = browser.board, []
        own = {run: {q.id: q for q in run.exam.questions} for run in board.runs}
        for place, question in enumerate(browser.questions, 1):
            labels, explain, shown = question.labels, place <= browser.explained, {}
            for run, questions in own.items():
                shown[run] = _Answer(run, questions[question.id], labels, passages).shown(explain)
                if "passages" in shown[run]:
                    shown[run]["analyzer"] = analyzer(run)
                    analyzers.add(analyzer(run))
            answers.append([[shown[run] for run in row.runs] for row in board.rows])
            asked += [question.stem, *(option.text for option in question.options)]
            asked += board.exam.references.get(question.id, ())
            if len(answers) == ITEMS_PER_BLOCK or place == len(browser.questions):
                yield json_block(f"answers-{number}-{(place - 1) // ITEMS_PER_BLOCK}", answers)
                answers = []
    yield from passage_blocks(list(passages), asked, sorted(analyzers))


def _analyzer(workspace: Workspace, run: Run) -> str:
    """That of the run's index or, where it has none or that is gone, of its language."""
    with suppress(QABenchError):
        if run.manifest.index:
            return open_index(workspace.index_folder(run.manifest.index)).analyzer_name
    with suppress(QABenchError):
        return analyzer_name(run.manifest.inputs.language or "en", ours=True)
    return "en"


@dataclass(frozen=True)
class _Answer:
    """A system's answer to one question, and its evidence, in the shapes that the page draws."""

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
