"""A ranking that is already made, as a retriever: a TREC file, or a stored retrieval."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from qa_bench.errors import QABenchError
from qa_bench.exam import Question
from qa_bench.exams.draft import quoted
from qa_bench.exams.files import read_lines
from qa_bench.exams.trec import run_entries
from qa_bench.files.manifests import MANIFEST
from qa_bench.files.run_folder import read_run, read_run_manifest
from qa_bench.files.trec_files import GOLD_TAG, KEY_TAG, PASSAGES, RUN, option_topic, trec_word
from qa_bench.parts.declaration import Needs, Provenance
from qa_bench.passage import Passage
from qa_bench.retrieval.index import Index
from qa_bench.retrieval.retriever import Hit, Hits, Retriever
from qa_bench.run import Manifest
from qa_bench.settings import Settings

ScoredIds = list[tuple[str, float]]


class RunFileSettings(Settings):
    file: str


class RunFile(Retriever):
    """A passage-level TREC run. Its topics are questions, or options as in `option-topics.tsv`."""

    settings: RunFileSettings
    named_by = "file"
    quick = True

    @classmethod
    def needs(cls, settings: RunFileSettings) -> Needs:
        if stored := _stored(settings):
            return Needs(index=bool(stored.index), index_name=stored.index, key=stored.used_key)
        return Needs(index=True, key=_parsed(settings).tag.endswith(KEY_TAG))

    @classmethod
    def provenance(cls, settings: RunFileSettings) -> Provenance:
        stored = _stored(settings)
        return Provenance(
            files={"file": Path(settings.file)},
            ceiling=stored.ceiling if stored else _parsed(settings).tag.endswith(GOLD_TAG),
            caveats=tuple(stored.caveats) if stored else (),
        )

    @classmethod
    def check_exam(cls, settings: RunFileSettings, questions: Sequence[Question]) -> list[str]:
        file, ranked = Path(settings.file), _parsed(settings).rankings
        if _stored(settings):
            # Two splits may number their questions alike.
            stems = {q.id: q.stem for q in read_run(file.parent).exam.questions}
            if any(stems.get(q.id, q.stem) != q.stem for q in questions):
                raise QABenchError(f"{file.parent} is a retrieval for other questions than these.")
        if getattr(settings, "query", "") == "stem" and all("#" in topic for topic in ranked):
            raise QABenchError(f"{file} ranks passages for each option. Leave out query=stem.")
        lacking = [q for q in questions if not any(_of_options(ranked, q))]
        if len(lacking) == len(questions):
            raise QABenchError(
                f"{file} ranks passages for none of these questions: its ids are like "
                f"{quoted(next(iter(ranked), ''))}, and the exam's like {quoted(questions[0].id)}."
            )
        message = f"{file.name} has no passage for {len(lacking)} of the questions."
        doubt = f"In {file.name}, scores do not fall from line to line, yet they give the order."
        doubtful = _parsed(settings).upside_down and not _stored(settings)
        return [message] * bool(lacking) + [doubt] * doubtful

    @classmethod
    def same_for_all_options(cls, settings: RunFileSettings) -> bool:
        return not any("#" in topic for topic in _parsed(settings).rankings)

    @classmethod
    def _depth(cls, settings: RunFileSettings) -> int:
        if stored := _stored(settings):
            return int(stored.settings.get("hits", 0))
        return max(map(len, _parsed(settings).rankings.values()), default=0)

    def __init__(self, index: Index) -> None:
        super().__init__(index)
        if (stored := _stored(self.settings)) and index and stored.inputs.index != index.identity:
            then = {id_: p.text for id_, p in self._own_passages.items() if "#" in id_}
            if moved := [
                id_ for id_, p in index.find(then).items() if then[id_] not in ("", p.text)
            ]:
                raise QABenchError(
                    f"The passage {quoted(moved[0])} is other text in the index {index.name} than "
                    f"it was for {self.settings.file}. Repeat that retrieval."
                )

    def search_options(self, questions: Sequence[Question], k: int) -> list[list[Hits]]:
        ranked = _parsed(self.settings).rankings
        rows = [[ranking[:k] for ranking in _of_options(ranked, q)] for q in questions]
        ids = dict.fromkeys(id_ for row in rows for ranking in row for id_, _ in ranking)
        held = self._passages(list(ids))
        return [
            [[Hit(*held[id_][:2], score, held[id_].source) for id_, score in r] for r in row]
            for row in rows
        ]

    def _passages(self, ids: list[str]) -> dict[str, Passage]:
        """By each id as the file spells it: as it stands, or percent-encoded as we write it."""
        spellings = [*ids, *map(unquote, ids)]
        held = self.index.find(spellings) if self.index else self._own_passages
        lacking = [id_ for id_ in ids if id_ not in held and unquote(id_) not in held]
        held |= {id_: Passage(unquote(id_), "") for id_ in lacking}
        for id_ in lacking if self.index and 2 * len(lacking) > len(ids) else ():
            raise QABenchError(
                f"{self.settings.file} ranks the passage {quoted(id_)}, which is not in the index "
                f"{self.index.name}, whose ids are like {quoted(next(self.index.passages()).id)}. "
                "Give --index the corpus that was searched."
            )
        return {id_: held.get(id_) or held[unquote(id_)] for id_ in ids}

    @cached_property
    def _own_passages(self) -> dict[str, Passage]:
        """A stored retrieval holds its best passages itself, and all if it had no index."""
        evidence = read_run(Path(self.settings.file).parent).evidence.values()
        passages = (passage for each in evidence for passage in each.get("passages", ()))
        return {p["id"]: Passage(p["id"], p["text"], p["source"]) for p in passages}


def _of_options(ranked: dict[str, ScoredIds], question: Question) -> list[ScoredIds]:
    """Another tool may have written our topic ids, or the exam's own."""
    whole = ranked.get(trec_word(question.id)) or ranked.get(question.id, [])
    return [ranked.get(option_topic(question, label), whole) for label in question.labels] or [
        whole
    ]


def _stored(settings: RunFileSettings) -> Manifest | None:
    file = Path(settings.file)
    if file.name != RUN or not file.with_name(MANIFEST).is_file():
        return None
    manifest = read_run_manifest(file.parent)
    if manifest.stage != "retrieval":
        raise QABenchError(
            f"{file.parent} ranks options, not passages. Store a ranking with `qa-bench retrieve`."
        )
    return manifest


class _File(NamedTuple):
    rankings: dict[str, ScoredIds]
    tag: str
    upside_down: bool
    """Whether the scores of most topics never fall from line to line, as distances would not."""


def _parsed(settings: RunFileSettings) -> _File:
    status = (file := Path(settings.file)).stat()
    if _stored(settings) and file.with_name(PASSAGES).is_file():
        file = file.with_name(PASSAGES)
    return _read(file, status.st_ino, status.st_ctime_ns)


@lru_cache(maxsize=2)
def _read(file: Path, *version: int) -> _File:
    """In `trec_eval`'s order: by score, and then by id, both from the highest."""
    found: dict[str, dict[str, float]] = defaultdict(dict)
    tag = ""
    for entry in run_entries(read_lines(file, None), file):
        if entry.label in found[entry.id]:
            raise QABenchError(
                f"{file}, {entry.place}: the passage {quoted(entry.label)} is ranked twice for "
                f"{quoted(entry.id)}. Keep one run in the file, and each passage once."
            )
        found[entry.id][entry.label], tag = float(entry.value), entry.system
    rankings = {
        topic: sorted(scores.items(), key=lambda pair: pair[::-1], reverse=True)
        for topic, scores in found.items()
    }
    rows = [list(scores.values()) for scores in found.values() if len(scores) > 2]
    return _File(rankings, tag, 2 * sum(row == sorted(row) for row in rows) > len(rows))
