"""The question browser's data: what filters need, as plain JSON, and the answers, in blocks."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from math import ceil
from typing import Any

import numpy as np

from qa_bench.audit.findings import Audit, Flag
from qa_bench.audit.tables import FINDINGS
from qa_bench.errors import QABenchError
from qa_bench.evaluation.board import STEPS, Board
from qa_bench.evaluation.measures import MISSING, misses
from qa_bench.evaluation.rankings import CAUSES
from qa_bench.evaluation.rows import Row
from qa_bench.evaluation.slices import WEAK_POINTS, Slice
from qa_bench.page.answers import Answer, Passages
from qa_bench.page.packing import ITEMS_PER_BLOCK, Block, json_block, passage_blocks
from qa_bench.page.plots import shown_slices
from qa_bench.report.table import Cell, Table
from qa_bench.retrieval.index import open_index
from qa_bench.retrieval.lucene.indexer import analyzer_name
from qa_bench.run import Run
from qa_bench.runs.workspace import Workspace

MOST_QUESTIONS = 20_000
"""Of one exam. A page of all might not open."""
MOST_BYTES = 250_000_000
"""Of the stored evidence that a page shows. The page is about a tenth of that."""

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
        for found in (found for found in self.findings if found["name"] == name):
            link = {"exam": self.title, "slice": found["value"]}
            if header == "Question" and row[place].text in self._places:
                return link | {"q": row[place].text}
            return link if place == 0 else {}
        if header == "Question" and row[place].text in self._places:
            return {"exam": self.title, "q": row[place].text}
        kind = next((step for step, title in STEPS.items() if title == header), header.lower())
        shorts = (self.board.short(row) for row in self.board.rows if row.label == name)
        named = (f"{short}: {key}" for short in shorts for key in (f"{kind} read", kind))
        known = {failure["value"] for failure in self.failures}
        value = next((each for each in named if each in known), "")
        return {"exam": self.title, "failure": value} if value else {}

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

    def _list(self, group: str, key: str, name: str, places: list[int], about: str) -> Any:
        listed = [place for place in places if place < len(self.questions)]
        names = {"value": f"{group}: {key}", "group": group, "name": name}
        return {**names, "places": listed, "about": about or f"{group}: {name}."}

    def _findings(self) -> Iterator[Any]:
        for finding, name in FINDINGS.items():
            ids = self._places.keys() & self.audit.ids(finding) if self.audit else ()
            if places := sorted(map(self._places.__getitem__, ids)):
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
            if places := sorted(map(self._places.__getitem__, self._places.keys() & ids)):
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
                shown[run] = Answer(run, questions[question.id], labels, passages).shown(explain)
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
