"""The run folder."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from weakref import WeakValueDictionary

import numpy as np
from pydantic_core import from_json, to_json

from qa_bench.exam import Exam, Gold, Option, Question
from qa_bench.flat import flat
from qa_bench.passage import Passage
from qa_bench.progress import log
from qa_bench.run import Manifest, Run
from qa_bench.workspace import trec
from qa_bench.workspace.atomic import write_file
from qa_bench.workspace.hashing import digest_path
from qa_bench.workspace.manifests import read_manifest, reading, write_manifest
from qa_bench.workspace.spreadsheet import csv_text

FORMAT = 2
RUN = "run.trec"
QRELS = "qrels.trec"
ANSWERS = "answers.jsonl"
PREDICTIONS = "predictions.csv"
TOPICS = "topics.tsv"
OPTION_TOPICS = "option-topics.tsv"
TUNED = "tuned"

Trim = Callable[[str, Callable[[], Any], tuple[Passage, ...]], Mapping[str, Any]]
"""What to keep of a question's evidence, given its id, a way to read it, and its gold passages."""

_EVIDENCE = b',"evidence":{'
"""It opens a record's last field, which is most of the bytes, and can stand in no text."""
_exams: WeakValueDictionary[object, Exam] = WeakValueDictionary()
"""Runs of one exam share it in memory."""


def write_run(folder: Path, run: Run) -> None:
    """Fill an empty folder."""
    texts = list(map(trec.score_text, flat(run.exam).scores(run.scores)[0].tolist()))
    files = _trec_files(run, texts)
    if run.manifest.stage == "answers":
        files[PREDICTIONS] = [csv_text(_predictions(run))]
    for name, lines in files.items():
        with (folder / name).open("w", encoding="utf-8", newline="\n") as stream:
            stream.writelines(lines)
    with (folder / ANSWERS).open("wb") as answers:
        answers.writelines(_answer_lines(run, texts))
    if run.tuned:
        mark_tuned(folder)
    hashes = {name: digest_path(folder / name) for name in [*files, ANSWERS]}
    write_manifest(folder, FORMAT, {**run.manifest.model_dump(mode="json"), "files": hashes})


def read_run_manifest(folder: Path) -> Manifest:
    """Just the manifest, which is quick."""
    with reading("run", folder):
        return Manifest.model_validate(read_manifest(folder, FORMAT))


def read_run(folder: Path, trim: Trim | None = None) -> Run:
    """The whole run, once its files are shown to be as they were written."""
    manifest = read_run_manifest(folder)
    name = manifest.dataset, manifest.split, manifest.inputs.exam, manifest.exam_hash
    known = _exams.get(name)
    questions, key, metadata, wanted = [], {}, {}, {}
    scores, evidence, gold = {}, {}, {}
    with reading("run", folder):
        for file, expected in read_manifest(folder, FORMAT)["files"].items():
            if file != PREDICTIONS and digest_path(folder / file) != expected:
                raise ValueError(f"{file} has changed since it was written")
        with (folder / ANSWERS).open("rb") as stream:
            for place, line in enumerate(stream):
                head, cut, tail = line.partition(_EVIDENCE)
                record = from_json(head + b"}" if cut else line)
                id_ = record["id"] if known is None else known.questions[place].id
                if known is None:
                    options = tuple(Option(**option) for option in record["options"])
                    questions.append(
                        Question(id_, record["stem"], options, record.get("context", ""))
                    )
                    if record["answers"] is not None:
                        key[id_] = _labels(*record["answers"])
                    if record["metadata"]:
                        metadata[id_] = record["metadata"]
                if "gold" in record:
                    wanted[id_] = tuple(Gold(**each) for each in record["gold"])
                if "gold_passages" in record:
                    gold[id_] = tuple(Passage(**each) for each in record["gold_passages"])
                if record["scores"] is not None:
                    scores[id_] = np.array(record["scores"], np.float32)
                parse = (
                    partial(from_json, b"{" + tail.rstrip()[:-1])
                    if cut
                    else record["evidence"].copy
                )
                if own := trim(id_, parse, gold.get(id_, ())) if trim else parse():
                    evidence[id_] = own
    if known is None:
        keyed = len(key) == len(questions)
        exam = Exam(*name[:2], tuple(questions), key if keyed else None, metadata, evidence=wanted)
        _exams[name] = exam
    else:
        exam = known if known.evidence == wanted else replace(known, evidence=wanted)
    called, tuned = unquote(folder.resolve().name), (folder / TUNED).exists()
    return Run(called, manifest, exam, scores, evidence, path=folder, tuned=tuned, gold=gold)


@lru_cache(maxsize=1000)
def _labels(*labels: str) -> frozenset[str]:
    """Few keys differ, and a set is large."""
    return frozenset(labels)


def repair_predictions(run: Run) -> None:
    """People open and save this file, and nothing is read from it, so it is just written again."""
    assert run.path is not None
    file, expected = run.path / PREDICTIONS, read_manifest(run.path, FORMAT)["files"]
    whole = file.is_file() and digest_path(file) == expected.get(PREDICTIONS)
    if whole or run.manifest.stage != "answers":
        return
    right = csv_text(_predictions(run)).encode()
    if not file.is_file() or file.read_bytes() != right:
        log.warning("%s was missing or changed, so it is written again.", file)
        write_file(file, right)


def mark_tuned(folder: Path) -> None:
    """Record that settings were chosen by this run's score, so that every table can say so."""
    write_file(folder / TUNED, "An experiment chose these settings by this run's score.\n")


def _trec_files(run: Run, texts: Sequence[str]) -> dict[str, Iterable[str]]:
    """Those of a system rank options, and those of a retrieval passages."""
    if run.manifest.stage == "answers":
        ranked, judged = trec.option_files(run, texts)
        return {RUN: ranked, **({QRELS: judged} if run.exam.key else {})}
    return {
        RUN: trec.ranking_lines(run),
        **({QRELS: trec.gold_lines(run)} if run.gold else {}),
        TOPICS: trec.topic_lines(run),
        OPTION_TOPICS: trec.option_topic_lines(run.exam),
    }


def _answer_lines(run: Run, texts: Sequence[str]) -> Iterator[bytes]:
    scores = list(map(float, texts))
    for record, first in zip(run.exam.records(), flat(run.exam).firsts.tolist(), strict=True):
        own = scores[first : first + len(record["options"])]
        record["scores"] = own if record["id"] in run.scores else None
        if "evidence" in record:  # here that name is for the system's own
            record["gold"] = record.pop("evidence")
        if gold := run.gold.get(record["id"]):
            record["gold_passages"] = [passage._asdict() for passage in gold]
        record["evidence"] = run.evidence.get(record["id"], {})
        yield to_json(record, inf_nan_mode="null") + b"\n"


def _predictions(run: Run) -> Iterator[tuple[str, str]]:
    """The form that shared tasks take. A tie goes to the first, unless answers are sets."""
    sets = run.manifest.sets
    yield "id", "answer"
    for question in run.exam.questions:
        if question.id in run.scores:
            scores, options = run.scores[question.id].tolist(), question.options
            top = max(scores)
            if sets:
                pairs = zip(options, scores, strict=True)
                yield question.id, ";".join(option.label for option, score in pairs if score == top)
            else:
                yield question.id, options[scores.index(top)].label
