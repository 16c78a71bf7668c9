from pathlib import Path

import numpy as np
import pytest

import qa_bench as qb

CHINESE = Path(__file__).parents[1] / "fixtures" / "chinese"
WORDS = {"cat": "1 0 0", "dog": "0 1 0", "fish": "0 0 1", "milk": "3 4 0", "Bone": "0 3 4"}


@pytest.fixture
def glove(workspace):
    Path("glove.txt").write_text("".join(f"{word} {row}\n" for word, row in WORDS.items()))
    return {"vectors": "glove.txt", "centre": False, "mapping": "none"}


@pytest.fixture
def train(make_exam):
    rows = [("cat", ["milk", "bone"], "A"), ("dog", ["milk", "bone"], "B")]
    return make_exam(rows, split="train")


def test_qa_is_the_cosine_worked_out_on_paper(glove, train, make_exam):
    exam = make_exam([("The cats and a dog", ["milk", "bones", "zebra"], "A")])
    run = qb.run_system("mappsent-qa", exam, train=train, settings=glove)
    assert run.scores["q1"] == pytest.approx([1.4 / 2**0.5, 0.6 / 2**0.5, 0])
    assert run.evidence["q1"] == {"dropped": ["the", "and", "a"], "unknown": ["zebra"]}
    assert run.manifest.counts == {"options with no vector": 1}


def test_qa_maps_a_training_question_toward_its_answer(glove, make_exam):
    rows = [("cat", ["dog", "cat"], "A"), ("dog", ["fish", "dog"], "A")]
    settings = {**glove, "mapping": "source"}
    exam = make_exam([("cat", ["cat", "dog", "fish"], "B")])
    run = qb.run_system("mappsent-qa", exam, train=make_exam(rows), settings=settings)
    assert run.scores["q1"] == pytest.approx([0, 1, 0], abs=1e-6)


def test_qqaa_scores_by_the_answer_of_the_nearest_question(glove, train, make_exam):
    exam = make_exam([("a dog", ["cat", "fish"], "B"), ("zebra", ["cat", "fish"], "B")])
    run = qb.run_system("mappsent-qqaa", exam, train=train, settings=glove)
    assert run.scores["q1"] == pytest.approx([0, 0.8])
    assert run.evidence["q1"]["neighbours"] == [
        {"id": "q2", "stem": "dog", "answer": "bone", "similarity": 1.0}
    ]
    assert run.scores["q2"].tolist() == [0, 0]
    two = qb.run_system("mappsent-qqaa", exam, train=train, settings={**glove, "neighbours": 2})
    assert two.scores["q1"] == pytest.approx([0.3, 0.4])


def test_a_vectors_file_counts_by_its_contents(glove, train, make_exam):
    exam = make_exam([("cat", ["milk", "bone"], "A")])

    def run(file):
        return qb.run_system("mappsent-qa", exam, train=train, settings={**glove, "vectors": file})

    first = run("glove.txt")
    Path("glove.txt").rename("moved.txt")
    assert run("moved.txt").cached
    Path("word2vec.txt").write_text("5 3\n" + Path("moved.txt").read_text())
    other = run("word2vec.txt")
    assert not other.cached
    assert other.scores["q1"].tolist() == first.scores["q1"].tolist()
    Path("prose.txt").write_text("these are not vectors\n")
    with pytest.raises(qb.QABenchError, match="not a word2vec or GloVe file"):
        run("prose.txt")


@pytest.mark.parametrize("system", ["mappsent-qa", "mappsent-qqaa"])
def test_the_papers_literal_mapping_does_nothing(workspace, system):
    both, none, source = (
        np.array(list(qb.run_system(system, settings={"mapping": kind}).scores.values()))
        for kind in ("both", "none", "source")
    )
    assert both == pytest.approx(none, abs=1e-6)
    assert source != pytest.approx(none, abs=1e-3)


def test_qa_and_qqaa_share_their_vectors_and_a_seed_changes_them(workspace):
    qa, qqaa = qb.run_system("mappsent-qa"), qb.run_system("mappsent-qqaa")
    assert len(list(workspace.cache.root.glob("word-vectors/*"))) == 1
    assert set(qqaa.manifest.cache) <= set(qa.manifest.cache)
    other = qb.run_system("mappsent-qa", seed=1)
    assert any((other.scores[id_] != row).any() for id_, row in qa.scores.items())


def test_corpus_vectors_know_more_words(workspace):
    small, large = (
        qb.run_system("mappsent-qa", settings={"vectors": source, "epochs": 1}).manifest
        for source in ("train", "corpus")
    )
    assert (small.index, large.index) == (None, "starter")
    assert large.counts["options with no vector"] < small.counts["options with no vector"]


def test_several_workers_are_marked_as_not_repeatable(workspace):
    assert not qb.run_system("mappsent-qa", settings={"workers": 2}).manifest.repeatable


def test_too_little_text_names_the_fix(workspace, train):
    with pytest.raises(qb.QABenchError, match="min_count=1"):
        qb.run_system("mappsent-qa", train=train)


def test_chinese_options_get_vectors(workspace):
    pytest.importorskip("rjieba", reason="the zh extra is not installed")
    qb.build_index(CHINESE / "passages.txt", language="zh")
    settings = {"vectors": "corpus", "min_count": 1, "mapping": "none", "epochs": 100}
    run = qb.run_system("mappsent-qa", CHINESE, language="zh", settings=settings)
    assert "rjieba" in run.manifest.inputs.versions
    assert "stems with no vector" not in run.manifest.counts
    assert qb.evaluate(run)["accuracy"] > 0.45


def test_mappsent_plus_learns_short_and_numeric_answers_from_the_corpus_alone(workspace, make_exam):
    facts = {"spider": "eight", "beetle": "six", "horse": "4", "heron": "two"}
    lines = [f"The {animal} walks on {legs} legs." for animal, legs in facts.items()] * 50
    Path("facts.txt").write_text("\n".join(lines))
    qb.build_index("facts.txt")
    rows = [
        (f"How many has a {animal}?", list(facts.values()), "ABCD"[place])
        for place, animal in enumerate(facts)
    ]
    settings = {"subsample": 0, "dimensions": 16, "epochs": 30}
    run = qb.run_system("mappsent-plus", make_exam(rows), settings=settings)
    assert qb.evaluate(run)["accuracy"] == 1
    assert np.sum(list(run.evidence["q1"]["parts"].values()), axis=0) == pytest.approx(
        run.scores["q1"], abs=0.01
    )
