"""Parquet, Arrow, and the folders that Hugging Face's `save_to_disk` writes."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from qa_bench.errors import QABenchError
from qa_bench.exams.draft import Draft
from qa_bench.exams.files import SAVED_DATASET, ExamFile
from qa_bench.exams.records import Record, draft_records
from qa_bench.files.limits import MAX_EXAM
from qa_bench.files.text import check_expansion


def drafts(file: ExamFile) -> Iterator[Draft]:
    return draft_records(_records(file.path), file.path, file.options)


def table_records(tables: Iterable[Any]) -> Iterator[Record]:
    """The rows of Arrow tables or batches, numbered from 1."""
    rows = ((row, names) for table in tables for names in [_classes(table)] for row in _rows(table))
    for number, (row, names) in enumerate(rows, 1):
        fields = (field for field in row if not field.startswith("__index_level_"))
        yield f"row {number}", {field: _value(row[field], names.get(field)) for field in fields}


def _records(path: Path) -> Iterator[Record]:
    from pyarrow import ArrowException

    try:
        files = [path]
        if path.is_dir():
            state = json.loads((path / SAVED_DATASET).read_bytes())
            files = [path / Path(entry["filename"]).name for entry in state["_data_files"]]
        yield from table_records(batch for file in files for batch in _batches(file))
    except (ArrowException, OSError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise QABenchError(
            f"{path} cannot be read as Parquet or Arrow data ({str(error).strip()[:120]!r}). "
            "Get a fresh copy, or save it again."
        ) from error


def _batches(file: Path) -> Iterator[Any]:
    import pyarrow as pa

    size, unpacked = file.stat().st_size, 0
    with file.open("rb") as stream:
        start = stream.peek(6)[:6]
        if start.startswith(b"PAR1"):
            from pyarrow.parquet import ParquetFile

            parquet = ParquetFile(stream)
            groups = map(parquet.metadata.row_group, range(parquet.metadata.num_row_groups))
            stored = sum(group.total_byte_size for group in groups)
            check_expansion(file, size, stored)
            # A repeated value is stored once, so any row may be nearly as large as the file.
            rows = min(256, 1 + MAX_EXAM // max(stored, 1))
            batches = parquet.iter_batches(batch_size=rows, use_threads=False)
        elif start == b"ARROW1":
            reader = pa.ipc.open_file(stream)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            batches = pa.ipc.open_stream(stream)
        for batch in batches:
            batch.validate(full=True)
            check_expansion(file, size, unpacked := unpacked + batch.nbytes)
            yield batch


def _rows(table: Any) -> Any:
    """Arrow spells a float as it was typed; Python would give 4.0, or 0.10000000149 for 0.1."""
    import pyarrow as pa

    for number, field in enumerate(table.schema):
        if pa.types.is_floating(field.type):
            texts = table.column(number).cast(pa.string()).to_pylist()
            column = pa.array([None if text == "nan" else text for text in texts], pa.string())
            table = table.set_column(number, field.name, column)
    return table.to_pylist()


def _classes(table: Any) -> dict[str, list[str]]:
    """The names behind each `ClassLabel` column, as with MMLU's answers 0 to 3 for A to D."""
    described = json.loads((table.schema.metadata or {}).get(b"huggingface", "{}"))
    features = dict(dict(dict(described).get("info", {})).get("features", {}))
    return {field: f["names"] for field, f in features.items() if "names" in f and "_type" in f}


def _value(value: Any, names: list[str] | None) -> Any:
    if names and isinstance(value, int):
        return names[value] if value >= 0 else None
    if not isinstance(value, bytes):
        return value
    # Some writers store text as plain bytes. Other bytes are pictures and the like.
    try:
        return value.decode()
    except UnicodeDecodeError:
        return None
