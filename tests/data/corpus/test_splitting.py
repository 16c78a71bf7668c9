import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa_bench.corpus.source import CorpusSettings
from qa_bench.corpus.splitting import Paragraph, sentences, split
from qa_bench.errors import QABenchError


def cut(*paragraphs, **settings):
    return [p.text for p in split(map(Paragraph, paragraphs), CorpusSettings(**settings))]


@st.composite
def documents(draw):
    """Paragraphs of sentences whose words are W0, W1, … so that each can be traced."""
    shapes = draw(st.lists(st.lists(st.integers(1, 30), min_size=1, max_size=5), max_size=6))
    numbers = iter(range(10_000))
    return [
        " ".join(" ".join(f"W{next(numbers)}" for _ in range(n)) + "." for n in shape)
        for shape in shapes
    ]


@given(documents(), st.integers(1, 40))
def test_passages_hold_every_word_once_within_the_limit(paragraphs, limit):
    passages = cut(*paragraphs, words=limit)
    assert " ".join(passages).split() == " ".join(paragraphs).split()
    assert all(0 < len(passage.split()) <= limit for passage in passages)


@given(documents(), st.integers(2, 40), st.integers(1, 20))
def test_overlap_repeats_a_bounded_tail_and_loses_nothing(paragraphs, limit, overlap):
    overlap = min(overlap, limit // 2)
    seen = []
    for passage in map(str.split, cut(*paragraphs, words=limit, overlap=overlap)):
        repeated = sum(word in seen for word in passage)
        assert repeated <= overlap
        assert repeated < len(passage) <= limit
        assert passage[:repeated] == seen[len(seen) - repeated :]
        seen += passage[repeated:]
    assert seen == " ".join(paragraphs).split()


@given(documents())
def test_a_sentence_that_fits_is_never_cut(paragraphs):
    assert all(passage.endswith(".") for passage in cut(*paragraphs, words=30))


def test_overlap_by_example():
    assert cut("Aa bb cc. Dd ee ff. Gg hh.", words=5, overlap=2) == [
        "Aa bb cc.",
        "bb cc. Dd ee ff.",
        "ee ff. Gg hh.",
    ]


def test_a_cut_falls_between_paragraphs_but_not_after_a_heading():
    first, second = "Ice is cold. It floats.", "Fire is hot. It needs air."
    assert cut(first, second, words=8) == [first, second]
    assert cut(first, second, words=11) == [f"{first}\n{second}"]
    assert cut("Fire", second, words=6) == ["Fire\nFire is hot.", "It needs air."]


def test_abbreviations_and_decimals_end_no_sentence():
    text = 'Dr. Lee grew E. coli at 36.6 degrees, e.g. Monday. "Why?" Nobody knew.'
    assert [s.strip() for s in sentences(text)][1:] == ['"Why?"', "Nobody knew."]


def test_chinese_is_cut_at_its_own_full_stops_and_gains_no_spaces():
    text = "植物需要阳光。叶绿体进行\n光合作用！DNA 在细胞核里。"
    assert cut(text, words=10) == ["植物需要阳光。", "叶绿体进行光合作用！", "DNA 在细胞核里。"]
    assert cut("水" * 25, words=10) == ["水" * 8, "水" * 8, "水" * 9]
    assert cut("水" + "\n" * 200_000 + "ice") == ["水 ice"]


def test_an_overlap_of_over_half_a_passage_is_refused():
    with pytest.raises(QABenchError, match="overlap=60 is over half of words=100"):
        CorpusSettings.parse("index", {"overlap": "60"})
