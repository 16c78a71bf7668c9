"""CSV, TSV and their relations."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from qa_bench.files import delimited
from qa_bench.files.delimited import Row


def read_rows(
    lines: Sequence[str], path: Path, first_row: Callable[[list[Row]], int | None]
) -> Iterator[Row]:
    return delimited.read_rows(lines, path, delimited.sniff(lines, path, first_row))
