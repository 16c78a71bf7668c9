import pytest

from qa_bench.evaluation.slices import slice_by, standard_slices


def kinds(make_exam, stem="What is it?", answer="a rather long answer", other="x"):
    exam = make_exam([(stem, [answer, other], "A")])
    return {part.name for part in slice_by(exam, "weak-points") if len(part)}


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("carbon dioxide.", {"short-answer"}),
        ("光合作用", {"short-answer"}),
        ("植物通过光合作用制造养分", set()),
        ("-9.8 m/s²", {"short-answer", "numeric-answer"}),
        ("Two.", {"short-answer", "numeric-answer"}),
        ("about 300 meters per second", {"numeric-answer"}),
        ("2 plants grow faster in the light", set()),
        ("one of the planets", set()),
        ("H2O", {"short-answer"}),
    ],
)
def test_kinds_of_answer(make_exam, answer, expected):
    assert kinds(make_exam, answer=answer) - {"the rest"} == expected


@pytest.mark.parametrize(
    ("stem", "negated"),
    [
        ("Which is NOT a metal?", True),
        ("All are mammals except", True),
        ("Which is least likely to float?", True),
        ("Which doesn’t conduct?", True),
        ("下列哪项不是金属？", True),
        ("The bulb did not light. Which part is broken?", False),
        ("Which notebook has at least two knots?", False),
    ],
)
def test_negated_stems(make_exam, stem, negated):
    assert ("negated-stem" in kinds(make_exam, stem=stem)) == negated


def test_a_special_option_counts_even_when_it_is_wrong(make_exam):
    assert kinds(make_exam, other="None of the above") == {"all-or-none"}


def test_a_field_parts_all_questions_in_natural_order(make_exam):
    metadata = {"q1": {"Grade": "10"}, "q2": {"Grade": "9"}, "q4": {"Grade": "10"}}
    parts = slice_by(make_exam([("?", "xy", "A")] * 4, metadata=metadata), "grade")
    found = [(part.name, part.places.tolist()) for part in parts]
    assert found == [("9", [1]), ("10", [0, 3]), ("the rest", [2])]


def test_free_text_and_empty_slices_are_not_shown_unasked(make_exam):
    metadata = {f"q{n}": {"support": str(n), "half": "ab"[n % 2]} for n in range(1, 31)}
    exam = make_exam([("?", "xy", "A")] * 30, metadata=metadata)
    assert [part.name for part in standard_slices(exam)] == ["a", "b"]
