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
def test_mappsent(real_data, tmp_path, system, expected):
    """On dev the mapping is worth under a point, so it shows only in which options are chosen."""

    def runs(mapping):
        given = {"settings": {"mapping": mapping}, "workspace": tmp_path}
        return [qb.run_system(system, real_data / "arc-easy", seed=n, **given) for n in range(3)]

    mapped, plain = runs("source"), runs("none")
    assert 100 * np.mean([qb.evaluate(r)["accuracy"] for r in mapped]) == pytest.approx(
        expected, abs=3
    )
    for one, other in zip(mapped, plain, strict=True):
        moved = np.mean(
            [row.argmax() != other.scores[id_].argmax() for id_, row in one.scores.items()]
        )
        assert 0.08 < moved < 0.3


@pytest.mark.parametrize(("split", "expected"), [("dev", 71.35), ("test", 74.75)])
def test_the_search_engines_order_gives_semevals_official_map(accuracy, split, expected):
    assert accuracy("first", "semeval-2016", split, metric="map") == pytest.approx(
        expected, abs=5e-3
    )


@pytest.fixture(scope="module")
def retrieval(real_data, tmp_path_factory):
    folder, archive = (
        tmp_path_factory.mktemp("gold"),
        real_data / "sources/OpenBookQA-V1-Sep2018.zip",
    )
    exams = {
        "worldtree": (real_data / "worldtree", real_data / "worldtree-facts"),
        "openbookqa": (archive / "Data/Additional", archive / "Data/Main/openbook.txt"),
    }

    def measure(retriever, exam, query):
        index = qb.build_index(exams[exam][1], workspace=folder)
        options = {"index": index, "settings": {"query": query}, "workspace": folder}
        return qb.evaluate(qb.retrieve(retriever, exams[exam][0], "dev", **options))["retrieval"]

    return measure


@pytest.mark.parametrize(
    ("query", "worldtree", "openbookqa"),
    [("stem", 23.2, 66.6), ("options", 30.4, 69.8), ("answer", 35.1, 75.2)],
)
def test_lucenes_retrieval(retrieval, query, worldtree, openbookqa):
    found = (
        retrieval("lucene", "worldtree", query)["MAP"],
        retrieval("lucene", "openbookqa", query)["R@10"],
    )
    assert 100 * np.array(found) == pytest.approx([worldtree, openbookqa], abs=0.1)


def test_learnt_retrieval(retrieval):
    assert retrieval("learnt", "worldtree", "answer")["MAP"] == pytest.approx(0.618, abs=0.01)


@pytest.mark.parametrize(
    ("name", "published"), [("scifact", 0.6789), ("nfcorpus", 0.3218), ("vaswani-trec", 0.4368)]
)
def test_bm25_gives_anserinis_figure(real_data, workspace, name, published):
    run = qb.retrieve("lucene", real_data / "collections" / name)
    assert qb.evaluate(run)["retrieval"]["nDCG@10"] == pytest.approx(published, abs=0.002)


@pytest.mark.parametrize("name", ["cacm", "cranfield", "nfcorpus", "scifact", "vaswani"])
def test_both_engines_give_the_same_hits_and_scores(real_data, workspace, name):
    given = {"dataset": real_data / "collections" / name, "force": True}
    ours, theirs = (qb.retrieve(settings={"engine": e}, **given) for e in ("auto", "pyserini"))
    assert ours.hits == theirs.hits


@pytest.mark.parametrize(
    ("exam", "answers", "official"),
    [
        ("dev-v1.1", "v1.1-bert-ensemble", [86.21, 92.20]),
        ("dev-v2.0.rebuilt", "v2.0-bert-single", [78.74, 81.78]),
    ],
)
def test_em_and_f1_are_the_official_scripts(real_data, workspace, exam, answers, official):
    folder = real_data / "written/squad"
    run = qb.import_run(folder / f"predictions-{answers}.json", folder / f"{exam}.json")
    assert [100 * qb.evaluate(run)[n] for n in ("EM", "F1")] == pytest.approx(official, abs=0.005)
