import pytest

from qa_bench.special import referents, special_kind

KINDS = {
    "all": ["All of the above.", "all of these", "ALL THE ABOVE", "all of the answers", "以上都对"],
    "none": ["None of the above", "none of these are true", "neither A nor B", "以上都不对"],
    "both": ["both A and B", "A & C", "(a) and (b) only", "A, B and C", "a or b"],
    None: ["None", "all animals", "none of the water evaporates", "above", "A", "vitamins A and C"],
}


@pytest.mark.parametrize(("kind", "text"), [(k, t) for k, texts in KINDS.items() for t in texts])
def test_kinds(kind, text):
    assert special_kind(text) == kind


def test_referents_are_the_ordinary_options_named(make_exam):
    exam = make_exam(
        [
            ("stem", ["x", "y", "z", "both A and C", "none of these"], "A"),
            ("Which points?", ["A and B", "B and C", "A and C"], "A"),
        ]
    )
    assert [referents(question) for question in exam.questions] == [
        {3: ("both", [0, 2]), 4: ("none", [0, 1, 2])},
        {},
    ]
