"""`qa-bench convert`."""

from typing import Annotated

from typer import Argument

from qa_bench.cli.options import ReadFlags, Split


def command(
    reading: ReadFlags,
    dataset: Annotated[
        str, Argument(metavar="FILE", help="An exam's file, its folder, or a known name.")
    ],
    split: Split = None,
) -> None:
    """Print an exam as it was understood, in the canonical JSON Lines form.

    \b
    Example:
      qa-bench convert quiz.xlsx > quiz.jsonl
    """
    import sys

    from qa_bench.exams.datasets import load_exam
    from qa_bench.exams.json_records import canonical_lines

    sys.stdout.writelines(canonical_lines(load_exam(dataset, split, reading.options)))
