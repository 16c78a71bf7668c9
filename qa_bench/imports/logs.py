"""Finding the logs that a path stands for."""

import re
from pathlib import Path
from typing import Any

from qa_bench.errors import QABenchError
from qa_bench.exams.files import read_lines
from qa_bench.exams.json_records import read_records
from qa_bench.files.text import JSON, open_bytes
from qa_bench.imports import harness, inspect_log
from qa_bench.imports.log import Log

_JSON_START = re.compile(rb"[\s\[\0\xef\xbb\xbf\xfe\xff]*\{")  # in UTF-8 or UTF-16
_OPENING = re.compile(r"\s*(?:\[\s*)?(?=\{)")
_INSPECT_NAME = re.compile(r".*\.eval|\d{4}-\d\d-\d\dT.*\.json")


def read_logs(path: Path, encoding: str | None, take: str | None) -> list[Log]:
    """A log for each task of one run; none if the file is not a log."""
    if path.is_dir():
        return [log for file in _in_folder(path) for log in _must_read(file, encoding, take)]
    with open_bytes(path) as stream:
        start = stream.read(1000)
    if start.startswith(b"PK\x03\x04"):
        return [found] if (found := inspect_log.read_zip(path, take)) else []
    if not _JSON_START.match(start):
        return []
    text = "".join(read_lines(path, encoding))
    first = _first_object(text)
    if harness.is_sample(first):
        return [harness.read_samples(read_records(text, path), path, take)]
    if inspect_log.is_log(first):
        return [inspect_log.read_json(text, path, take)]
    if first.keys() >= {"results", "configs"}:
        date = (name := harness.FILE_NAME.fullmatch(path.name)) and name["date"]
        files = sorted(path.parent.glob(f"samples_*{date}.json*")) if date else []
        if not files:
            raise QABenchError(
                f"{path} holds the harness's totals, and its samples are not beside it. Run the "
                "harness with --log_samples, and import its output folder."
            )
        return [log for file in files for log in _must_read(file, encoding, take)]
    return []


def _must_read(path: Path, encoding: str | None, take: str | None) -> list[Log]:
    if logs := read_logs(path, encoding, take):
        return logs
    raise QABenchError(f"{path} is named as a log is, but holds no samples. Move it away.")


def _first_object(text: str) -> dict[str, Any]:
    try:
        opening = _OPENING.match(text)
        return dict(JSON.raw_decode(text, opening.end())[0]) if opening else {}
    except (ValueError, RecursionError):
        return {}


def _in_folder(folder: Path) -> list[Path]:
    """The harness writes to <output_path>/<model>/, and a new set of files each time it runs."""
    for pattern in ("*", "*/*", "*/*/*"):
        files = sorted(file for file in folder.glob(pattern) if file.is_file())
        samples = [file for file in files if file.match("samples_*.json*")]
        inspects = [file for file in files if _INSPECT_NAME.fullmatch(file.name)]
        if samples or inspects:
            break
    else:
        raise QABenchError(
            f"{folder} holds no samples_*.jsonl and no Inspect log. Name the file of the run. The "
            "harness writes samples only with --log_samples."
        )
    if len(models := sorted({file.parent for file in samples})) > 1:
        raise _several(folder, models)
    tasks = {name["task"] for file in samples if (name := harness.FILE_NAME.fullmatch(file.name))}
    if len(tasks) < len(samples):
        totals = sorted(models[0].glob("results_*.json"))
        raise _several(folder, totals if len(totals) > 1 else samples)
    if len(runs := [*models, *inspects]) > 1:
        raise _several(folder, runs)
    return samples or inspects


def _several(folder: Path, runs: list[Path]) -> QABenchError:
    return QABenchError(
        f"{folder} holds several runs. Import one at a time: {', '.join(map(str, runs[-10:]))}."
    )
