import re
from pathlib import Path

import pytest

from qa_bench.data.datasets import load_exam

PAGE = (Path(__file__).parents[2] / "docs" / "exams.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"```(?:csv|json|xml)\n(.*?)```", PAGE, re.DOTALL)


@pytest.mark.parametrize("number", range(12))
def test_each_example_in_the_manual_loads(number, write):
    assert len(EXAMPLES) == 12
    exam = load_exam(write(EXAMPLES[number], "example"))
    (right,) = exam.right(exam.questions[0])
    assert right.text in ("helium", "Best bank Any advice?")
