import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa_bench.retrieval.hybrid import fuse
from qa_bench.retrieval.retriever import Hit


def hits(**scores):
    return [Hit(id_, id_, score) for id_, score in scores.items()]


def test_hits_are_ranked_among_those_of_all_options():
    lexical = [hits(a=9, b=5), hits(a=7)]
    dense = [hits(c=0.2, a=0.1), hits(a=0.9, c=0.8)]
    first, second = fuse([lexical, dense], constant=10)
    assert [hit.id for hit in first] == ["a", "b", "c"]
    assert [hit.score for hit in first] == pytest.approx([1 / 11 + 1 / 14, 1 / 13, 1 / 13])
    assert [hit.score for hit in second] == pytest.approx([1 / 12 + 1 / 11, 1 / 12])


option_hits = st.dictionaries(st.sampled_from("abcde"), st.integers(0, 3)).map(lambda d: hits(**d))


@given(st.lists(st.tuples(option_hits, option_hits), min_size=1, max_size=4))
def test_the_order_of_options_does_not_matter_and_equal_options_tie(options):
    options = [*options, options[0]]
    forward = fuse(list(zip(*options, strict=True)), 60)
    assert fuse(list(zip(*options[::-1], strict=True)), 60) == forward[::-1]
    assert forward[0] == forward[-1]
