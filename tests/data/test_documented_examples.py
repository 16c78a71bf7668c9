import re
from pathlib import Path

import pytest

from qa_bench.exams.datasets import load_exam

TESTS = Path(__file__).parents[1]
PAGE = (TESTS.parent / "docs/exams.md").read_text(encoding="utf-8")
SHOWN = re.findall(r"```(?:csv|json)\n(.*?)```", PAGE, re.DOTALL)
NAMED = (TESTS / "fixtures/examples.txt").read_text(encoding="utf-8").split("---\n")


@pytest.mark.parametrize("number", range(14))
def test_each_layout_that_the_manual_shows_or_names_loads(number, write):
    assert (len(SHOWN), len(NAMED)) == (2, 12)
    exam = load_exam(write([*SHOWN, *NAMED][number], "example"))
    (right,) = exam.right(exam.questions[0])
    assert right.text in ("helium", "Best bank Any advice?")
