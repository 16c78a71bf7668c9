"""Cutting a document: no word is lost, no passage is too long, and each knows its span."""

from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from qa_bench.corpus.splitting import count_words, cut, sentences

WORDS = st.lists(
    st.sampled_from(["cell", "wall.", "Leaves", "end!\n", "光", "a,"]), min_size=1, max_size=200
)


@given(WORDS, st.integers(2, 30))
def test_pieces_hold_every_word_once_and_none_is_too_long(words, size):
    text = " ".join(words).strip()
    pieces = [text[start:end] for start, end in cut(text, size, 0)]
    assert "".join("".join(pieces).split()) == "".join(text.split())
    assert max(map(count_words, pieces)) <= size


@given(WORDS, st.integers(4, 30))
def test_an_overlap_opens_each_piece_with_the_end_of_the_last(words, size):
    text = " ".join(words).strip()
    spans = list(cut(text, size, 2))
    assert all(later[0] < earlier[1] for earlier, later in pairwise(spans))
    assert max(count_words(text[start:end]) for start, end in spans) <= size


def test_an_abbreviation_ends_no_sentence():
    assert list(sentences("Dr. Li saw Fig. 2. It grew.")) == ["Dr. Li saw Fig. 2. ", "It grew."]
