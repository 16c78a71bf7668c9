"""Co-occurrences and PMI against plain loops, and the vectors against NumPy's whole SVD."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qa_bench as qb
from qa_bench.systems import word_vectors as svd
from qa_bench.systems.registry import SYSTEMS

LINES = st.lists(st.lists(st.sampled_from("abcdef"), max_size=12), min_size=1, max_size=8)


@given(LINES, st.integers(1, 5), st.integers(1, 20))
def test_counts_and_pmi_are_those_of_the_formula(lines, window, block):
    rows = {word: row for row, word in enumerate("abcde")}
    expected = np.zeros((5, 5))
    for known in ([rows[word] for word in line if word in rows] for line in lines):
        for i, j in np.ndindex(len(known), len(known)):
            expected[known[i], known[j]] += max(0, 1 - (abs(i - j) - 1) / window) * (i != j)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(svd, "_BLOCK", block)
        counts = svd.cooccurrences(lines, rows, window)
    assert counts.toarray() == pytest.approx(expected, abs=1e-4)
    totals = expected.sum(axis=1) + 1e-30
    ratio = expected / np.outer(totals, totals**0.75 / (totals**0.75).sum())
    pmi = svd.positive_pmi(counts)
    discounted = np.log(np.maximum(ratio, 1)) * expected / (expected + 1)
    assert pmi.toarray() == pytest.approx(discounted, abs=1e-4)
    words, contexts = svd.factorise(pmi, np.arange(1, 6), 8, 0)
    assert words @ contexts.T == pytest.approx(pmi.toarray(), abs=1e-4)


def test_it_is_repeatable_and_beats_chance_on_the_starter(tmp_path):
    settings = {"architecture": "svd"}
    one, two = (
        qb.run_system("mappsent-plus", settings=settings, workspace=tmp_path / n) for n in "ab"
    )
    assert all(np.array_equal(row, two.scores[id_]) for id_, row in one.scores.items())
    assert qb.evaluate(one)["ci"][0] > 0.25


@pytest.mark.parametrize(("given", "size"), [({}, 300), ({"dimensions": 192}, 192)])
def test_its_size_is_300_unless_given_and_survives_being_written_down(given, size):
    part = SYSTEMS.part({"name": "mappsent-plus", "architecture": "svd", **given})
    again = [part, SYSTEMS.part(str(part)), SYSTEMS.part(part.portable())]
    again.append(SYSTEMS.part(part.build(None)))
    assert [each.settings.dimensions for each in again] == [size] * 4
    assert SYSTEMS.part("mappsent-plus").settings.dimensions == 192
