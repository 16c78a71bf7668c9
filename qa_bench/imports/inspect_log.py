"""Inspect's logs: a `.eval` zip of JSON files, or one `.json` file that holds them all."""

import json
import math
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from backports.zstd import ZstdError, zipfile

from qa_bench.errors import QABenchError
from qa_bench.exam import Option, Question
from qa_bench.exams.choices import check_count, split_stem
from qa_bench.exams.draft import FlawError, letter, quoted
from qa_bench.files.limits import MAX_LOG, MAX_SAMPLE
from qa_bench.files.text import check_expansion, storable
from qa_bench.imports.answers import Log, Sample, named_by, taken_first

_PACKINGS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD)
_HEADERS = ("header.json", "_journal/start.json")  # a log that was cut short has only the second


def is_log(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("eval"), dict) and "version" in value


def read_json(text: str, path: Path, take: str | None) -> Log:
    with _reading(path):
        whole = json.loads(text)
        return _log(whole, whole.get("samples") or (), path, take)


def read_zip(path: Path, take: str | None) -> Log | None:
    """None for a zip that is not a log."""
    if path.suffix != ".eval" and not zipfile.is_zipfile(path):
        return None
    with _reading(path), zipfile.ZipFile(path) as archive:
        # A sample that was run again is written again, and the later one counts.
        members = {member.filename: member for member in archive.infolist()}
        if not (headers := [members[name] for name in _HEADERS if name in members]):
            return None
        sizes = [member.file_size for member in members.values()]
        check_expansion(path, path.stat().st_size, sum(sizes))
        if sum(sizes) > MAX_LOG or max(sizes) > MAX_SAMPLE:
            raise QABenchError(
                f"{path} is over the limit of {MAX_LOG // 10**6} MB unpacked, or of "
                f"{MAX_SAMPLE // 10**6} MB for one sample. Write its answers as an id,answer table."
            )

        def load(member: zipfile.ZipInfo) -> Any:
            if member.compress_type not in _PACKINGS:
                raise zipfile.BadZipFile("it is neither deflated nor zstd")
            with archive.open(member) as stream:
                # Asked for everything, zipfile unpacks it before it looks at the stated size.
                return json.loads(b"".join(iter(partial(stream.read, 4096), b"")))

        samples = (m for name, m in members.items() if name.startswith("samples/") and m.file_size)
        return _log(load(headers[0]), map(load, samples), path, take)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    damaged = (zipfile.BadZipFile, ZstdError, zlib.error, EOFError, RuntimeError)
    try:
        yield
    except (*damaged, LookupError, TypeError, ValueError, AttributeError) as error:
        raise QABenchError(
            f"{path} is damaged, or is not a log as Inspect writes them ({type(error).__name__}: "
            f"{quoted(str(error))}). Get a fresh copy."
        ) from error


def _log(header: dict[str, Any], records: Iterable[Any], path: Path, take: str | None) -> Log:
    about, scorers = header["eval"], list[str]()
    samples, unscored = [], 0
    for record in records:
        scores = record.get("scores") or {}
        if scores and not scorers:
            scorers = taken_first(take, sorted(scores, key=lambda name: name != "choice"), path)
        score = scores.get(scorers[0]) if scores else None
        if not score or (isinstance(score["value"], float) and math.isnan(score["value"])):
            unscored += 1
            continue
        place = f"sample {quoted(str(record['id']))}"
        try:
            samples.append(_sample(place, record, score))
        except FlawError as flaw:
            raise flaw.at(path, place) from None
    if not samples:
        raise QABenchError(
            f"{path} holds no scored samples. Run `inspect score` on it, or run the task again "
            "without --no-log-samples."
        )
    caveats = []
    if unscored:
        caveats.append(
            f"{unscored:,} of the log's {unscored + len(samples):,} samples ended in an error or "
            "with no score. Like Inspect, this leaves out a question that was never scored."
        )
    if header.get("status") != "success":
        caveats.append("Inspect did not finish this evaluation.")
    # Samples are written as they finish.
    order = {str(id_): n for n, id_ in enumerate(about["dataset"].get("sample_ids") or ())}
    samples.sort(key=lambda sample: (sample.epoch, order.get(sample.question.id, 0)))
    totals = (header.get("results") or {}).get("scores", ())
    own = [total["metrics"] for total in totals if total["name"] == scorers[0]]
    accuracy = own[0].get("accuracy", {}).get("value") if own else None
    return Log(
        path,
        "inspect",
        storable(about["task"]).rpartition("/")[2],
        storable(about["model"]),
        samples,
        ranked=False,
        accuracy=None if accuracy is None else float(accuracy),
        size=int(about["dataset"].get("samples") or 0),
        figures=scorers,
        caveats=caveats,
    )


def _sample(place: str, record: dict[str, Any], score: dict[str, Any]) -> Sample:
    """However the choices were shuffled, the answer and the target go by their logged order."""
    texts = [storable(text).strip() for text in _texts(record)]
    if choices := record.get("choices"):
        check_count(len(choices))
        options = tuple(Option(letter(i), storable(c).strip()) for i, c in enumerate(choices))
        stem = texts[-1]
    else:
        stem, options = split_stem(texts[-1])
    if len(options) < 2:
        raise FlawError("the sample has no choices. Import a multiple-choice task.")
    question = Question(storable(str(record["id"])), stem, options)

    def named(answer: str) -> frozenset[str]:
        # After Z, Inspect goes on with 1, 2, …
        marks = [mark.strip() for mark in answer.split(",")]
        if len(options) > 26:
            answer = ",".join(letter(int(m) + 25) if m.isdecimal() else m for m in marks)
        return named_by(answer, question)

    target = record.get("target") or ""
    targets = [named(item) for item in (target if isinstance(target, list) else [target])]
    right = frozenset[str]().union(*targets) if all(targets) else None
    picks = named(score.get("answer") or "")
    # Reading an answer more kindly than its scorer did would not give Inspect's figure.
    refused = picks == right and score["value"] in ("I", "N", 0)
    metadata = {
        storable(name): storable(str(value))
        for name, value in (record.get("metadata") or {}).items()
        if isinstance(value, str | int)
    }
    scores = {} if refused else dict.fromkeys(sorted(picks), 1.0)
    return Sample(place, question, texts, scores, right, metadata, int(record.get("epoch", 1)))


def _texts(record: dict[str, Any]) -> Iterator[str]:
    """The input, or what the user says in it if it is a conversation."""
    given, attachments = record["input"], record.get("attachments") or {}
    messages = [{"role": "user", "content": given}] if isinstance(given, str) else given
    for content in (message["content"] for message in messages if message["role"] == "user"):
        parts = [content] if isinstance(content, str) else [p.get("text", "") for p in content]
        yield "\n".join(attachments.get(p.removeprefix("attachment://"), p) for p in parts)
