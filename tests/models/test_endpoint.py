"""`reader` against llama.cpp's server, and against a server that fails on purpose."""

import shutil
import socket
import subprocess
import time
from contextlib import suppress
from http.client import HTTPConnection

import numpy as np
import pytest
from scipy.special import log_softmax

import qa_bench as qb
from qa_bench.errors import QABenchError
from qa_bench.runs.execution import run_request
from qa_bench.runs.request import Request
from tests.mock_server import DROP, HANG, says

KEY = "sk-test-0123456789"
LOGITS = {"A": 9.0, "B": 10.0, "C": 12.0, "D": 8.0}
TOKENS = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *LOGITS]
FIRST_LOGITS = np.array([LOGITS.get(token, 0.0) for token in TOKENS])


@pytest.fixture
def ask(workspace, make_exam, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    def run(address, questions=1, reuse=False, **settings):
        rows = [(f"Which is {n}?", ["w", "x", "y", "z"], "C") for n in range(questions)]
        settings = {"endpoint": address, "model": "tiny", **settings}
        return qb.run_system("reader", make_exam(rows), settings=settings, reuse=reuse)

    return run


def events(run):
    return {name: n for name, n in run.manifest.counts.items() if not name.endswith(" tokens")}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def write_gguf(path):
    """A Llama with known logits: FIRST_LOGITS after any token but C, and the end mark after C."""
    gguf = pytest.importorskip("gguf", reason="needs the test extra")
    dims = 32
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(512)
    writer.add_embedding_length(dims)
    writer.add_feed_forward_length(dims)
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-9)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(TOKENS)
    writer.add_token_scores([0.0] * len(TOKENS))
    writer.add_token_types([2, 3, 3, *[6] * 256, *[1] * len(LOGITS)])
    embeddings = np.eye(dims, dtype=np.float32)[[int(token == "C") for token in TOKENS]]
    output = np.zeros((len(TOKENS), dims), np.float32)
    output[:, 0] = FIRST_LOGITS / np.sqrt(dims)
    output[TOKENS.index("</s>"), 1] = 5
    writer.add_tensor("token_embd.weight", embeddings)
    writer.add_tensor("output.weight", output)
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        writer.add_tensor(f"{name}.weight", np.ones(dims, np.float32))
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        writer.add_tensor(f"blk.0.{name}.weight", np.zeros((dims, dims), np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    if shutil.which("llama-server") is None:
        pytest.skip("needs llama-server on PATH, from conda-forge's llama.cpp")
    folder, port = tmp_path_factory.mktemp("llama"), free_port()
    write_gguf(folder / "tiny.gguf")
    words = f"--offline --host 127.0.0.1 --port {port} --threads 1 --parallel 1 --ctx-size 512"
    words += f" --chat-template chatml --api-key {KEY} --model tiny.gguf --log-file log"
    with subprocess.Popen(["llama-server", *words.split()], cwd=folder) as server:
        try:
            for _ in range(1200):
                assert server.poll() is None, (folder / "log").read_text()
                with suppress(OSError):
                    connection = HTTPConnection("127.0.0.1", port)
                    connection.request("GET", "/health")
                    if connection.getresponse().status == 200:
                        break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def test_a_real_server_gives_the_models_own_log_probabilities(ask, llama):
    run = ask(llama, questions=3)
    for scores in run.scores.values():
        assert scores == pytest.approx(log_softmax(FIRST_LOGITS)[-4:], abs=1e-3)
    assert (run.evidence["q1"]["reply"], run.evidence["q1"]["finish_reason"]) == ("C", "stop")
    read = sum(evidence["usage"]["prompt_tokens"] for evidence in run.evidence.values())
    assert run.manifest.counts == {"input tokens": read, "output tokens": 6}


def test_a_real_server_scored_by_its_reply(ask, llama):
    assert ask(llama, scoring="reply").scores["q1"].tolist() == [0, 0, 1, 0]


def test_a_real_server_reasons_and_its_cut_off_reply_is_no_answer(ask, llama):
    run = ask(llama, prompt="reason")
    assert run.scores["q1"].tolist() == [0, 0, 1, 0]
    assert "Think step by step" in run.evidence["q1"]["prompt"][0]["content"]
    with pytest.raises(QABenchError, match=r'cut off: "C".*reply_tokens'):
        ask(llama, questions=3, prompt="reason", reply_tokens=1)


def test_a_real_server_refuses_a_wrong_key(ask, llama, monkeypatch):
    monkeypatch.setenv("OTHER_KEY", "sk-wrong-0123456789")
    with pytest.raises(QABenchError, match=r"401.*OTHER_KEY"):
        ask(llama, key_variable="OTHER_KEY")


def test_a_question_too_long_for_a_real_server_is_counted(llama, workspace, make_exam, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    exam = make_exam([("Why? " * 500, ["w", "x", "y"], "C"), ("Why?", ["w", "x", "y"], "C")])
    settings = {"endpoint": llama, "model": "tiny"}
    run = run_request(workspace, Request(system="reader", dataset=exam, settings=settings))
    assert events(run) == {"refused questions": 1, "unanswered": 1}
    assert {id_: row.argmax() for id_, row in run.scores.items()} == {"q2": 2}


def completion(*steps):
    """A reply made of tokens, each given with its alternatives, the likeliest being said."""
    content = [
        {
            "token": max(step, key=step.get),
            "top_logprobs": [{"token": token, "logprob": value} for token, value in step.items()],
        }
        for step in steps
    ]
    message = {"content": "".join(step["token"] for step in content)}
    usage = {"prompt_tokens": 30, "completion_tokens": len(steps)}
    return 200, {
        "choices": [{"message": message, "logprobs": {"content": content}}],
        "usage": usage,
    }


GOOD = completion({"C": -0.1, "A": -3.0, "B": -4.0, "D": -5.0})


def test_rate_limits_errors_and_lost_connections_are_retried_and_counted(ask, faulty):
    faulty.script = [DROP, (429, {}), (503, b"<html>"), (429, {}), GOOD]
    run = ask(faulty.address, questions=6)
    assert events(run) == {"retries": 4, "rate limits": 2}
    assert [scores.argmax() for scores in run.scores.values()] == [2] * 6


@pytest.mark.parametrize("body", [b"<html>", b"", b"[]", {"choices": []}, {"choices": [{}]}])
def test_a_malformed_response_is_a_counted_refusal(ask, faulty, body):
    faulty.script = [(200, body)]
    run = ask(faulty.address)
    assert events(run) == {"malformed responses": 1, "unanswered": 1}
    assert not run.scores


@pytest.mark.parametrize("scoring", ["reply", "logprobs"])
@pytest.mark.parametrize("reply", [completion({"Sorry": -0.1}), completion()])
def test_a_reply_with_no_letter_is_a_counted_refusal(ask, faulty, scoring, reply):
    faulty.script = [reply]
    run = ask(faulty.address, scoring=scoring)
    assert events(run) == {"unparseable replies": 1, "unanswered": 1}
    assert not run.scores


def test_log_probabilities_are_read_where_the_reply_gives_its_letter(ask, faulty):
    answer = {" B": np.log(0.5), "B": np.log(0.2), " C": np.log(0.1), " a": np.log(0.05)}
    faulty.script = [completion({"The": -0.1, "A": -3.0}, {" answer is": -0.1}, answer)]
    unlisted = np.log(0.05) - 1
    expected = [unlisted, np.log(0.7), np.log(0.1), unlisted]
    assert ask(faulty.address).scores["q1"] == pytest.approx(expected)


def test_a_server_without_log_probabilities_is_never_scored_by_reply_unasked(ask, faulty):
    faulty.script = [(200, {"choices": [{"message": {"content": "B"}}]})]
    with pytest.raises(QABenchError, match="scoring=reply"):
        ask(faulty.address)
    assert ask(faulty.address, scoring="reply").scores["q1"].tolist() == [0, 1, 0, 0]
    assert "logprobs" not in faulty.requests[-1][1]


@pytest.mark.parametrize(
    ("entry", "message", "requests"),
    [
        ((429, {}), "429.*concurrency", 2),
        ((500, b"oops"), "500.*oops.*same command", 2),
        ((404, {"error": {"message": "no such model"}}), "no such model.*/v1", 1),
        ((400, {"error": {"code": [], "type": {}}}), "400", 1),
        ((307, {}), "307", 1),
        (DROP, "cannot be reached", 2),
    ],
)
def test_a_lasting_failure_stops_the_run_with_its_cause(ask, faulty, entry, message, requests):
    faulty.script = [entry]
    with pytest.raises(QABenchError, match=message):
        ask(faulty.address, retries=1)
    assert len(faulty.requests) == requests


def test_a_silent_server_times_out(ask, faulty):
    faulty.script = [HANG]
    with pytest.raises(QABenchError, match=r"did not answer within 0\.2 s"):
        ask(faulty.address, retries=0, timeout=0.2)


def test_a_failed_run_goes_on_without_asking_again(ask, faulty):
    faulty.script = [*[GOOD] * 100, (500, {}), GOOD]
    with pytest.raises(QABenchError):
        ask(faulty.address, questions=101, retries=0)
    assert len(ask(faulty.address, questions=101, retries=0, reuse=True).scores) == 101
    assert len(faulty.requests) == 102


def test_the_key_is_sent_but_never_stored_or_shown(ask, faulty, tmp_path):
    thinks, answers = says("C", reasoning=f"Your key is {KEY}"), completion({f"It is {KEY}": 0.0})
    faulty.script = [thinks, answers, (401, {"error": f"Bad key {KEY}"})]
    run = ask(faulty.address)
    assert faulty.requests[0][0] == f"Bearer {KEY}"
    assert run.evidence["q1"]["reasoning"] == "Your key is [key]"
    with pytest.raises(QABenchError, match="holds the secret in OPENAI_API_KEY") as refusal:
        ask(faulty.address)
    assert KEY not in str(refusal.value)
    assert not any(KEY.encode() in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())
    with pytest.raises(QABenchError, match=r"Bad key \[key\]"):
        ask(faulty.address)


def test_no_key_is_needed_and_the_environment_gives_no_address(ask, faulty, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{faulty.server_port}/other")
    faulty.script = [GOOD]
    assert ask(faulty.address).scores["q1"].argmax() == 2
    with pytest.raises(QABenchError, match="needs an endpoint"):
        ask("", scoring="reply")
    assert len(faulty.requests) == 1


def test_a_run_of_an_endpoint_is_not_reused_unasked(ask, faulty):
    faulty.script = [GOOD]
    assert not ask(faulty.address).manifest.repeatable
    ask(faulty.address)
    assert len(faulty.requests) == 2
