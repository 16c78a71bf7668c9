import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from pypdfium2 import PdfDocument

from qa_bench.evaluation.grouping import judge
from qa_bench.page.plots import export_plots, score_ticks

AWKWARD = ["$x^$ or $5", r"\input{x}_%", "</svg><img>"]


@pytest.fixture(scope="module")
def boards(make_exam, make_run):
    def make(scores, questions=20, name="exam"):
        exam = make_exam(
            [("Stem?" if n else "Not?", ["x", "y"], "A") for n in range(questions)], name=name
        )
        runs = [
            make_run(exam, [[1, 0]] * right + [[0, 1]] * (questions - right), system=system)
            for system, right in scores.items()
        ]
        return judge(runs).boards

    return make


def test_every_plot_holds_its_figures_and_users_text_as_text(boards, tmp_path):
    files = export_plots(boards(dict(zip(AWKWARD, (18, 8, 5), strict=True))), tmp_path)
    expected = {"accuracy": "chance", "head-to-head": "10–0", "slices": "negated-stem (n=1)"}
    assert len(files) == 2 * len(expected)
    for kind, figure in expected.items():
        svg = " ".join(etree.parse(tmp_path / f"exam-dev-{kind}.svg").getroot().itertext())
        pdf = PdfDocument(tmp_path / f"exam-dev-{kind}.pdf")[0].get_textpage().get_text_range()
        for text in (*AWKWARD, figure):
            assert text in svg
            assert text in pdf


def test_exams_names_neither_collide_nor_leave_the_folder(boards, tmp_path):
    both = [*boards({"a": 3}, name="../x"), *boards({"a": 4}, name="x")]
    files = export_plots(both, tmp_path / "plots")
    assert len(set(files)) == 8
    assert {file for file in tmp_path.rglob("*") if file.is_file()} == set(files)
    assert {file.parent.name for file in files} == {"plots"}


def test_the_same_runs_give_the_same_files(boards, tmp_path):
    first, second = (export_plots(boards({"a": 3}), tmp_path / name) for name in "ab")
    assert [file.read_bytes() for file in first] == [file.read_bytes() for file in second]


def test_characters_that_the_font_lacks_are_reported(boards, tmp_path, caplog):
    export_plots(boards({"生物": 3}), tmp_path)
    assert "font.family" in caplog.text


@given(questions=st.integers(1, 300), share=st.floats(0, 1))
def test_the_axis_spans_the_interval_and_chance(boards, questions, share):
    (board,) = boards({"a": round(share * questions)}, questions)
    ticks, (low, high) = score_ticks(board), board.score(board.rows[0]).interval
    assert 0 <= min(ticks) <= min(low, 0.5) <= max(high, 0.5) <= max(ticks) <= 1
    assert 2 <= len(ticks) <= 9
