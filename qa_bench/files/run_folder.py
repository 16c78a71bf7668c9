"""A run's folder: the files that people and other tools read, and those that open it quickly.

`answers.jsonl` is most of the bytes. Of all the runs on one exam, only the first is read for its
questions, and evidence is read when it is asked for. Figures need only the small files in
`fields/`, of which each holds one field of `Run`.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from hashlib import file_digest
from itertools import accumulate
from os import fstat
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote
from weakref import WeakValueDictionary

import numpy as np
from pydantic_core import from_json, to_json

from qa_bench.exam import Exam, Gold, Option, Question, once_per_exam
from qa_bench.files.hashing import digest_path
from qa_bench.files.manifests import (
    MANIFEST,
    DamagedError,
    has_our_manifest,
    read_manifest,
    reading,
    versioned_json,
    write_manifest,
)
from qa_bench.files.trec_files import (
    OPTION_TOPICS,
    PASSAGES,
    PREDICTIONS,
    QRELS,
    RUN,
    TOPICS,
    predictions,
    text_files,
)
from qa_bench.files.upgrade import FORMAT, needs_evidence, upgrade
from qa_bench.files.writing import csv_text, opening, write_file
from qa_bench.passage import Passage
from qa_bench.progress import log
from qa_bench.run import FlatScores, Manifest, Run, flat

ANSWERS = "answers.jsonl"
TUNED = "tuned"

_SCORES, _EXAM_GOLD = "fields/scores.f32", "fields/exam-gold.json"
_EVIDENCE = b',"evidence":{'
"""It opens a record's last field, and can stand in no text."""
_exams: WeakValueDictionary[object, Exam] = WeakValueDictionary()

_FIELDS: dict[str, Callable[[Any], Any]] = {
    "texts": str,
    "hits": lambda hits: list(map(tuple, hits)),
    "rankings": lambda hits: list(map(tuple, hits)),
    "qrels": dict,
    "deeper": dict,
    "stretches": list,
    "verdicts": float,
    "corrections": float,
    "lacking": lambda pieces: tuple(map(Gold.from_record, pieces)),
    "gold": lambda passages: tuple(Passage(*passage) for passage in passages),
}
"""Each field of `Run` that has a JSON file, and what makes one question's value from that."""

_score_text = "%.9g".__mod__
"""Nine significant digits, which is what a 32-bit float needs to be read back unchanged."""


def write_run(folder: Path, run: Run) -> None:
    """Fill an empty folder."""
    (folder / "fields").mkdir()
    options = flat(run.exam)
    scores, scored = options.scores(run.scores)
    texts = list(map(_score_text, scores.tolist()))
    files: dict[str, Iterable[bytes]] = {
        **{name: ["".join(lines).encode()] for name, lines in text_files(run, texts).items()},
        ANSWERS: _answer_lines(run, texts),
        _SCORES: [np.where(scored[options.question], scores, np.nan).astype("<f4").tobytes()],
    }
    fields = {name: getattr(run, name) for name in _FIELDS}
    fields |= {"lacking": _records(run.lacking), "exam-gold": _records(run.exam.gold)}
    for name, values in fields.items():
        if values and not (name == "hits" and values == run.rankings):
            files[f"fields/{name}.json"] = [to_json(dict(values))]
    for name, chunks in files.items():
        with (folder / name).open("wb") as stream:
            stream.writelines(chunks)
    if run.tuned:
        mark_tuned(folder)
    record = run.manifest.model_dump(mode="json") | {
        "task": run.exam.task,
        "answering": run.exam.answering,
        "hits": "rankings" if run.hits and "fields/hits.json" not in files else "hits",
        "files": {name: digest_path(folder / name) for name in files},
        "sizes": {name: (folder / name).stat().st_size for name in files},
    }
    write_manifest(folder, FORMAT, record)


def read_run_manifest(folder: Path) -> Manifest:
    with reading("run", folder):
        return Manifest.model_validate(upgrade(read_manifest(folder, FORMAT)))


def open_run(folder: Path) -> Run:
    """The run, with each field read when it is first used."""
    with reading("run", folder):
        record = read_manifest(folder, FORMAT)
        files = _Files(folder, record)
        if record["format"] < FORMAT:
            record = upgrade(record | {"answers": files.answers(needs_evidence(record))})
        exam = _exam(record, files)
        scores = record["scores"] if "scores" in record else files.read(_SCORES)
        sources = {name: name for name in _FIELDS} | {"hits": record.get("hits", "hits")}
        fields: dict[str, Any] = {
            name: _Field(partial(_field, name, files, source, record.get("fields", {})))
            for name, source in sources.items()
        }
        return Run(
            unquote(folder.resolve().name),
            Manifest.model_validate(record),
            exam,
            FlatScores(flat(exam), np.frombuffer(scores, "<f4")),
            _Evidence(files, flat(exam).places, record.get("moved")),
            path=folder,
            tuned=(folder / TUNED).exists(),
            **fields,
        )


def read_run(folder: Path) -> Run:
    return loaded(open_run(folder))


def loaded(run: Run) -> Run:
    """The run in plain dicts, which outlast whatever happens to its folder."""
    fields: dict[str, Any] = {n: dict(getattr(run, n).items()) for n in (*_FIELDS, "scores")}
    return replace(run, evidence=dict(run.evidence.items()), **fields)


def our_files(folder: Path) -> list[str] | None:
    """The files that we wrote in a run's folder, even a damaged one. None if it is no run's."""
    first = opening(folder / ANSWERS).partition(b"\n")[0]
    if not (has_our_manifest(folder) or re.match(rb'\{"id":.*"stem":.*"metadata":', first)):
        return None
    with suppress(DamagedError), reading("run", folder):
        return [MANIFEST, TUNED, *dict.keys(read_manifest(folder, FORMAT)["files"])]
    texts = (RUN, QRELS, PASSAGES, PREDICTIONS, TOPICS, OPTION_TOPICS)
    return [MANIFEST, TUNED, ANSWERS, *texts, "fields/*"]


def repair_predictions(run: Run) -> None:
    """People open and save this file, and nothing is read from it, so it is just written again."""
    assert run.path is not None
    file, expected = run.path / PREDICTIONS, read_manifest(run.path, FORMAT)["files"]
    whole = file.is_file() and digest_path(file) == expected.get(PREDICTIONS)
    if whole or run.task == "retrieval":
        return
    right = csv_text(predictions(run)).encode()
    if not file.is_file() or file.read_bytes() != right:
        log.warning("%s was missing or changed, so it is written again.", file)
        write_file(file, right)


def corrected_at(folder: Path) -> int:
    """When the user's verdicts on a run were last saved; 0 if it has none."""
    with suppress(FileNotFoundError):
        return (folder / "fields/corrections.json").stat().st_mtime_ns
    return 0


def mark_tuned(folder: Path) -> None:
    """Record that settings were chosen by this run's score, so that every table can say so."""
    write_file(folder / TUNED, "An experiment chose these settings by this run's score.\n")


class _Files:
    """A run's files. Each is checked when it is read, and at once if it looks touched."""

    def __init__(self, folder: Path, record: Mapping[str, Any]) -> None:
        self.folder, self.hashes = folder.absolute(), record["files"]
        self._checked: set[object] = set()
        written, sizes = (folder / MANIFEST).stat().st_mtime_ns, record.get("sizes", {})
        for name in self.hashes.keys() - {PREDICTIONS}:
            status = (folder / name).stat()
            if status.st_size != sizes.get(name) or status.st_mtime_ns > written:
                with (folder / name).open("rb") as stream:
                    self._check(name, stream)

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        with reading("run", self.folder), (self.folder / name).open("rb") as stream:
            self._check(name, stream)
            yield stream

    def read(self, name: str) -> bytes:
        with self.open(name) as stream:
            return stream.read()

    def json(self, name: str) -> Any:
        return from_json(self.read(name)) if name in self.hashes else {}

    def answers(self, evidence: bool) -> Iterator[dict[str, Any]]:
        with self.open(ANSWERS) as stream:
            for line in stream:
                end = -1 if evidence else line.find(_EVIDENCE)
                yield from_json(line if end < 0 else line[:end] + b"}")

    def _check(self, name: str, stream: Any) -> None:
        status = fstat(stream.fileno())
        if (version := (name, status.st_ino, status.st_ctime_ns)) not in self._checked:
            if file_digest(stream, "sha256").hexdigest() != self.hashes[name]:
                raise ValueError(f"{name} has changed since it was written")
            self._checked.add(version)
            stream.seek(0)


class _Field(Mapping[str, Any]):
    def __init__(self, load: Callable[[], dict[str, Any]]) -> None:
        self._load = load

    @cached_property
    def _values(self) -> dict[str, Any]:
        return self._load()

    def __getitem__(self, id_: str) -> Any:
        return self._values[id_]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


def _field(name: str, files: _Files, source: str, upgraded: Mapping[str, Any]) -> dict[str, Any]:
    stored = upgraded[source] if source in upgraded else files.json(f"fields/{source}.json")
    return {id_: _FIELDS[name](value) for id_, value in stored.items()}


class _Evidence(Mapping[str, Any]):
    """One question's is read at a time, and none is held in memory."""

    def __init__(self, files: _Files, places: Mapping[str, int], moved: str | None) -> None:
        self._files, self._places, self._moved = files, places, moved

    @cached_property
    def _starts(self) -> list[int]:
        with self._files.open(ANSWERS) as stream:
            return [0, *accumulate(map(len, stream))]

    def __getitem__(self, id_: str) -> Any:
        start = self._starts[self._places[id_]]
        with self._files.open(ANSWERS) as stream:
            stream.seek(start)
            evidence = from_json(stream.readline())["evidence"]
        evidence.pop(self._moved, None)
        return evidence

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


def _exam(record: Mapping[str, Any], files: _Files) -> Exam:
    """Runs of one exam share it in memory."""
    task, answering = record.get("task", ""), record.get("answering", "")
    name, split, upgraded = record["dataset"], record["split"], record.get("fields", {})
    same = name, split, record["inputs"]["exam"], record["exam_hash"], task, answering
    version = same, files.hashes.get(_EXAM_GOLD) or upgraded.get("exam-gold-hash")
    if (exam := _exams.get(version)) is not None:
        return exam
    stored = upgraded.get("exam-gold") or files.json(_EXAM_GOLD)
    gold = {id_: _FIELDS["lacking"](pieces) for id_, pieces in stored.items()}
    if (exam := _exams.get(same)) is None:
        questions, key, references, metadata = [], {}, {}, {}
        for own in record.get("answers") or files.answers(evidence=False):
            options = tuple([Option(o["label"], o["text"]) for o in own.get("options", ())])
            questions.append(
                Question(id_ := own["id"], own["stem"], options, own.get("context", ""))
            )
            if own.get("answers") is not None and options:
                key[id_] = _labels(*own["answers"])
            elif own.get("answers") is not None:
                references[id_] = tuple(own["answers"])
            if own["metadata"]:
                metadata[id_] = own["metadata"]
        whole = key if len(key) == len(questions) else None
        exam = Exam(
            name, split, tuple(questions), whole, metadata, (), {}, references, task, answering
        )
    exam = _exams[version] = _exams[same] = replace(exam, gold=gold)
    return exam


@lru_cache(maxsize=1000)
def _labels(*labels: str) -> frozenset[str]:
    """Few keys differ, and a set is large."""
    return frozenset(labels)


def _records(gold: Mapping[str, Iterable[Gold]]) -> dict[str, list[dict[str, Any]]]:
    return {id_: [piece.record() for piece in own] for id_, own in gold.items()}


@once_per_exam
def _open_records(exam: Exam) -> list[bytes]:
    """Each question's JSON, less its last brace. Here "evidence" is the system's, not the gold."""
    return [to_json(record)[:-1] for record in replace(exam, gold={}).records()]


def _answer_lines(run: Run, texts: Sequence[str]) -> Iterator[bytes]:
    scores, firsts = list(map(float, texts)), flat(run.exam).firsts.tolist()
    for question, start, first in zip(
        run.exam.questions, _open_records(run.exam), firsts, strict=True
    ):
        id_, own = question.id, scores[first : first + len(question.options)]
        answer: dict[str, Any] = {"scores": own if id_ in run.scores else None}
        if id_ in run.texts:
            answer["text"] = run.texts[id_]
        answer["evidence"] = run.evidence.get(id_, {})
        yield b"%b,%b\n" % (start, to_json(answer, inf_nan_mode="null")[1:])


def relabel(folder: Path, label: str | None) -> None:
    record: dict[str, Any] = read_manifest(folder, FORMAT) | {"label": label}
    write_file(folder / MANIFEST, versioned_json(record.pop("format"), record))
