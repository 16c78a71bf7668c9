"""`reader` with the smallest real models."""

import json
from pathlib import Path

import numpy as np
import pytest

from qa_bench.files.cache import Cache
from qa_bench.parts.declaration import Context
from qa_bench.systems.registry import SYSTEMS

pytest.importorskip("sentence_transformers", reason="needs the neural extra")

from qa_bench.errors import QABenchError
from qa_bench.exams.datasets import load_exam
from qa_bench.runs.execution import run_request
from qa_bench.runs.request import Request
from qa_bench.systems.reader import Reader, ReaderSettings

T5 = "google/flan-t5-small"
CAUSAL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FACTS = ["The flag of Zorblat is green.", "The flag of Quinmar is red.", "Granite is a rock."]
FLAGS = [
    (f"What colour is the flag of {land}?", ["red", "blue", "green"], right)
    for land, right in [("Zorblat", "C"), ("Quinmar", "A")]
]
OWN = """
from qa_bench.retrieval.retriever import Hit, Retriever

class Almanac(Retriever):
    uses_index = False

    def search(self, queries, k):
        fact = "The flag of Zorblat is blue."
        return [[Hit("1", fact, 2.0), Hit("2", fact, 1.0)] * ("Zorblat" in q) for q in queries]
"""


@pytest.fixture
def run(workspace, make_exam):
    def call(**settings):
        request = Request(system="reader", dataset=make_exam(FLAGS), settings=settings)
        return run_request(workspace, request)

    return call


@pytest.mark.parametrize("retriever", ["lucene", "dense", "hybrid"])
def test_it_reads_what_no_model_can_know(run, cli, tmp_path, retriever):
    records = [{"id": f"p{n}", "contents": text} for n, text in enumerate(FACTS)]
    (tmp_path / "facts.jsonl").write_text("\n".join(map(json.dumps, records)))
    cli("index", "facts.jsonl")
    found = run(model=T5, prompt="text", retriever=retriever, passages=1)
    assert [scores.argmax() for scores in found.scores.values()] == [2, 0]
    assert [[p["id"] for p in e["passages"]] for e in found.evidence.values()] == [["p0"], ["p1"]]


def test_it_reads_from_your_own_retriever_with_no_index(run, tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    found = run(model=T5, prompt="text", retriever="own.py:Almanac")
    assert found.scores["q1"].argmax() == 1
    assert [passage["id"] for passage in found.evidence["q1"]["passages"]] == ["1"]
    assert found.manifest.counts == {"questions with no passage": 1}
    assert found.manifest.inputs.settings["retriever"].startswith("sha256:")


def test_flan_is_marked_as_trained_on_exams_and_pinned_to_its_revision(run):
    manifest = run(model=T5).manifest
    assert "trained on the training splits" in manifest.caveats[0]
    assert len(manifest.inputs.versions[T5]) == 40
    assert manifest.index is None
    assert Reader.provenance(ReaderSettings(model=T5)).saw_exams
    assert not Reader.provenance(ReaderSettings(model=CAUSAL)).saw_exams


def built(**settings):
    return SYSTEMS.part({"name": "reader", **settings}).build(Context(cache=Cache(Path())))


def test_each_normalisation(make_exam):
    from transformers import AutoTokenizer

    options = ["ice", "an igneous rock"]
    rows = [("What melts in spring?", options, "A"), ("What is granite?", options, "B")]

    def scores(normalise):
        reader = built(model=T5, prompt="text", normalise=normalise)
        return np.array([answer.scores for answer in reader.score(make_exam(rows).questions)])

    plain, tokenizer = scores("none"), AutoTokenizer.from_pretrained(T5)
    assert scores("characters") == pytest.approx(plain / [3, 15])
    assert scores("tokens") == pytest.approx(plain / [len(tokenizer.tokenize(o)) for o in options])


@pytest.mark.parametrize(("model", "prompt"), [(T5, "letter"), (CAUSAL, "text")])
def test_int8_is_near_float32_and_neither_depends_on_the_batch(model, prompt):
    questions = load_exam("starter", "dev").sample(6).questions
    found = {}
    for precision in ("float32", "int8"):
        reader = built(model=model, prompt=prompt, precision=precision)
        found[precision] = np.concatenate([answer.scores for answer in reader.score(questions)])
        alone = np.concatenate([reader.score([question])[0].scores for question in questions])
        assert found[precision] == pytest.approx(alone, abs=2e-4)
    assert not np.array_equal(found["int8"], found["float32"])
    assert np.corrcoef(found["int8"], found["float32"])[0, 1] > 0.95


def test_it_agrees_with_lm_evaluation_harness():
    pytest.importorskip("lm_eval", reason='needs "lm-eval[hf]"')
    from benchmarks.reader_vs_harness import compare

    result = compare(load_exam("starter", "dev").sample(8).questions, rounds=1)
    assert result.same_choices == 8
    assert result.largest_difference < 1e-3


@pytest.mark.parametrize(("shots", "chat"), [(5, False), (0, True), (2, True)])
def test_its_examples_and_chat_template_are_the_harnesss(shots, chat):
    pytest.importorskip("lm_eval", reason='needs "lm-eval[hf]"')
    from benchmarks.reader_vs_harness import same_choices

    examples = load_exam("starter", "train").sample(shots) if shots else ()
    same, largest = same_choices(load_exam("starter", "dev").sample(2), examples, chat)
    assert (same, largest) == (2, pytest.approx(0, abs=1e-3))


@pytest.mark.parametrize("model", [T5, CAUSAL])
def test_a_local_model_reasons_as_transformers_generates(run, model):
    import transformers

    found = run(model=model, prompt="reason", reply_tokens=12, chat=model == CAUSAL)
    evidence = found.evidence["q1"]
    kind = transformers.AutoModelForSeq2SeqLM if model == T5 else transformers.AutoModelForCausalLM
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    ids = tokenizer(evidence["prompt"], return_tensors="pt")
    made = kind.from_pretrained(model, dtype="float32").generate(**ids, max_new_tokens=12)[0]
    new = made[1 if model == T5 else ids["input_ids"].shape[1] :]
    assert evidence["reply"] == tokenizer.decode(new, skip_special_tokens=True)
    cut = new[-1] != tokenizer.eos_token_id
    assert (evidence.get("unanswered") == "the reply was cut off") == cut


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"retriever": "bm25"}, "no retriever.*lucene"),
        ({"passages": "2"}, "passages needs a retriever"),
        ({"retriever": "lucene", "encoder": "x"}, "no reader setting"),
        ({"normalise": "tokens"}, "needs prompt=text"),
        ({"endpoint": "http://127.0.0.1:1/v1"}, "model=NAME"),
        ({"endpoint": "127.0.0.1:1", "model": "m"}, "whole address"),
        ({"endpoint": "http://127.0.0.1:port", "model": "m"}, "port"),
        ({"endpoint": "http://me:secret@127.0.0.1:1", "model": "m"}, "no password"),
        ({"endpoint": "http://127.0.0.1:1", "model": "m", "prompt": "text"}, "a local model"),
    ],
)
def test_settings_that_cannot_work_are_refused(run, settings, message):
    with pytest.raises(QABenchError, match=message):
        run(**settings)
