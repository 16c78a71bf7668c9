"""Records as a file for other programs."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from qa_bench.errors import QABenchError
from qa_bench.files.writing import write_file
from qa_bench.report.formats.csv import render_csv
from qa_bench.report.formats.json import json_text
from qa_bench.report.table import Value, record_table


def export_records(
    records: Sequence[Mapping[str, Value]], file: Path, headers: Sequence[str] = ()
) -> None:
    """Write CSV or JSON Lines, by the file's extension. `headers` serve if there is no record."""
    match file.suffix.lower():
        case ".csv":
            # Without a byte-order mark, Excel reads the file in the machine's own code page.
            write_file(file, render_csv([record_table(records, headers)]).encode("utf-8-sig"))
        case ".jsonl":
            write_file(file, "".join(json_text(record, None) for record in records))
        case _:
            raise QABenchError(f"{file}: name a file that ends in .csv or .jsonl.")
