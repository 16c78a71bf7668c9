"""The figures that independent scripts give on public data."""

import numpy as np
import pytest

import qa_bench as qb


@pytest.fixture(scope="module")
def accuracy(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    qb.build_index(real_data / "textbooks", workspace=folder)
    qb.build_index(real_data / "arc-easy/ARC-Easy-Train.jsonl", name="train", workspace=folder)

    def measure(system, dataset, split="dev", index="textbooks", metric="accuracy", **options):
        dataset = real_data / dataset
        run = qb.run_system(system, dataset, split, index=index, workspace=folder, **options)
        return 100 * qb.evaluate(run)[metric]

    return measure


@pytest.mark.parametrize(
    ("dataset", "options", "expected"),
    [
        ("arc-easy", {}, 57.9),
        ("arc-easy", {"settings": {"top": 1}}, 54.6),
        ("arc-easy", {"index": "train"}, 49.4),
        ("arc-challenge", {}, 26.2),
        ("openbookqa", {}, 25.9),
        ("sciq", {}, 84.5),
    ],
)
def test_lucene(accuracy, dataset, options, expected):
    assert accuracy("lucene", dataset, **options) == pytest.approx(expected, abs=0.3)


@pytest.mark.parametrize(("system", "expected"), [("mappsent-qa", 38.1), ("mappsent-qqaa", 34.5)])
def test_mappsent(accuracy, system, expected):
    seeds = [accuracy(system, "arc-easy", seed=seed) for seed in range(3)]
    assert np.mean(seeds) == pytest.approx(expected, abs=3)


@pytest.mark.parametrize(("split", "expected"), [("dev", 71.35), ("test", 74.75)])
def test_the_search_engines_order_gives_semevals_official_map(accuracy, split, expected):
    assert accuracy("first", "semeval-2016", split, metric="map") == pytest.approx(
        expected, abs=5e-3
    )
