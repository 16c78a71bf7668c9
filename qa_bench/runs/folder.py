"""The run folder."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote
from weakref import WeakValueDictionary

import numpy as np
from pydantic_core import from_json, to_json

from qa_bench.exam import Exam, Gold, Option, Question
from qa_bench.files.hashing import digest_path
from qa_bench.files.manifests import read_manifest, reading, write_manifest
from qa_bench.files.writing import csv_text, write_file
from qa_bench.flat import flat
from qa_bench.passage import Passage
from qa_bench.progress import log
from qa_bench.run import Manifest, Run
from qa_bench.runs import folder as trec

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
                    wanted[id_] = tuple(Gold.from_record(each) for each in record["gold"])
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
        exam = Exam(*name[:2], tuple(questions), key if keyed else None, metadata, gold=wanted)
        _exams[name] = exam
    else:
        exam = known if known.gold == wanted else replace(known, gold=wanted)
    called, tuned = unquote(folder.resolve().name), (folder / TUNED).exists()
    run = Run(called, manifest, exam, scores, evidence, path=folder, tuned=tuned, gold=gold)
    return with_rankings(run)


def with_rankings(run: Run) -> Run:
    """The run with the rankings and qrels that its evidence and gold passages give."""
    rankings: dict[str, list[tuple[str, float]]] = {}
    for id_, own in run.evidence.items() if run.manifest.solver or run.task == "retrieval" else ():
        if run.task == "retrieval":
            rankings[id_] = [(passage, score) for passage, score in own.get("ranking", ())]
        elif "read" in own or "passages" in own:
            read = own.get("read") or [passage["id"] for passage in own.get("passages", ())]
            rankings[id_] = [(passage, float(len(read) - n)) for n, passage in enumerate(read)]
    qrels = {id_: {passage.id: 1 for passage in own} for id_, own in run.gold.items()}
    return replace(run, rankings=rankings, qrels=qrels)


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


_UNSAFE = re.compile(r"[\s%\x00-\x1f\ufeff]|^#")  # trec_eval 10 takes a leading "#" for a comment
GOLD_TAG, KEY_TAG = "+gold-evidence", "+right-answer"
"""A ranking's tag ends in what it was given, so that a copy of the file still says so."""


def trec_word(text: str) -> str:
    """An id or label as one field: white space and "%" are percent-encoded."""
    return _UNSAFE.sub(lambda match: quote(match[0]), text) if _UNSAFE.search(text) else text


score_text = "%.9g".__mod__
"""Nine significant digits, which is what a 32-bit float needs to be read back unchanged."""


def option_files(run: Run, texts: Sequence[str]) -> tuple[Iterator[str], Iterator[str]]:
    """The lines of the run and of the qrels. `texts` are the scores of all options, end to end.

    The run has every option of every scored question, best first. The qrels list wrong options
    too, as evaluators drop a question that has no line.
    """
    options, system = flat(run.exam), trec_word(run.manifest.system)
    scores, scored = options.scores(run.scores)
    ids = np.array(list(map(trec_word, options.ids)), object)[options.question].tolist()
    labels = list(map({x: trec_word(x) for x in set(options.labels)}.get, options.labels))
    ranks = np.arange(1, len(scores) + 1) - options.firsts[options.question]
    order, kept = np.lexsort((-scores, options.question)), scored[options.question]
    ranked = zip(order[kept].tolist(), ranks[kept].astype(str).tolist(), strict=True)
    judged = zip(ids, labels, options.right.tolist(), strict=True)
    return (
        (f"{ids[n]} Q0 {labels[n]} {rank} {texts[n]} {system}\n" for n, rank in ranked),
        (f"{id_} 0 {label} {'01'[right]}\n" for id_, label, right in judged),
    )


def option_topic(question: Question, label: str) -> str:
    return f"{trec_word(question.id)}#{trec_word(label)}"


def ranking_lines(run: Run) -> Iterator[str]:
    """A retrieval's passages for every question, best first."""
    tag = trec_word(Path(run.manifest.settings["retriever"]).name)
    tag += GOLD_TAG if run.manifest.ceiling else KEY_TAG * run.manifest.used_key
    for question in run.exam.questions:
        id_ = trec_word(question.id)
        for rank, (passage, score) in enumerate(run.evidence[question.id]["ranking"], 1):
            yield f"{id_} Q0 {trec_word(passage)} {rank} {score!r} {tag}\n"


def gold_lines(run: Run) -> Iterator[str]:
    for id_, passages in run.gold.items():
        yield from (f"{trec_word(id_)} 0 {trec_word(passage.id)} 1\n" for passage in passages)


def topic_lines(run: Run) -> Iterator[str]:
    """One query for each question. Where each option was searched for, it holds them all."""
    settings = run.manifest.settings
    query = settings.get("query") or settings["retriever.query"]
    for question in run.exam.questions:
        options = {"options": question.options, "answer": run.exam.right(question)}.get(query, ())
        yield _topic(trec_word(question.id), question.stem, *(option.text for option in options))


def option_topic_lines(exam: Exam) -> Iterator[str]:
    for question in exam.questions:
        for option in question.options:
            yield _topic(option_topic(question, option.label), question.stem, option.text)


def _topic(id_: str, *texts: str) -> str:
    return f"{id_}\t{' '.join(' '.join(texts).split())}\n"
