"""Logs that lm-evaluation-harness and Inspect wrote, against the figures that they report."""

import json
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from backports.zstd import zipfile

import qa_bench as qb
from qa_bench.files.hashing import exam_hash
from qa_bench.imports import inspect_log

LOGS = Path(__file__).parents[1] / "fixtures" / "logs"
QUIZ = qb.load_exam(LOGS / "quiz.jsonl")
either_way = pytest.mark.parametrize("exam", [None, QUIZ], ids=["its own exam", "given exam"])


def samples_file(task):
    (path,) = LOGS.glob(f"harness/{task}/*/samples_*")
    return path


def harness_samples(task):
    return [json.loads(line) for line in samples_file(task).read_text().splitlines()]


def save_samples(samples, name="samples_mine.jsonl"):
    Path(name).write_text("".join(json.dumps(sample) + "\n" for sample in samples))
    return name


def members(name):
    with zipfile.ZipFile(LOGS / "inspect" / f"{name}.eval") as archive:
        return {member: json.loads(archive.read(member)) for member in archive.namelist()}


def save_members(contents):
    with zipfile.ZipFile("mine.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in contents.items():
            archive.writestr(member, json.dumps(content))
    return "mine.eval"


def reported(contents):
    return contents["header.json"]["results"]["scores"][0]["metrics"]["accuracy"]["value"]


def chosen(run, question):
    scores = run.scores.get(question.id)
    return () if scores is None else tuple(np.array(question.labels)[scores == scores.max()])


def verdicts(run):
    key = run.exam.key
    return {q.id: float(set(chosen(run, q)) == key[q.id]) for q in run.exam.questions}


def caveats(run):
    return " ".join(run.manifest.caveats)


@either_way
@pytest.mark.parametrize(
    ("task", "take", "figure"),
    [
        ("text", None, "acc,none"),
        ("text", "acc_norm", "acc_norm,none"),
        ("text", "acc_bytes", "acc_bytes,none"),
        ("text", "acc_mutual_info", "acc_mutual_info,none"),
        ("text_target", None, "acc,none"),
        ("letters", None, "acc,none"),
        ("cloze", None, "acc,none"),
        ("limited", None, "acc_norm,none"),
        ("generated", None, "exact_match,strict"),
        ("generated", "flexible", "exact_match,flexible"),
    ],
)
def test_a_harness_folder_gives_the_harness_s_figure(task, take, figure, exam, workspace):
    run = qb.import_run(LOGS / "harness" / task, exam, take=take)
    (totals,) = LOGS.glob(f"harness/{task}/*/results_*")
    expected = json.loads(totals.read_text())["results"][task][figure]
    assert qb.evaluate(run)["accuracy"] == pytest.approx(expected)
    metric, kept = figure.split(",")
    theirs = {s["doc"]["id"]: s[metric] for s in harness_samples(task) if s["filter"] == kept}
    assert verdicts(run) == theirs
    assert run.manifest.exam_hash == exam_hash(QUIZ.subset(theirs))
    assert run.manifest.settings["model"] == "mock/tiny"
    assert run.manifest.ranked == (task != "generated")
    assert ("only 4 of the exam's 7" in caveats(run)) == (task == "limited")
    assert "key" not in caveats(run)


def test_acc_norm_is_the_likelihood_for_each_character(workspace):
    run = qb.import_run(samples_file("text"), take="acc_norm")
    first = harness_samples("text")[0]
    pairs = zip(first["filtered_resps"], first["doc"]["choices"], strict=False)
    assert run.scores["q1"] == pytest.approx([float(r[0]) / len(text) for r, text in pairs])


@pytest.mark.parametrize("task", ["text", "text_target"])
def test_a_target_of_digits_is_a_position_or_a_text_as_the_verdicts_show(task, workspace):
    (sample,) = [s for s in harness_samples(task) if s["doc"]["id"] == "q7"]
    sample["doc"] = {"question": sample["doc"]["question"]}
    sample["filtered_resps"][0][0], sample["acc"] = "-0.1", 1.0
    assert qb.import_run(save_samples([sample])).exam.key == {"7": {"A"}}


def test_letters_follow_the_prompt_where_a_task_shuffles(workspace):
    samples = harness_samples("letters")
    for sample in samples:
        right = sample["doc"]["choices"].pop(sample["doc"].pop("answer"))
        sample["doc"] |= {"Correct Answer": right, "incorrect": sample["doc"].pop("choices")}
    theirs = {sample["doc"]["id"]: sample["acc"] for sample in samples}
    assert verdicts(qb.import_run(save_samples(samples), QUIZ)) == theirs


def test_a_doc_in_no_known_layout_gives_what_its_prompt_showed(workspace):
    samples = harness_samples("letters")
    for sample in samples:
        sample["doc"] = {"frage": sample["doc"]["question"], "wahl": sample["doc"]["choices"]}
    exam = qb.import_run(save_samples(samples)).exam
    assert [(q.stem, q.options) for q in exam.questions] == [
        (q.stem, q.options) for q in QUIZ.questions
    ]
    assert list(exam.key.values()) == list(QUIZ.key.values())


def test_a_cloze_task_in_no_known_layout_has_its_key_in_the_doc(workspace):
    samples = harness_samples("cloze")
    for sample in samples:
        stem, choices, answer = (sample["doc"][name] for name in ("question", "choices", "answer"))
        sample["doc"] = {"satz": f"{stem} _ is the answer.", "wahl": choices, "answer": answer + 1}
    exam = qb.import_run(save_samples(samples)).exam
    assert list(exam.key.values()) == list(QUIZ.key.values())
    assert exam.questions[1].stem == "What is frozen water called? _ is the answer."


@pytest.mark.parametrize("reply", ["b.", "A or B", "carbon dioxide"])
def test_an_answer_that_the_harness_refused_earns_nothing(reply, workspace):
    sample = harness_samples("generated")[0] | {"filtered_resps": [reply], "exact_match": 0.0}
    run = qb.import_run(save_samples([sample]))
    assert (dict(run.scores), run.manifest.sets) == ({}, False)
    assert "No answer was found in 1 of its 1" in caveats(run)


def test_a_folder_s_tasks_are_merged_or_left_out(workspace, caplog):
    samples = harness_samples("text")
    save_samples(samples[:3], "samples_quiz_one.jsonl")
    save_samples(samples[3:], "samples_quiz_two.jsonl")
    run = qb.import_run(".")
    assert (run.exam.name, len(run.exam)) == ("quiz", 7)
    assert list(verdicts(run).values()) == [sample["acc"] for sample in samples]
    assert {fields["subject"] for fields in run.exam.metadata.values()} == {"quiz_one", "quiz_two"}
    assert len(qb.import_run(".", QUIZ.subset(["q1", "q2", "q3"])).exam) == 3
    assert "Left out the tasks that are not on quiz: quiz_two" in caplog.text


@pytest.mark.parametrize("log", ["harness/text", "inspect/shuffled.eval"])
def test_a_log_is_scored_on_an_exam_that_dropped_some_of_its_questions(log, workspace, caplog):
    whole = verdicts(qb.import_run(LOGS / log, QUIZ))
    kept = {id_: verdict for id_, verdict in whole.items() if id_ not in ("q2", "q7")}
    run = qb.import_run(LOGS / log, QUIZ.subset(kept))
    assert verdicts(run) == kept and "The log reports" not in caveats(run)
    assert "also answers 2 question(s)" in caplog.text


def test_a_folder_of_several_runs_is_asked_about(workspace):
    for folder in (LOGS / "harness", LOGS / "inspect"):
        with pytest.raises(qb.QABenchError, match="several runs"):
            qb.import_run(folder)
    shutil.copytree(samples_file("text").parent, "out")
    for path in list(Path("out").iterdir()):
        shutil.copy(path, path.with_name(path.name.replace("_20", "_19")))
    with pytest.raises(qb.QABenchError, match=r"one at a time: out/results_19.*, out/results_20"):
        qb.import_run("out")
    (totals,) = Path("out").glob("results_19*")
    assert len(qb.import_run(totals).scores) == 7
    with pytest.raises(qb.QABenchError, match="--log_samples"):
        qb.import_run(shutil.copy(totals, "."))


@either_way
@pytest.mark.parametrize("name", ["shuffled", "shuffled_by_solver", "framed", "errors"])
@pytest.mark.parametrize("deflated", [False, True], ids=["zstd", "deflated"])
def test_an_inspect_log_gives_inspect_s_figure(name, deflated, exam, workspace):
    contents = members(name)
    path = save_members(contents) if deflated else LOGS / "inspect" / f"{name}.eval"
    run = qb.import_run(path, exam)
    samples = [sample for member, sample in contents.items() if member.startswith("samples/")]
    scored = [sample for sample in samples if sample.get("scores")]
    assert verdicts(run) == {s["id"]: s["scores"]["choice"]["value"] == "C" for s in scored}
    assert qb.evaluate(run)["accuracy"] == pytest.approx(reported(contents))
    assert ("1 of the log's 7 samples ended in an error" in caveats(run)) == (name == "errors")
    assert "key" not in caveats(run)
    assert not run.manifest.ranked and not run.manifest.sets


@either_way
def test_a_json_log_of_a_sample_is_a_run_on_that_sample(exam, workspace):
    path = LOGS / "inspect" / "limited.json"
    run = qb.import_run(path, exam)
    replies = [sample["output"]["completion"] for sample in json.loads(path.read_text())["samples"]]
    assert [f"ANSWER: {chosen(run, q)[0]}" for q in run.exam.questions] == replies
    assert run.manifest.exam_hash == exam_hash(QUIZ.subset(["q1", "q2"]))
    assert "only 2 of the exam's 7" in caveats(run)


def test_epochs_are_seeds_whose_mean_is_inspect_s_figure(cli, workspace):
    path, expected = LOGS / "inspect" / "epochs.eval", reported(members("epochs"))
    figures = json.loads(cli("import", path, "--name", "mock", "--json").stdout)
    assert figures["accuracy"] == pytest.approx(expected)
    names = [epoch["name"] for epoch in figures["epochs"]]
    assert names == ["mock", "mock-epoch2", "mock-epoch3"]
    assert list(qb.leaderboard().accuracy) == pytest.approx([expected])


def test_a_figure_that_differs_from_the_log_s_gets_a_caveat(workspace):
    best = qb.import_run(LOGS / "inspect" / "best_of_epochs.eval")
    assert f"The log reports {reported(members('best_of_epochs')):.2%}, but" in caveats(best)
    other = replace(QUIZ, key={**QUIZ.key, "q1": frozenset("D")})
    assert "another key for 1 of" in caveats(qb.import_run(samples_file("text"), other))


def test_several_right_options_make_sets(workspace):
    run = qb.import_run(LOGS / "inspect" / "sets.eval")
    assert qb.evaluate(run)["exact"] == pytest.approx(reported(members("sets")))


def test_a_reading_passage_tells_twins_apart(workspace):
    contents = {k: v for k, v in members("framed").items() if "samples/" not in k or "q1" in k}
    contents["samples/q1_epoch_1.json"]["input"] = f"In the dark. {QUIZ.questions[0].stem}"
    twins = [replace(QUIZ.questions[0], id=x, context=f"In the {x}.") for x in ("sun", "dark")]
    exam = replace(QUIZ, questions=tuple(twins), key=None)
    assert list(qb.import_run(save_members(contents), exam).scores) == ["dark"]


def test_options_that_begin_with_their_letter_are_matched(workspace):
    contents = members("framed")
    for sample in (sample for member, sample in contents.items() if "samples/" in member):
        sample["choices"] = [
            f"({x}){text}" for x, text in zip("ABCD", sample["choices"], strict=False)
        ]
    run = qb.import_run(save_members(contents), QUIZ)
    assert qb.evaluate(run)["accuracy"] == pytest.approx(reported(contents))


def test_a_log_that_was_cut_short_says_so(workspace):
    contents = {
        k: v for k, v in members("shuffled").items() if k != "header.json" and "q7" not in k
    }
    run = qb.import_run(save_members(contents))
    assert len(run.exam) == 6
    assert "did not finish" in caveats(run)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"choices": None}, 'sample "q1": the sample has no choices'),
        ({"scores": None}, "no scored samples"),
        ({"input": 3}, "is damaged"),
    ],
)
def test_a_flawed_inspect_log_is_refused(change, message, workspace):
    contents = {k: v | change if "samples/" in k else v for k, v in members("shuffled").items()}
    with pytest.raises(qb.QABenchError, match=message):
        qb.import_run(save_members(contents))


def test_a_damaged_or_oversized_zip_is_refused(workspace, monkeypatch):
    path = LOGS / "inspect" / "shuffled.eval"
    whole = path.read_bytes()
    for damaged in (whole[:9000], whole[:3000] + bytes(500) + whole[3500:]):
        Path("mine.eval").write_bytes(damaged)
        with pytest.raises(qb.QABenchError, match="is damaged"):
            qb.import_run("mine.eval")
    for limit in ("MAX_SAMPLE", "MAX_LOG"):
        with monkeypatch.context() as patch, pytest.raises(qb.QABenchError, match="over the limit"):
            patch.setattr(inspect_log, limit, 1000)
            qb.import_run(path)


def test_the_command_needs_no_dataset_and_can_be_repeated(cli, workspace):
    folder = LOGS / "harness" / "text"
    flags = ["--take", "acc_norm", "--label", "A mock", "--split", "test", "--name", "mine"]
    figures = json.loads(cli("import", folder, *flags, "--json").stdout)
    manifest = qb.load_run(workspace.run_folder("mine")).manifest
    assert (manifest.label, manifest.dataset, manifest.split) == ("A mock", "text", "test")
    assert json.loads(cli(*shlex.split(manifest.commands[0])[1:], "--json").stdout) == figures
    assert '"acc", "acc_norm"' in cli("import", folder, "--take", "f1", status=2).stderr


def test_a_published_inspect_log(real_data, workspace):
    run = qb.import_run(real_data / "samples" / "inspect-mmlu.eval")
    (question,) = run.exam.questions
    assert (chosen(run, question), run.exam.key[question.id]) == (("C",), {"A"})
    assert "only 1 of the exam's 14,042" in caveats(run)
