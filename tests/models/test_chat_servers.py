"""A model that is always right, behind each server's documented habits; and what it costs."""

import csv
import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

import qa_bench as qb
from qa_bench.models.prompts import Shots
from tests.mock_server import HANG, options_in, says

COUNT = 30


@pytest.fixture
def reader(cli, faulty):
    rows = [["wrong"] * (n % 3) + ["right"] + ["no"] * (2 - n % 3) for n in range(COUNT)]
    lines = (f"q{n},Which is {n}?,{','.join(row)},{'ABC'[n % 3]}" for n, row in enumerate(rows))
    Path("exam.csv").write_text("\n".join(["id,question,A,B,C,answer", *lines]))

    def words(*settings):
        given = (f"endpoint={faulty.address}", "model=m", *settings)
        sets = (w for each in given for w in (each.split() if each[0] == "-" else ("--set", each)))
        return ["run", "--system", "reader", "--dataset", "exam.csv", *sets]

    def call(*settings, status=0):
        result = cli(*words(*settings), "--json", status=status)
        return result.stderr if status else json.loads(result.stdout)

    call.words = words
    return call


def letter(request):
    return " ".join(k for k, text in options_in(request).items() if text == "right")


def right(request):
    return says(letter(request))


def rejects(message, **more):
    return 400, {"error": {"message": message, **more}}


def openai(request):
    if "max_tokens" in request:
        return rejects("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    if "temperature" in request:
        return rejects("Unsupported value: 'temperature' does not support 0 with this model.")
    if "logprobs" in request:
        return 403, {
            "error": {"message": "You are not allowed to request logprobs from this model"}
        }
    return right(request)


def anthropic(request):
    refused = "temperature" in request
    return rejects("`temperature` is deprecated for this model.") if refused else right(request)


def ollama(request):
    if request.get("max_tokens", 10**6) < 500:
        return says("", "length", reasoning="Perhaps A")
    return says(letter(request), reasoning="Perhaps A. " * 400)


def mistral(request):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "The answer is A?"}]}
    return says([thinking, {"type": "text", "text": letter(request)}])


def thinks_aloud(request):
    return says(f"<think>{'The answer is A. ' * 300}</think>\\boxed{{{letter(request)}}}")


def azure(request):
    if request["top_logprobs"] > 5:
        return rejects("Invalid value for 'top_logprobs': must be less than or equal to 5.")
    status, body = right(request)
    token = {"token": letter(request), "logprob": -0.1}
    body["choices"][0]["logprobs"] = {"content": [{**token, "top_logprobs": [token]}]}
    return status, body


@pytest.mark.parametrize(
    ("server", "rejections"),
    [(openai, 3), (anthropic, 1), (ollama, 0), (mistral, 0), (thinks_aloud, 0), (azure, 1)],
)
def test_a_model_that_is_always_right_scores_all_with_no_flag(reader, faulty, server, rejections):
    faulty.script = [server]
    figures = reader()
    assert (figures["accuracy"], figures["unanswered"]) == (1, 0)
    assert len(faulty.requests) == COUNT + rejections
    kept = qb.load_run("reader").evidence["q7"]
    last = faulty.requests[-1][1]
    assert kept["request"] == {k: v for k, v in last.items() if k not in ("model", "messages")}
    assert (kept["model"], kept["finish_reason"]) == ("served-1", "stop")


def test_an_error_sent_as_200_is_retried_and_an_empty_quota_is_not(reader, faulty):
    faulty.script = [(200, {"error": {"code": 429, "message": "Slow down"}}), ollama]
    assert reader()["accuracy"] == 1
    faulty.requests.clear()
    faulty.script = [(429, {"error": {"code": "insufficient_quota", "message": "No credit"}})]
    assert "Add credit" in reader(status=2)
    assert len(faulty.requests) == 1


def test_cut_off_replies_stop_the_run_at_first_and_are_never_answers_later(reader, faulty, cli):
    faulty.script = [says("The answer is A, but", "length")]
    assert 'cut off: "The answer is A, but". Raise the limit' in reader("scoring=reply", status=2)
    assert [body["max_tokens"] for _, body in faulty.requests] == [512, 2048, 8192] * 8
    long = {"object": "error", "message": "This model's maximum context length is 9", "code": 400}
    faulty.script = [right, *[says("B", "length")] * 3, (400, long), right]
    figures = reader("scoring=reply", "concurrency=1", "unanswered=tie")
    assert (figures["accuracy"], figures["unanswered"]) == (pytest.approx((28 + 2 / 3) / 30), 2)
    sent = len(faulty.requests)
    assert reader("scoring=reply", "--reuse")["accuracy"] == 28 / 30
    assert len(faulty.requests) == sent
    for table in (
        cli("leaderboard"),
        cli("compare", *(run.name for run in Path("runs").iterdir())),
    ):
        text = " ".join(table.stdout.split())
        assert "2 of 30 questions unanswered, each counted as wrong" in text
        assert "2 of 30 questions unanswered, each counted as a tie" in text


@pytest.mark.parametrize("concurrency", [1, 8])
def test_no_reply_is_bought_twice_after_an_error(reader, faulty, concurrency):
    faulty.script = [*[ollama] * 25, (402, {"error": "Pay"})]
    assert "the same command" in reader(f"concurrency={concurrency}", status=2)
    faulty.script, faulty.requests = [ollama], []
    figures = reader("concurrency=3", "price=1,10")
    assert len(faulty.requests) == 5
    assert figures["tokens"] == {"input": 3000, "output": 1500}
    assert figures["cost"] == pytest.approx(0.018)
    assert reader("price=2,20", "--reuse")["cost"] == pytest.approx(0.036)
    assert qb.leaderboard()["cost"].tolist() == [pytest.approx(0.036)]
    assert len(faulty.requests) == 5


def test_no_reply_is_bought_twice_after_a_kill(reader, faulty):
    faulty.script = [*[ollama] * 12, HANG]
    with subprocess.Popen(
        [sys.executable, "-m", "qa_bench", *reader.words("concurrency=4")]
    ) as run:
        while len(faulty.requests) < 12 + 4 and run.poll() is None:
            time.sleep(0.05)
        run.kill()
    faulty.script, faulty.requests = [ollama], []
    assert reader("--reuse")["accuracy"] == 1
    assert len(faulty.requests) == COUNT - 12


def test_a_budget_stops_the_run_and_a_dry_run_sends_nothing(reader, faulty, cli):
    faulty.script = [ollama]
    assert "Question: Which is 0?" in cli(*reader.words("--dry-run")).stdout
    assert reader("--dry-run --rotate")["requests"] == 3 * COUNT
    assert not faulty.requests
    assert "budget of 0.003" in reader("price=1,10", "budget=0.003", "concurrency=1", status=2)
    assert len(faulty.requests) in (5, 6)
    assert reader("--dry-run --reuse")["requests"] == COUNT - len(faulty.requests)
    assert reader("--reuse")["accuracy"] == 1
    assert len(faulty.requests) == COUNT


def test_whole_replies_are_exported_and_request_adds_fields(reader, faulty, cli):
    faulty.script = [thinks_aloud]
    reader('request={"reasoning_effort": "low", "temperature": 1}')
    assert faulty.requests[0][1].items() >= {("reasoning_effort", "low"), ("temperature", 1)}
    cli("run", "--system", "first", "--dataset", "exam.csv")
    cli("compare", "reader", "first", "-o", "rows.csv")
    with Path("rows.csv").open(encoding="utf-8-sig") as stream:
        row = next(csv.DictReader(stream))
    assert len(row["a_reply"]) > 5000
    assert row["a_reply"].endswith("\\boxed{A}")
    assert "Which is 0?" in row["a_prompt"]


def test_rotations_count_in_the_tokens_and_stand_in_the_leaderboard(reader, faulty, cli):
    faulty.script = [says("A", reasoning="Hm.")]
    figures = reader("--rotate")
    assert figures["tokens"]["input"] == 100 * len(faulty.requests) == 100 * 3 * COUNT
    assert figures["rotation"]["mean"] == pytest.approx(1 / 3)
    assert (figures["rotation"]["all_right"], figures["rotation"]["favoured"]) == (0, 1)
    assert "1 (100%)" in cli("leaderboard").stdout


def test_a_select_all_exam_is_asked_for_a_set(faulty, workspace, make_exam):
    exam = make_exam([("One?", ["right", "x", "right"], "AC"), ("Two?", ["x", "right", "y"], "B")])
    faulty.script = [lambda request: says(f"The answers are {letter(request).replace(' ', ', ')}.")]
    run = qb.run_system("reader", exam, settings={"endpoint": faulty.address, "model": "m"})
    assert qb.evaluate(run)["exact"] == 1
    assert "all the right options" in faulty.requests[0][1]["messages"][0]["content"]


def test_shots_go_by_the_seed_and_are_never_the_question(faulty, workspace, make_exam):
    exam = make_exam([(f"Which is {n}?", ["no", "right"], "B") for n in range(8)])
    faulty.script = [ollama]
    settings, shown = {"endpoint": faulty.address, "model": "m", "shots": 3}, []
    for seed in (0, 0, 1):
        run = qb.run_system("reader", exam, train=exam, settings=settings, seed=seed)
        shown.append([[turn["content"] for turn in own["prompt"]] for own in run.evidence.values()])
    assert shown[0] == shown[1] != shown[2]
    for *examples, question in shown[0]:
        assert examples[1::2] == ["B"] * 3
        assert question not in examples


def test_a_subject_with_too_few_examples_borrows_from_the_others():
    train = qb.load_exam("starter", "train").sample(6)
    shots = Shots(train, 5, seed=0, sets=False)
    for question in qb.load_exam("starter", "dev").questions:
        subject = question.id.partition("/")[0]
        shown = {example.question.id for example in shots.examples(question)}
        assert len(shown) == 5
        assert shown >= {q.id for q in train.questions if q.id.startswith(subject)}


def test_mmlus_shots_are_its_dev_questions_of_the_same_subject(faulty, workspace, real_data):
    faulty.script = [says("A", reasoning="Hm.")]
    settings = {"endpoint": faulty.address, "model": "m", "shots": 5}
    run = qb.run_system("reader", real_data / "mmlu", settings=settings, limit=12)
    dev = qb.load_exam(real_data / "mmlu", "dev")
    for id_, evidence in run.evidence.items():
        own = [q for q in dev.questions if dev.metadata[q.id] == run.exam.metadata[id_]]
        turns = evidence["prompt"][:-1:2]
        assert [q.stem in turn["content"] for q, turn in zip(own, turns, strict=True)] == [True] * 5


def test_a_template_is_sandboxed_and_an_exams_text_is_never_one(faulty, workspace, make_exam):
    exam = make_exam([("{{ 6 * 7 }} {% raw %}?", ["x", "{{ stem }}"], "B")])
    faulty.script = [ollama]
    settings = {"endpoint": faulty.address, "model": "m", "template": "own.j2"}
    options = "{% for o in options %} {{ o.letter }}={{ o.text }}{% endfor %}"
    Path("own.j2").write_text('{% set system = "Be brief." %}{{ stem }}' + options)
    qb.run_system("reader", exam, settings=settings)
    assert faulty.requests[0][1]["messages"] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "{{ 6 * 7 }} {% raw %}? A=x B={{ stem }}"},
    ]
    Path("own.j2").write_text("{{ stem.__class__.__mro__ }}" + options)
    with pytest.raises(qb.QABenchError, match="unsafe"):
        qb.run_system("reader", exam, settings=settings)


def test_an_endpoint_loads_no_pytorch(reader, faulty):
    faulty.script = [ollama]
    code = "import sys; sys.modules['torch'] = None; from qa_bench.cli.app import main; main()"
    subprocess.run([sys.executable, "-c", code, *reader.words()], check=True, capture_output=True)
    assert len(faulty.requests) == COUNT


def test_a_longer_limit_sends_only_the_replies_that_were_cut_off(reader, faulty):
    def short(request):
        cut = request["max_tokens"] < 200 and "Which is 5?" in str(request["messages"])
        return says("Well", finish_reason="length") if cut else right(request)

    faulty.script = [short]
    assert reader("scoring=reply", "reply_tokens=100")["unanswered"] == 1
    assert reader("scoring=reply", "reply_tokens=200", "--reuse")["accuracy"] == 1
    assert len(faulty.requests) == COUNT + 1


def test_a_fusion_costs_what_its_members_do_and_a_price_stays(cli, reader, faulty):
    faulty.script = [right]
    alone = reader("scoring=reply", "price=1,2")
    assert reader("scoring=reply", "--reuse")["cost"] == alone["cost"] > 0
    member = f"reader endpoint={faulty.address} model=m scoring=reply"
    settings = {"members": [member, "first"], "method": "sum"}
    fused = qb.evaluate(qb.run_system("fusion", "exam.csv", settings=settings, reuse=True))
    assert (fused["tokens"], fused["cost"]) == (alone["tokens"], alone["cost"])


def test_ask_shows_a_reply_with_no_answer(cli, faulty):
    faulty.script = [says("Who knows?")]
    system = f"reader endpoint={faulty.address} model=m scoring=reply unanswered=wrong"
    shown = cli("ask", "Why?", "-o", "x", "-o", "y", "--system", system).stdout
    assert "no answer" in shown and "Who knows?" in shown


@pytest.mark.parametrize("answer", ["-5", ".5", "$5", "<5", "Paris"])
@pytest.mark.parametrize("label", ["Answer: ", "**Answer:** ", "The answer is:\n- "])
def test_a_reasoned_answer_in_words_keeps_its_sign(faulty, workspace, label, answer):
    faulty.script = [says(f"It is 3 less 8.\n{label}{answer}")]
    settings = {"endpoint": faulty.address, "model": "m", "prompt": "reason"}
    run = qb.run("reader", [{"question": "What is left?", "answer": "-5"}], settings=settings)
    assert list(run.texts.values()) == [answer]
