import json
import shlex
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

import qa_bench as qb
from qa_bench.runs import scoring
from qa_bench.runs.batches import LocalScorer

EXAM = """id,question,answerA,answerB,correctAnswer
q 1,What do magnets attract?,iron,wood,A
"q,2",What do cows eat?,stones,grass,B
"""
RUN = ("run", "--system", "lucene", "--dataset", "exam.csv", "--json")


@pytest.fixture
def files(cli):
    Path("exam.csv").write_text(EXAM)
    Path("corpus.txt").write_text("Magnets attract iron.\nCows eat grass.\n")
    cli("index", "corpus.txt")


def run(cli, *more):
    return json.loads(cli(*RUN, *more).stdout)


def snapshot(workspace):
    folders = (workspace.runs, workspace.indexes)
    return {f: f.read_bytes() for folder in folders for f in folder.rglob("*") if f.is_file()}


def test_a_run_is_reused_until_an_input_changes(cli, files):
    first = run(cli)
    assert (first["cached"], first["accuracy"]) == (False, 1)
    assert run(cli) == {**first, "cached": True}
    assert run(cli, "--seed", 7, "--set", "top=3")["cached"]
    assert not run(cli, "--force")["cached"]
    changed = [run(cli, "--set", "top=1")]
    Path("exam.csv").write_text(EXAM.replace("wood", "glass"))
    changed.append(run(cli))
    Path("corpus.txt").write_text("Magnets attract iron.\nCows eat hay.\n")
    cli("index", "corpus.txt", "--force")
    changed.append(run(cli))
    assert not any(each["cached"] for each in changed)
    assert len({each["name"] for each in [first, *changed]}) == 4


def test_no_name_or_path_is_part_of_an_identity(cli, files):
    first = run(cli)
    shutil.copy("exam.csv", "other.csv")
    shutil.copy("corpus.txt", "moved.txt")
    cli("index", "moved.txt")
    copy = run(cli, "--dataset", "other.csv", "--index", "moved", "--name", "mine")
    assert (copy["cached"], copy["name"], copy["dataset"]) == (True, "mine", "other")
    assert Path(copy["run"]).read_bytes() == Path(first["run"]).read_bytes()


def test_ids_with_spaces_and_commas_survive_the_trec_files(cli, files):
    result = run(cli)
    lines = [line.split() for line in Path(result["run"]).read_text().splitlines()]
    assert [line[:4] for line in lines[::2]] == [["q%201", "Q0", "A", "1"], ["q,2", "Q0", "B", "1"]]
    assert result["trec"] == {"P@1": 1, "MRR": 1, "MAP": 1}


def test_the_stored_commands_repeat_the_run_elsewhere(cli, files):
    first = run(cli, "--set", "k1=1.5", "--limit", 1)
    for command in qb.load_run(first["name"]).manifest.commands:
        cli(*shlex.split(command)[1:], "--workspace", "elsewhere")
    again = Path("elsewhere/runs", first["name"], "run.trec")
    assert again.read_bytes() == Path(first["run"]).read_bytes()


def test_two_empty_workspaces_write_the_same_bytes(command, tmp_path):
    for hash_seed in "12":
        (tmp_path / hash_seed).mkdir()
        members = "members=lucene,mappsent-qqaa,random"
        words = ("run", "--system", "fusion", "--set", members, "--set", "method=sum", "--json")
        result = command(*words, cwd=tmp_path / hash_seed, env={"PYTHONHASHSEED": hash_seed})
        assert json.loads(result.stdout)["questions"] == 80
    one, other = (
        {file.parent.name: file.read_bytes() for file in tmp_path.glob(f"{seed}/runs/*/run.trec")}
        for seed in "12"
    )
    assert len(one) == 4
    assert one == other


def test_a_limit_takes_the_same_questions_for_every_system_and_seed(workspace):
    a, b = qb.run_system("first", limit=10), qb.run_system("random", seed=3, limit=10)
    assert len(a.exam) == 10
    assert a.exam.questions == b.exam.questions != qb.load_exam().questions[:10]
    whole = qb.run_system("random", seed=3)
    assert all((whole.scores[id_] == row).all() for id_, row in b.scores.items())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run --system lucene --dataset absent.csv", "absent.csv"),
        ("run --system lucene --index absent", 'no index "absent"'),
        ("run --system lucene --index corpus.txt", "index it first"),
        ("run --system lucen", 'Did you mean "lucene"?'),
        ("run --system lucene --set tops=1", 'Did you mean "top"?'),
        ("run --system lucene --set top=0", "top=0: input should be greater than or equal to 1"),
        ("run --system lucene --set k1=nan", "k1=nan"),
        ("run --system lucene --set top", "KEY=VALUE"),
        ("run --system first --set top=1", "takes no settings"),
        ("run --system first --language klingon", "--language"),
        ("run --system first --name kept", "--force"),
        ("run --system first --name ../x", "not a name"),
        ("run --system first --dataset broken.jsonl", "broken.jsonl, line 2"),
        ("run --system first --dataset wrong.csv", "wrong.csv, line 3"),
        ("run --system mappsent-qa --dataset exam.csv", "--train"),
        ("run --system mappsent-qa --set vectors=absent.txt", "no such file"),
        ("run --system absent.py:Mine", "no file absent.py"),
        ("index empty.txt --name corpus --force", "empty.txt"),
        ("index late.jsonl --name corpus --force", "late.jsonl, line 2501"),
        ("index exam.csv --name corpus", "--force"),
        ("index corpus.txt --language xx --name other", "--language"),
        ("evaluate absent", 'no run "absent"'),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(cli, files, workspace, words, message):
    run(cli, "--name", "kept")
    first_line = cli("convert", "exam.csv").stdout.splitlines()[0]
    Path("broken.jsonl").write_text(f'{first_line}\n{{"id": \n')
    Path("wrong.csv").write_text(EXAM.replace("grass,B", "grass,E"))
    Path("empty.txt").write_text("\n")
    passages = "".join(f'{{"id": "{n}", "contents": "text"}}\n' for n in range(2500))
    Path("late.jsonl").write_text(passages + "{oops\n")
    before = snapshot(workspace)
    result = cli(*words.split(), status=2)
    assert message in result.stderr
    assert (result.stderr.count("Error:"), result.stdout) == (1, "")
    assert snapshot(workspace) == before


class Constant(qb.Runner):
    def __init__(self, value):
        self.value, self.calls = value, 0

    def score(self, questions):
        self.calls += 1
        return [[self.value] * len(question.options) for question in questions]


def test_a_users_runner_is_reused_only_on_request(workspace):
    runner = Constant(1)
    first = qb.run_system(runner)
    assert qb.evaluate(first)["accuracy"] == 0.25
    assert qb.run_system(runner).name == first.name
    assert runner.calls == 2
    assert qb.run_system(runner, reuse=True).cached
    assert runner.calls == 2
    assert qb.run_system(Constant(2)).name != first.name


def test_an_exam_built_in_python_is_checked(workspace, make_exam):
    exam = make_exam([("stem", ["x", "y"], "A")])
    for broken, message in [
        (replace(exam, questions=exam.questions * 2), "id of its own"),
        (replace(exam, key={"q1": frozenset("C")}), "the key must"),
        (make_exam([("stem", ["x"], "A")]), "two or more options"),
    ]:
        with pytest.raises(qb.QABenchError, match=message):
            qb.run_system("first", broken)


def test_training_on_the_scored_questions_is_a_caveat(workspace):
    [caveat] = qb.run_system("options-only", split="train").manifest.caveats
    assert "trained on 240 of the questions" in caveat


@pytest.mark.parametrize("call", [partial(qb.run, "lucene"), qb.retrieve])
def test_a_search_is_the_same_whether_or_not_its_batches_were_saved(workspace, monkeypatch, call):
    at_once = call()
    monkeypatch.setattr(scoring, "_WORTH_KEEPING", 0)
    with monkeypatch.context() as patch:
        patch.setattr(scoring, "_assemble", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            call(name="resumed", force=True)
    monkeypatch.setattr(LocalScorer, "score", None)
    resumed = call(name="resumed", force=True)
    assert (resumed.evidence, resumed.hits) == (at_once.evidence, at_once.hits)
    for name in ("run.trec", "answers.jsonl"):
        assert (resumed.path / name).read_bytes() == (at_once.path / name).read_bytes()
