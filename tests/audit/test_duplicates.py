import random
import tracemalloc
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa_bench.audit.flags import (
    duplicates_across,
    duplicates_within,
    earlier_matches,
    repeated_options,
)

GASES = ["oxygen", "nitrogen", "argon"]
STEM = "Which gas do green plants release into the air by day?"
ORIGINAL = (STEM, GASES, "A")
SHUFFLED = (f"  {STEM.upper()[:5]} {STEM[6:]}", ["Argon", "Oxygen.", "nitrogen"], "B")
REWORDED = (STEM.replace("release", "give"), ["helium", "oxygen"], "B")
STORY = "A class grew beans in two pots by a window and watered only one of them for a month. "
DISTINCT = [
    ORIGINAL,
    ("Which gas do green plants take from the air by day?", ["carbon dioxide", "neon"], "A"),
    ("Which of the following is true?", ["Ice floats.", "Ice sinks."], "A"),
    ("Which of the following is true?", ["Iron rusts.", "Gold rusts."], "A"),
    (STORY + "What did they vary?", ["water", "height"], "A"),
    (STORY + "What did they measure?", ["water", "height"], "B"),
    ("A car goes 10 km in 2 hours on a flat road. How fast is it?", ["5 km/h", "fast"], "A"),
    ("A car goes 20 km in 4 hours on a flat road. How fast is it?", ["5 km/h", "fast"], "A"),
    ("?", ["+", "-"], "A"),
    ("!", ["+", "-"], "A"),
]


def found(flags):
    return [(flag.finding, flag.id, flag.where) for flag in flags]


def test_questions_that_only_look_alike_are_clean(make_exam):
    assert duplicates_within(make_exam(DISTINCT)) == []
    assert duplicates_across(make_exam(DISTINCT[::2]), [make_exam(DISTINCT[1::2])]) == []
    assert repeated_options(make_exam(DISTINCT)) == []


def test_copies_are_flagged_and_the_first_is_kept(make_exam):
    flags = duplicates_within(make_exam([ORIGINAL, REWORDED, DISTINCT[2], SHUFFLED]))
    assert found(flags) == [("near-duplicate", "q2", "q1"), ("duplicate", "q4", "q1")]
    assert flags[0].similarity == pytest.approx(11 / 13)


def test_a_copy_with_another_key_is_still_a_copy(make_exam):
    assert found(duplicates_within(make_exam([ORIGINAL, (STEM, GASES, "C")]))) == [
        ("duplicate", "q2", "q1")
    ]


def test_a_question_in_other_splits_is_flagged_once_by_its_closest(make_exam):
    train = make_exam([DISTINCT[2], REWORDED], split="train")
    test = make_exam([SHUFFLED], split="test")
    dev = make_exam([DISTINCT[3], ORIGINAL, DISTINCT[3]])
    assert found(duplicates_across(dev, [train])) == [("near-duplicate-across", "q2", "train q2")]
    assert found(duplicates_across(dev, [train, test])) == [("duplicate-across", "q2", "test q1")]


def test_a_split_without_a_key_is_matched_by_its_options(make_exam):
    test = replace(make_exam([(REWORDED[0], GASES, "")], split="test"), key=None)
    flags = duplicates_across(make_exam([ORIGINAL]), [test])
    assert found(flags) == [("near-duplicate-across", "q1", "test q1")]


def test_chinese_near_duplicates(make_exam):
    stems = ["绿色植物在白天会放出哪种气体？", "绿色植物在白天能放出哪种气体？", "铁生锈需要什么？"]
    exam = make_exam([(stem, ["氧气", "氮气"], "A") for stem in stems])
    assert found(duplicates_within(exam)) == [("near-duplicate", "q2", "q1")]


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("The  Sun", "the sun.", True),
        ("A planet", "a planet", True),
        ("caf\u00e9", "cafe\u0301", True),
        ("CO", "Co", False),
        ("Tt", "TT", False),
        ("AaBb", "Aabb", False),
        ("-5", "5", False),
        ("10²", "102", False),
        ("0.5", "0,5", False),
    ],
)
def test_repeated_options_differ_in_nothing_that_matters(make_exam, first, second, same):
    flags = repeated_options(make_exam([("?", [first, "other", second], "A")]))
    assert found(flags) == [("repeated-option", "q1", "options A and C")] * same


@given(
    st.lists(st.frozensets(st.sampled_from("abcdefg")), max_size=25), st.none() | st.integers(1, 9)
)
def test_hashing_finds_what_comparing_all_pairs_finds(sets, boundary):
    def jaccard(i, j):
        return len(sets[i] & sets[j]) / (len(sets[i] | sets[j]) or 1)

    expected = {
        i
        for i in range(boundary or 0, len(sets))
        if any(jaccard(i, j) >= 0.75 for j in range(boundary or i))
    }
    matches = earlier_matches(sets, 0.75, lambda *_: True, boundary)
    assert set(matches) == expected
    assert all(j < (boundary or i) and s == jaccard(i, j) for i, (j, s) in matches.items())


def test_a_large_templated_exam_needs_no_table_of_pairs():
    draws = random.Random(0)
    template = frozenset(["which", "of", "the", "following", "best", "describes"])
    sets = [template | {str(n) for n in draws.sample(range(5_000), 8)} for _ in range(10_000)]
    sets += [sets[i] | {"also"} for i in range(100)]
    tracemalloc.start()
    matches = earlier_matches(sets, 0.75, lambda *_: True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert {i: j for i, (j, _) in matches.items()} == {10_000 + i: i for i in range(100)}
    assert peak < len(sets) ** 2 / 4


def test_the_reading_passage_is_part_of_a_question(make_exam):
    exam = make_exam([("What is the best title?", GASES, "A")] * 4)
    passages = [STORY, "Frost killed the beans.", STORY.lower(), STORY + "It rained."]
    questions = (replace(q, context=p) for q, p in zip(exam.questions, passages, strict=True))
    flags = duplicates_within(replace(exam, questions=tuple(questions)))
    assert [(flag.finding, flag.id) for flag in flags] == [
        ("duplicate", "q3"),
        ("near-duplicate", "q4"),
    ]
