from pathlib import Path

import pytest

import qa_bench as qb

SOURCE = """
from __future__ import annotations
from typing import TYPE_CHECKING
import qa_bench as qb

if TYPE_CHECKING:
    from pandas import DataFrame


class Sign(qb.Settings):
    sign: int = 1


class Typed(qb.Runner):
    table: DataFrame
    settings: Sign

    def score(self, questions):
        return [[self.settings.sign * n for n in range(len(q.options))] for q in questions]


class Misnamed(Typed):
    settings: Sine
"""


def test_other_annotations_may_name_what_only_a_type_checker_imports(workspace):
    Path("mine.py").write_text(SOURCE)
    run = qb.run_system("mine.py:Typed", settings={"sign": "-2"}, limit=1)
    assert [row.tolist() for row in run.scores.values()] == [[0, -2, -4, -6]]


def test_an_undefined_settings_class_is_named(workspace):
    Path("mine.py").write_text(SOURCE)
    with pytest.raises(qb.QABenchError, match="Misnamed names Sine as its settings"):
        qb.run_system("mine.py:Misnamed")
