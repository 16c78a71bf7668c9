"""`dense` and `hybrid` against sentence-transformers used directly."""

import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("sentence_transformers", reason="needs the neural extra")

from sentence_transformers import CrossEncoder, SentenceTransformer
from torch.nn import Identity

import qa_bench as qb
from qa_bench import errors
from qa_bench.errors import QABenchError
from qa_bench.retrieval import dense
from qa_bench.retrieval.dense import ENCODER
from qa_bench.retrieval.lucene.jvm import java
from qa_bench.runs.execution import run_request
from qa_bench.runs.request import Request

RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
PASSAGES = [
    "Physicians treat sick people in hospitals.",
    "Granite is an igneous rock.",
    "Plants make sugar from sunlight.",
    "The Moon orbits the Earth.",
    "Copper conducts electricity well.",
]
ROWS = [
    ("Who cures the ill?", ["a plumber", "a doctor", "a plumber"], "B"),
    ("Which metal conducts electricity?", ["copper", "granite"], "A"),
]


@pytest.fixture
def run(cli, workspace, make_exam, tmp_path, monkeypatch):
    monkeypatch.setattr(dense, "SHARD", 2)
    records = [{"id": f"p{n}", "contents": text} for n, text in enumerate(PASSAGES)]
    (tmp_path / "facts.jsonl").write_text("\n".join(map(json.dumps, records)))
    cli("index", "facts.jsonl")

    def call(system, rows=ROWS, **settings):
        request = Request(system=system, dataset=make_exam(rows), settings=settings, force=True)
        return run_request(workspace, request)

    return call


@pytest.fixture(scope="module")
def encoder():
    return SentenceTransformer(ENCODER)


def cosines(encoder, row, query_prefix="", passage_prefix=""):
    """(options, passages)"""
    queries = encoder.encode([f"{query_prefix}{row[0]} {option}" for option in row[1]])
    passages = encoder.encode([passage_prefix + passage for passage in PASSAGES])
    return encoder.similarity(queries, passages).numpy()


def best_three(scores):
    return np.sort(scores)[:, -3:].sum(1)


@given(st.integers(1, 30), st.integers(1, 12), st.integers(1, 40))
def test_search_by_shards_is_exact(passages, shard, k):
    random = np.random.default_rng(passages)
    vectors, queries = (random.normal(size=(n, 8)).astype(np.float32) for n in (passages, 3))
    shards = (vectors[start : start + shard] for start in range(0, passages, shard))
    places, scores = dense.nearest(queries, shards, k)
    assert places.tolist() == np.argsort(-queries @ vectors.T)[:, :k].tolist()
    assert scores == pytest.approx(-np.sort(-queries @ vectors.T)[:, :k], abs=1e-5)


def test_dense_sums_the_three_best_cosines(run, encoder):
    found = run("dense")
    for row, scores in zip(ROWS, found.scores.values(), strict=True):
        assert scores == pytest.approx(best_three(cosines(encoder, row)), abs=1e-5)
    assert found.scores["q1"][0] == found.scores["q1"][2]
    assert found.evidence["q1"]["passages"][0]["text"] == PASSAGES[0]
    assert len(found.manifest.inputs.versions[ENCODER]) == 40


def test_prefixes_reach_the_encoder_and_the_cache_key(run, encoder):
    run("dense")
    found = run("dense", query_prefix="query:", passage_prefix="passage:")
    expected = best_three(cosines(encoder, ROWS[0], "query: ", "passage: "))
    assert found.scores["q1"] == pytest.approx(expected, abs=1e-5)


def test_encoding_goes_on_after_an_interruption_and_repairs_damage(run, workspace, monkeypatch):
    unbroken = run("dense").scores["q1"].tolist()
    shutil.rmtree(workspace.cache.root / "passage-vectors")
    encode, calls = dense.Encoder.corpus, []

    def interrupted_once(self, texts):
        calls.append(PASSAGES.index(texts[0]))
        if len(calls) == 2:
            raise KeyboardInterrupt
        return encode(self, texts)

    monkeypatch.setattr(dense.Encoder, "corpus", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        run("dense")
    assert run("dense").scores["q1"].tolist() == unbroken
    assert calls == [0, 2, 2, 4]
    (first,) = workspace.cache.root.glob("passage-vectors/*/0.npy")
    first.write_bytes(first.read_bytes()[:-10])
    assert run("dense").scores["q1"].tolist() == unbroken
    assert calls[4:] == [0]


@pytest.fixture
def calls(monkeypatch):
    """The texts of each call of the network."""
    encode, seen = dense.Encoder._encode, []
    monkeypatch.setattr(dense.Encoder, "_encode", lambda *a: seen.append(a[-2:]) or encode(*a))
    return seen


def test_runs_that_ask_the_same_queries_encode_them_once(run, calls):
    best = run("dense", top=1).scores["q1"]
    assert run("dense", aggregate="max").scores["q1"].tolist() == best.tolist()
    before = len(calls)
    run("hybrid")
    run("dense", rows=ROWS[:1])
    run("dense", query_prefix="query:")
    assert [prefix for prefix, _ in calls[before:]] == ["query:"]


def test_hybrid_fuses_the_ranks_of_both_retrievers(run, encoder):
    both = cosines(encoder, ROWS[1])
    expected = 1 / (11 + (both[..., None] < both.ravel()).sum(-1))
    lexical = run("lucene", top=5).evidence["q2"]["passages"]
    bm25 = {
        ("AB".index(label), int(passage["id"][1])): score
        for passage in lexical
        for label, score in passage["scores"].items()
    }
    for place, score in bm25.items():
        expected[place] += 1 / (11 + sum(other > score for other in bm25.values()))
    found = run("hybrid", top=3, rank_constant=10)
    assert found.scores["q2"] == pytest.approx(best_three(expected), abs=1e-6)


@pytest.mark.parametrize("system", ["dense", "hybrid"])
def test_a_reranker_scores_the_passages_again(run, system):
    stem, options, _ = ROWS[1]
    pairs = [(f"{stem} {option}", passage) for option in options for passage in PASSAGES]
    logits = CrossEncoder(RERANKER).predict(pairs, activation_fn=Identity()).reshape(2, -1)
    found = run(system, top=3, reranker=RERANKER, rerank_depth=5)
    assert found.scores["q2"] == pytest.approx(best_three(np.log1p(np.exp(logits))), abs=1e-3)
    assert RERANKER in found.manifest.inputs.versions


def test_a_short_name_is_the_same_model(run):
    assert run("dense", model="all-MiniLM-L6-v2").manifest.changed == {}


def test_an_index_that_stores_no_text_is_refused(run, make_exam, workspace, tmp_path):
    bare = str(tmp_path / "bare")
    arguments = ["-input", "", "-index", bare, "-collection", "JsonCollection", "-threads", "1"]
    indexer = java("io.anserini.index.SimpleIndexer")(arguments)
    indexer.addRawDocuments([json.dumps({"id": "p", "contents": PASSAGES[0]})])
    indexer.close()
    with pytest.raises(QABenchError, match="does not store its passages' text"):
        run_request(workspace, Request(system="dense", dataset=make_exam(ROWS), index=bare))


def test_an_encoder_reranks_and_encodes_just_what_was_found_once(run, encoder, calls):
    found = run("lucene", reranker=ENCODER)
    both = cosines(encoder, ROWS[1])
    assert found.scores["q2"] == pytest.approx([both[0, 4], both[1, [1, 4]].sum()], abs=1e-5)
    run("lucene", reranker=ENCODER, k1=2)
    assert sorted(t for _, texts in calls for t in texts if t in PASSAGES) == [
        PASSAGES[4],
        PASSAGES[1],
    ]


def test_a_language_model_is_no_reranker(run):
    with pytest.raises(QABenchError, match="Name a cross-encoder"):
        run("dense", reranker="google/flan-t5-small")


def test_approximate_search_reports_the_recall_that_it_had(workspace):
    def ranked(**settings):
        run = qb.retrieve("dense", limit=30, hits=10, settings={"query": "stem", **settings})
        return run, list(map(dict, run.hits.values()))

    (plain, exact), (_, whole) = ranked(), ranked(search="approximate")
    assert (plain.manifest.approximate_recall, plain.manifest.caveats) == (None, [])
    assert [sorted(r.values()) for r in whole] == [
        pytest.approx(sorted(r.values()), abs=1e-3) for r in exact
    ]
    run, found = ranked(search="approximate", probes=1)
    recall = np.mean([len(a.keys() & b.keys()) / 10 for a, b in zip(exact, found, strict=True)])
    assert 0.2 < recall < 0.95
    assert qb.evaluate(run)["retrieval"]["approximate_recall"] == pytest.approx(recall)
    assert f"recall@10 was {recall:.3f}" in run.manifest.caveats[0]


def test_a_reranker_is_no_encoder(run):
    with pytest.raises(QABenchError, match="is no encoder"):
        run("dense", model=RERANKER)


def test_a_folder_counts_by_its_contents(run, encoder, tmp_path):
    encoder.save(str(tmp_path / "mine"), create_model_card=False)
    first = run("dense", model="mine")
    assert first.scores["q1"] == pytest.approx(run("dense").scores["q1"], abs=1e-5)
    (tmp_path / "mine").rename(tmp_path / "moved")
    assert run("dense", model="moved").manifest.identity == first.manifest.identity
    (tmp_path / "moved" / "notes.txt").write_text("changed")
    assert run("dense", model="moved").manifest.identity != first.manifest.identity


@pytest.mark.parametrize(
    ("model", "message"), [("./no/such/folder", "There is no folder"), (".", "holds no model")]
)
def test_a_missing_model_is_named(run, model, message):
    with pytest.raises(QABenchError, match=message):
        run("dense", model=model)


@pytest.mark.parametrize("system", ["dense", "hybrid", "reader"])
def test_without_the_extra_it_says_what_to_install(run, monkeypatch, system):
    monkeypatch.setattr(errors, "find_spec", lambda _: None)
    with pytest.raises(QABenchError, match=r"pip install.*\[neural\]"):
        run(system)


def test_a_saved_passage_prompt_is_used(run, encoder, tmp_path):
    prompts = {"query": "ask: ", "passage": "tell: "}
    SentenceTransformer(ENCODER, prompts=prompts).save(str(tmp_path / "prompted"))
    found = run("dense", model="./prompted")
    for row, scores in zip(ROWS, found.scores.values(), strict=True):
        assert scores == pytest.approx(
            best_three(cosines(encoder, row, *prompts.values())), abs=1e-4
        )


def test_a_model_of_static_vectors_is_an_encoder(run, encoder, tmp_path):
    from sentence_transformers.models import StaticEmbedding

    static = SentenceTransformer(modules=[StaticEmbedding(encoder.tokenizer, embedding_dim=16)])
    static.save(str(tmp_path / "static"))
    assert not (tmp_path / "static/config.json").exists()
    found = run("dense", model="./static")
    for row, scores in zip(ROWS, found.scores.values(), strict=True):
        assert scores == pytest.approx(best_three(cosines(static, row)), abs=1e-4)
