"""`qa-bench convert`."""

from typing import Annotated

from typer import Argument

from qa_bench.cli.options import AnswerAs, AnswerBase, Columns, Encoding, Split


def command(
    dataset: Annotated[
        str, Argument(metavar="FILE", help="An exam's file, its folder, or a known name.")
    ],
    split: Split = None,
    columns: Columns = None,
    encoding: Encoding = None,
    answer_base: AnswerBase = None,
    answer_as: AnswerAs = None,
) -> None:
    """Print an exam as it was understood, in the canonical JSON Lines form.

    \b
    Example:
      qa-bench convert quiz.xlsx > quiz.jsonl
    """
    import sys

    from qa_bench.data.datasets import load_exam
    from qa_bench.data.exams.json_records import canonical_lines
    from qa_bench.data.options import ReadOptions

    options = ReadOptions(tuple(columns or ()), encoding, answer_base, answer_as)
    sys.stdout.writelines(canonical_lines(load_exam(dataset, split, options)))
