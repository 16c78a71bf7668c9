import pytest

from qa_bench.exam import Option, Question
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


@pytest.mark.parametrize(
    ("labels", "text", "named"),
    [
        ("ACDE", "both A and C", [0, 1]),
        ("CBAD", "A and B only", [2, 1]),
        ("WXYZ", "both W and Y", [0, 2]),
        ("ABCDEFGHIJK", "I, J and A", [8, 9, 0]),
        ("1234", "both 1 and 3", [0, 2]),
        ("1234", "both A and C", [0, 2]),
        (["i", "ii", "iii", "iv"], "(ii) and (iii)", [1, 2]),
        ("ACDE", "both A and B", None),
        ("WXYZ", "A and B", None),
        ("ABCD", "1 and 2", None),
        ("ABCD", "salt and water", None),
    ],
)
def test_options_are_named_by_label(labels, text, named):
    texts = [*(f"metal {label}" for label in labels[:-1]), text]
    found = referents(Question("q", "Which?", tuple(map(Option, labels, texts))))
    assert found == ({len(labels) - 1: ("both", named)} if named else {})


def test_among_numbers_two_numbers_are_an_answer():
    assert not referents(Question("q", "Roots?", tuple(map(Option, "123", ["1", "2", "1 and 2"]))))
