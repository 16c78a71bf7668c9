import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import orthogonal_procrustes
from scipy.stats import ortho_group

from qa_bench.systems import sentence_vectors as mapping
from qa_bench.systems.sentence_vectors import (
    Centring,
    Projection,
    cosines,
    nearest,
    procrustes,
    unit,
)

seeds = st.integers(0, 10_000)


def cloud(seed, rows=40, dims=6):
    return unit(np.random.default_rng(seed).normal(size=(rows, dims)))


@given(seeds)
def test_source_recovers_a_planted_rotation(seed):
    rotation, source = ortho_group.rvs(6, random_state=seed), cloud(seed)
    projection = Projection.fit(source, source @ rotation, "source")
    unseen = cloud(seed + 1)
    assert projection.source(unseen) == pytest.approx(unseen @ rotation)
    assert projection.target(unseen) is unseen


@given(seeds)
def test_procrustes_equals_scipys(seed):
    source, target = cloud(seed), cloud(seed + 1)
    assert procrustes(source, target) == pytest.approx(orthogonal_procrustes(source, target)[0])


@given(seeds)
def test_mapping_both_sides_changes_no_cosine(seed):
    a, b = cloud(seed), cloud(seed + 1)
    both = Projection.fit(a, b, "both")
    assert not np.allclose(both.source(a), a)
    assert cosines(both.source(a), both.target(b)) == pytest.approx(a @ b.T)


def test_a_text_without_a_vector_stays_out_of_the_mean_and_stays_zero():
    vectors = np.array([[1.0, 0], [0, 1], [0, 0]])
    centring = Centring.fit(vectors, centre=True)
    half = 0.5**0.5
    assert centring.mean.tolist() == [0.5, 0.5]
    assert centring(vectors) == pytest.approx(np.array([[half, -half], [-half, half], [0, 0]]))


@given(seeds, st.integers(1, 5))
def test_nearest_in_blocks_equals_a_full_sort(seed, k):
    vectors = cloud(seed)
    similarities = vectors @ vectors.T
    np.fill_diagonal(similarities, -np.inf)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mapping, "_SIMILARITIES_AT_ONCE", 300)
        rows, values = nearest(vectors, vectors, k, skip_self=True)
    assert (rows == np.argsort(-similarities, axis=1)[:, :k]).all()
    assert values == pytest.approx(np.take_along_axis(similarities, rows, 1), abs=1e-6)
