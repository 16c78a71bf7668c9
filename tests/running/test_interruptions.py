"""Real processes that are killed, interrupted or out of disk space, and commands side by side."""

import json
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from qa_bench.files.run_folder import read_run
from qa_bench.runs.clean import clean
from qa_bench.runs.indexes import resolve_index

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and POSIX signals")

TALLY = """
import os, random
from qa_bench.parts.declaration import Needs
from qa_bench.parts.declaration import Provenance
from qa_bench.systems.runner import Runner

class Unseen(Runner):
    '''Notes each batch that it scores, and keeps its weight in the cache.'''
    batch_size = 10

    def score(self, questions):
        build = lambda folder: (folder / "weight").write_text("2")
        weight = int((self.context.cache.folder("weights", 0, build) / "weight").read_text())
        with open(os.environ["TALLY"], "a") as tally:
            tally.write(questions[0].id + " ")
        seed = f"{self.context.seed} {os.environ.get('UNSEEN')}"
        return [[weight * random.Random(seed + q.id).random(), 1] for q in questions]

class Tally(Unseen):
    provenance = classmethod(lambda cls, settings: Provenance())
"""
RUN = ["run", "--system", "tally.py:Tally", "--dataset", "quiz.csv", "--name", "mine"]
STUDY = 'seeds = [1, 2]\n[exams."quiz.csv"]\n[[systems]]\nsystem = "tally.py:Tally"\n'
SIGNALS = [signal.SIGKILL, signal.SIGINT]
ENDS = {signal.SIGKILL: -signal.SIGKILL, signal.SIGINT: 130}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    tally = tmp_path_factory.mktemp("tally") / "tally.txt"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TALLY", str(tally))
        with subprocess.Popen(
            [sys.executable, Path(__file__).with_name("victim.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            # A shell's background job inherits an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            yield process, tally


@pytest.fixture
def victim(server, workspace):
    process, tally = server
    tally.write_text("")
    Path("tally.py").write_text(TALLY)
    Path("study.toml").write_text(STUDY)
    rows = "".join(f"{n},Question {n}?,yes,no,A\n" for n in range(40))
    Path("quiz.csv").write_text("id,question,A,B,answer\n" + rows)

    def call(words, **order):
        order |= {"words": words, "cwd": str(workspace.root)}
        print(json.dumps(order), file=process.stdin, flush=True)
        reply = json.loads(process.stdout.readline())
        assert "Traceback" not in reply["output"], reply["output"]
        return reply

    return call


@pytest.fixture
def scored(server):
    """The batches scored since it was last called."""

    def call():
        batches = server[1].read_text().split()
        server[1].write_text("")
        return batches

    return call


def runs_of(workspace):
    """Each visible run's run.trec. Reading it checks every file against its hash."""
    folders = workspace.finished(workspace.runs)
    return {read_run(folder).name: (folder / "run.trec").read_bytes() for folder in folders}


def back_to(workspace, keep):
    for folder in [workspace.cache.root, Path("reports"), *workspace.runs.iterdir()]:
        if folder.name not in keep:
            shutil.rmtree(folder, ignore_errors=True)


def write_corpus(word):
    Path("books").mkdir(exist_ok=True)
    for book in range(3):
        records = ({"id": f"{book}-{n}", "contents": f"{word} {book} {n}"} for n in range(1500))
        Path(f"books/{book}.jsonl").write_text("\n".join(map(json.dumps, records)))


@pytest.mark.parametrize("sign", SIGNALS)
@pytest.mark.parametrize(
    ("words", "points"), [(RUN, 12), (["experiment", "study.toml"], 3)], ids=["run", "experiment"]
)
def test_the_same_command_goes_on(victim, scored, cli, workspace, words, points, sign):
    cli("run", "--system", "first", "--dataset", "quiz.csv", "--name", "earlier")
    earlier = runs_of(workspace)
    steps = victim(words)["steps"]
    unbroken, batches = runs_of(workspace), len(scored())
    resumed = 0
    orders = [{"step": step} for step in random.Random(sign).sample(range(1, steps), points)]
    for order in [*orders, {"step": 3, "where": "^os.rename .*unfinished"}]:
        back_to(workspace, earlier)
        # Python drops a Ctrl-C that comes while it is in a finaliser.
        ends = {ENDS[sign], 0} if sign == signal.SIGINT else {ENDS[sign]}
        assert victim(words, signal=sign, **order)["status"] in ends
        assert earlier.items() <= runs_of(workspace).items() <= unbroken.items()
        resumed += "Going on from an interrupted run" in cli(*words).stderr
        assert runs_of(workspace) == unbroken
        assert len(scored()) <= batches + 1
        clean(workspace, remove=True)
        assert not [*Path().rglob("*.replaced"), *Path().glob("*/.*.partial")]
    assert resumed


@pytest.mark.parametrize("sign", SIGNALS)
def test_force_leaves_the_old_run_or_the_new_at_every_step(victim, cli, workspace, sign):
    forced = [*RUN, "--seed", "1", "--force"]
    where = r"^os\.(rename|remove|rmdir) (runs/|[a-z.]+$)"
    cli(*RUN)
    old = runs_of(workspace)
    steps = victim(forced, where=where)["steps"]
    new, seen, between = runs_of(workspace), [], 0
    for step in range(1, steps + 1):
        cli(*RUN, "--force")
        assert victim(forced, where=where, step=step, signal=sign)["status"] == ENDS[sign]
        between += not Path("runs/mine").exists()
        clean(workspace, remove=True)
        seen.append([old, new].index(runs_of(workspace)))
        assert [path.name for path in workspace.runs.iterdir()] == ["mine"]
    assert seen == sorted(seen) and set(seen) == {0, 1}
    assert between == (sign == signal.SIGKILL)


@pytest.mark.parametrize(
    ("sign", "where", "step", "word"),
    [
        (signal.SIGKILL, r"^open books/2", -1, "old"),
        (signal.SIGINT, r"^open books/2", -1, "old"),
        (signal.SIGKILL, r"^os.rename indexes", 2, "old"),
        (signal.SIGKILL, r"^os.remove .*\.tim", 1, "new"),
    ],
)
def test_an_index_is_old_or_new_and_never_half(victim, cli, workspace, sign, where, step, word):
    def words_in_index():
        passages = resolve_index(workspace, "books").passages()
        return [passage.text.split()[0] for passage in passages]

    write_corpus("old")
    cli("index", "books")
    if step < 0:  # the last file's last opening, which comes once Lucene is writing
        step = victim(["index", "books", "--force"], where=where)["steps"]
    write_corpus("new")
    reply = victim(["index", "books", "--force"], where=where, step=step, signal=sign)
    assert reply["status"] == ENDS[sign]
    assert bool(list(Path("indexes").glob(".*.partial/lucene"))) == (sign == signal.SIGKILL)
    assert words_in_index() == [word] * 4500
    cli("index", "books", "--force")
    assert words_in_index() == ["new"] * 4500
    assert [path.name for path in Path("indexes").iterdir()] == ["books"]


@pytest.mark.parametrize("room", [100, 1000, 4000])
def test_a_full_disk_is_named_and_loses_nothing(victim, cli, workspace, room):
    forced = [*RUN, "--seed", "1", "--force"]
    cli(*forced)
    new = runs_of(workspace)
    cli(*RUN, "--force")
    old = runs_of(workspace)
    reply = victim(forced, room=room, where="nowhere")
    assert reply["status"] == 2 and "Make room, and repeat the command" in reply["output"]
    assert victim(["experiment", "study.toml"], room=room, where="nowhere")["status"] == 1
    assert runs_of(workspace) == old and not list(Path().rglob("*.partial"))
    assert ("Going on" in cli(*forced).stderr) == (room > 100)
    assert runs_of(workspace) == new


def test_a_full_disk_while_indexing_keeps_the_old_index(victim, cli, workspace):
    write_corpus("old")
    cli("index", "books")
    write_corpus("new")
    reply = victim(["index", "books", "--force"], room=5000, where="nowhere")
    assert reply["status"] == 2 and "Make room, and repeat the command" in reply["output"]
    assert "indexes/books: File too large" in reply["output"] and "java" not in reply["output"]
    assert [path.name for path in Path("indexes").iterdir()] == ["books"]
    assert next(resolve_index(workspace, "books").passages()).text == "old 0 0"


@pytest.mark.parametrize(
    ("changed", "flags", "again"),
    [(False, [], "0 30"), (False, ["--reuse"], "30"), (True, [], "0 10 20 30")],
)
def test_unseen_inputs_resume_only_if_they_still_score_alike(
    victim, scored, cli, workspace, monkeypatch, changed, flags, again
):
    words = [word.replace("Tally", "Unseen") for word in RUN]
    victim(words, where="^os.rename .*unfinished", step=4, signal=signal.SIGKILL)
    scored()
    if changed:
        monkeypatch.setenv("UNSEEN", "something else")
    cli(*words, *flags)
    assert scored() == again.split()
    resumed = runs_of(workspace)
    cli(*words, "--force")
    assert runs_of(workspace) == resumed


def test_a_damaged_batch_is_scored_again(victim, scored, cli):
    victim(RUN, where="^os.rename .*unfinished", step=4, signal=signal.SIGKILL)
    scored()
    _, second, third = sorted(Path(".qa_bench_cache/unfinished").glob("*/*.jsonl"))
    second.write_text(second.read_text().replace("1.0]", "7.0]"))
    third.write_text(third.read_text().replace('"format": 2', '"format": 3'))
    cli(*RUN)
    assert scored() == ["10", "20", "30"]


def test_two_commands_at_once_build_one_index_and_score_each_run_once(victim, scored, workspace):
    Path("study.toml").write_text(STUDY + '[[systems]]\nsystem = "lucene"\nindex = "starter"\n')
    words = [sys.executable, "-m", "qa_bench", "experiment", "study.toml"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    processes = [subprocess.Popen(words, **pipes) for _ in range(2)]
    output = "".join(process.communicate()[0] for process in processes)
    assert [process.returncode for process in processes] == [0, 0], output
    assert output.count("Indexed ") == 1 and len(scored()) == 8 and len(runs_of(workspace)) == 3
