"""The run folder."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from pydantic import TypeAdapter

from qa_bench.exam import Exam, Gold, Option, Question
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

# Several times as fast as `json.dumps`, which would take longer than a quick system's scoring.
_RECORD = TypeAdapter(dict[str, Any])


def write_run(folder: Path, run: Run) -> None:
    """Fill an empty folder."""
    files = {**_trec_files(run), ANSWERS: _answer_lines(run)}
    if run.manifest.stage == "answers":
        files[PREDICTIONS] = [csv_text(_predictions(run))]
    for name, lines in files.items():
        with (folder / name).open("w", encoding="utf-8", newline="\n") as stream:
            stream.writelines(lines)
    if run.tuned:
        mark_tuned(folder)
    hashes = {name: digest_path(folder / name) for name in files}
    write_manifest(folder, FORMAT, {**run.manifest.model_dump(mode="json"), "files": hashes})


def read_run_manifest(folder: Path) -> Manifest:
    """Just the manifest, which is quick."""
    with reading("run", folder):
        return Manifest.model_validate(read_manifest(folder, FORMAT))


def read_run(folder: Path) -> Run:
    """The whole run, once its files are shown to be as they were written."""
    manifest = read_run_manifest(folder)
    with reading("run", folder):
        for name, expected in read_manifest(folder, FORMAT)["files"].items():
            if name != PREDICTIONS and digest_path(folder / name) != expected:
                raise ValueError(f"{name} has changed since it was written")
        with (folder / ANSWERS).open("rb") as stream:
            records = [json.loads(line) for line in stream]
    keyed = all(record["answers"] is not None for record in records)
    exam = Exam(
        manifest.dataset,
        manifest.split,
        tuple(
            Question(
                r["id"], r["stem"], tuple(Option(**o) for o in r["options"]), r.get("context", "")
            )
            for r in records
        ),
        {r["id"]: frozenset(r["answers"]) for r in records} if keyed else None,
        {r["id"]: r["metadata"] for r in records if r["metadata"]},
        evidence={r["id"]: tuple(Gold(**g) for g in r["gold"]) for r in records if "gold" in r},
    )
    return Run(
        unquote(folder.resolve().name),
        manifest,
        exam,
        {r["id"]: np.array(r["scores"], np.float32) for r in records if r["scores"] is not None},
        {r["id"]: r["evidence"] for r in records if r["evidence"]},
        path=folder,
        tuned=(folder / TUNED).exists(),
        gold={
            r["id"]: tuple(Passage(**passage) for passage in r["gold_passages"])
            for r in records
            if "gold_passages" in r
        },
    )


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


def _trec_files(run: Run) -> dict[str, Iterable[str]]:
    """Those of a system rank options, and those of a retrieval passages."""
    if run.manifest.stage == "answers":
        qrels = {QRELS: trec.qrels_lines(run.exam)} if run.exam.key else {}
        return {RUN: trec.run_lines(run), **qrels}
    return {
        RUN: trec.ranking_lines(run),
        **({QRELS: trec.gold_lines(run)} if run.gold else {}),
        TOPICS: trec.topic_lines(run),
        OPTION_TOPICS: trec.option_topic_lines(run.exam),
    }


def _answer_lines(run: Run) -> Iterator[str]:
    for record in run.exam.records():
        scores = run.scores.get(record["id"])
        record["scores"] = None if scores is None else [float(trec.score_text(s)) for s in scores]
        if "evidence" in record:  # here that name is for the system's own
            record["gold"] = record.pop("evidence")
        if gold := run.gold.get(record["id"]):
            record["gold_passages"] = [passage._asdict() for passage in gold]
        record["evidence"] = run.evidence.get(record["id"], {})
        yield _RECORD.dump_json(record).decode() + "\n"


def _predictions(run: Run) -> Iterator[tuple[str, str]]:
    """The form that shared tasks take. A tie goes to the first, unless answers are sets."""
    yield "id", "answer"
    for question in run.exam.questions:
        if question.id in run.scores:
            scores = run.scores[question.id]
            best = [question.labels[place] for place in np.flatnonzero(scores == scores.max())]
            yield question.id, ";".join(best) if run.manifest.sets else best[0]
