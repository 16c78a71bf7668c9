"""Results on standard output. Import this inside a command: it loads NumPy and Rich."""

from collections.abc import Mapping, Sequence
from typing import Any

from qa_bench.evaluation.summary import summarise
from qa_bench.report.formats.json import json_text
from qa_bench.report.render import render
from qa_bench.report.table import Table
from qa_bench.report.tables.scorecard import scorecard
from qa_bench.run import Run


def print_run(run: Run, as_json: bool, extra: Mapping[str, Any] = {}) -> None:
    """The run's figures. `extra` adds fields to the JSON object."""
    print(json_text({**summarise(run), **extra}) if as_json else scorecard(run), end="")


def print_tables(tables: Sequence[Table], format: str = "table") -> None:
    print(render(tables, format), end="")


def print_json(value: object) -> None:
    print(json_text(value), end="")
