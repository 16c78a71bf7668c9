"""The Dask executor, on a real scheduler and worker processes that listen on 127.0.0.1 alone."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from importlib import import_module
from pathlib import Path

import psutil
import pytest

from qa_bench.experiment.running import open_executor
from qa_bench.runs.request import Request
from qa_bench.runs.store import find_runs
from qa_bench.runs.workspace import Workspace

pytest.importorskip("distributed")
from qa_bench.experiment.cluster import environment, worker_fault

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]

SYSTEMS = """
import os, random, signal, time
from importlib import import_module
from pathlib import Path
from qa_bench.settings import Settings
from qa_bench.parts.declaration import Provenance
from qa_bench.systems.runner import Runner

HERE = Path(__file__).parent

class Spread(Runner):
    '''Where there is a folder `met`, no batch ends before two processes have begun one.'''
    batch_size = 10

    def fit(self, train):
        self.lock = __import__("threading").Lock()  # so that it cannot be shipped

    def score(self, questions):
        if (HERE / "met").exists():
            (HERE / "met" / str(os.getpid())).touch()
            deadline = time.time() + 120
            while len(list((HERE / "met").iterdir())) < 2:
                assert time.time() < deadline, "it ran alone"
                time.sleep(0.05)
        return [[random.Random(q.id + o.label).random() for o in q.options] for q in questions]

class Dies(Spread):
    def score(self, questions):
        self.batches = getattr(self, "batches", 0) + 1
        if self.batches == 2 and (HERE / "doom").exists():
            (HERE / "doom").rename(HERE / "done")
            os.kill(os.getpid(), signal.SIGKILL)
        return super().score(questions)

class Stuck(Spread):
    batch_size = 80

    def score(self, questions):
        (HERE / "stuck").touch()
        while not (HERE / "free").exists():
            time.sleep(0.05)
        return super().score(questions)

class Flaky(Spread):
    def score(self, questions):
        if (HERE / "flaw").exists():
            (HERE / "flaw").unlink()
            raise ConnectionError("once")
        return super().score(questions)

class WeighsSettings(Settings):
    file: str

class Weighs(Runner):
    settings: WeighsSettings
    provenance = classmethod(lambda cls, s: Provenance(files={"file": Path(s.file)}))

    def score(self, questions):
        self.context.cache.folder("weights", 0, lambda folder: None)
        weight = int(Path(self.settings.file).read_text())
        return [[len(o.text) % weight for o in q.options] for q in questions]

class Broken(Runner):
    def score(self, questions):
        return []

class Differs(Spread):
    provenance = classmethod(lambda cls, settings: Provenance(models={"m": os.getcwd()}))
"""


def running_cluster(folder):
    """The scheduler's address, and its and two workers' processes, in a folder of their own."""
    file = folder / "scheduler.json"

    def start(kind, *words):
        words = ["-m", "dask", kind, *LOOPBACK, "--scheduler-file", file, *words]
        with (folder / "log").open("a") as log:
            return subprocess.Popen([sys.executable, *words], cwd=folder, stdout=log, stderr=log)

    processes = [start("scheduler", "--port", "0")]
    processes += [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
    try:
        while (folder / "log").read_text().count("Registered to") < 2:
            assert all(process.poll() is None for process in processes), (
                folder / "log"
            ).read_text()
            time.sleep(0.1)
        yield json.loads(file.read_text())["address"], processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    yield from running_cluster(tmp_path_factory.mktemp("cluster"))


@pytest.fixture
def own_cluster(tmp_path_factory):
    """For a test that leaves it unfit for others."""
    yield from running_cluster(tmp_path_factory.mktemp("cluster"))


@pytest.fixture
def study(workspace):
    Path("mine.py").write_text(f"{SYSTEMS}# {workspace.root}")  # equal files are loaded once

    def write(*systems, head='[exams.starter]\nsplits = "dev"\n'):
        tables = (f"[[systems]]\nsystem = {system}\n" for system in systems)
        Path("study.toml").write_text(head + "".join(tables))
        return "experiment", "study.toml"

    return write


def trec_files(folder):
    runs = find_runs(Workspace(Path(folder)))
    return {run.name: ((run.path / "run.trec").read_bytes(), run.manifest.cache) for run in runs}


def listeners(pids):
    sockets = (each for pid in pids for each in psutil.Process(pid).net_connections())
    return {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}


def test_a_cluster_gives_the_local_scores(cli, cluster, study):
    address, processes = cluster
    Path("weight.txt").write_text("3")
    words = study(
        '"lucene"\ngrid.top = [1, 3]',
        '"mine.py:Weighs"\nsettings.file = "weight.txt"',
        '"fusion"\nsettings = {members = ["lucene", "random"], training = 20}',
        head="",
    )
    cli(*words, "--executor", "dask", "--scheduler", address, "--workspace", "far")
    cli(*words, "--workspace", "near")
    assert trec_files("far") == trec_files("near") and len(trec_files("far")) >= 9
    assert listeners(process.pid for process in processes) == {"127.0.0.1"}


@pytest.mark.parametrize(
    "head",
    ['[exams.starter]\nsplits = "dev"\n', "[exams.starter]\nlimit = 10\n"],
    ids=["batches", "runs"],
)
def test_batches_and_runs_proceed_side_by_side(cli, cluster, study, head):
    address, processes = cluster
    Path("met").mkdir()
    cli(*study('"mine.py:Spread"', head=head), "--scheduler", address)
    assert {int(file.name) for file in Path("met").iterdir()} == {p.pid for p in processes[1:]}


def test_a_fault_is_tried_again_and_a_mistake_fails_its_own_run(cli, cluster, study):
    Path("flaw").touch()
    words = study('"mine.py:Broken"', '"mine.py:Flaky"', '"mine.py:Differs"')
    errors = cli(*words, "--scheduler", cluster[0], status=1).stderr
    assert "Broken returned 0 answers" in errors and "Differs differs in its versions" in errors
    assert [name.partition("-")[0] for name in trec_files(".")] == ["Flaky"]
    assert not Path("flaw").exists()


def test_workers_of_another_environment_are_refused_at_the_start(cli, cluster, study, monkeypatch):
    monkeypatch.setattr(
        import_module("qa_bench.experiment.cluster"),
        "environment",
        lambda: environment() | {"numpy": "0"},
    )
    errors = cli(*study('"lucene"'), "--scheduler", cluster[0], status=2).stderr
    assert "and this command has 0" in errors and not Path("indexes").exists()


def test_ctrl_c_ends_the_command_and_its_threads(cli, cluster, study, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    words = study('"first"', '"mine.py:Stuck"')
    with monkeypatch.context() as patch:
        patch.setattr(import_module("qa_bench.experiment.running"), "_result_text", interrupt)
        threads = set(threading.enumerate())
        cli(*words, "--scheduler", cluster[0], status=130)
    Path("free").touch()
    assert not [
        t for t in set(threading.enumerate()) - threads if not t.daemon and "Pool" in t.name
    ]
    assert [name.partition("-")[0] for name in trec_files(".")] == ["first"]
    assert "Runs scored: 1. Reused: 1." in cli(*words, "--scheduler", cluster[0]).stderr


def interruptible(*words):
    """The command in a process group of its own, all of which Ctrl-C reaches, as in a terminal."""
    return subprocess.Popen(
        [sys.executable, "-m", "qa_bench", *words],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.05)


def press_ctrl_c(process):
    """What it wrote to standard error, which ends only when its workers have ended too."""
    os.killpg(process.pid, signal.SIGINT)
    try:
        errors = process.communicate(timeout=30)[1]
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        raise
    assert process.returncode == 130, errors
    return errors


def test_ctrl_c_ends_a_command_that_waits_for_anothers_lock(cluster, study):
    words = study('"mine.py:Stuck"')
    first = interruptible(*words)
    wait_until(Path("stuck").exists, first)
    second = interruptible(*words, "--scheduler", cluster[0])
    try:
        assert any("Waiting for another" in line for line in second.stderr)
        assert press_ctrl_c(second) == ""
    finally:
        press_ctrl_c(first)


@pytest.mark.parametrize("busy", [False, True], ids=["starting", "busy"])
def test_ctrl_c_ends_spawned_workers_quietly(study, busy):
    process = interruptible(*study('"mine.py:Stuck"'), "--executor", "dask")
    children = psutil.Process(process.pid).children
    wait_until(Path("stuck").exists if busy else lambda: len(children()) > 1, process)
    time.sleep(0.5)
    assert [line for line in press_ctrl_c(process).splitlines() if "Scoring on" not in line] == []


def test_a_worker_killed_in_mid_run_changes_no_score(cli, own_cluster, study):
    address, processes = own_cluster
    words = study('"mine.py:Dies"')
    cli(*words, "--workspace", "near")
    Path("doom").touch()
    cli(*words, "--scheduler", address, "--workspace", "far")
    assert {process.poll() for process in processes[1:]} == {None, -9}
    assert trec_files("far") == trec_files("near")


def test_without_a_scheduler_workers_are_spawned_on_loopback_and_end(workspace, monkeypatch):
    monkeypatch.setattr(import_module("qa_bench.experiment.cluster"), "_MOST_LOCAL_WORKERS", 1)
    before = set(psutil.Process().children())
    with open_executor(workspace, "dask") as execute:
        new = set(psutil.Process().children()) - before
        (worker,) = [child for child in new if "spawn_main" in " ".join(child.cmdline())]
        assert listeners([os.getpid(), worker.pid]) == {"127.0.0.1"}
        worker.send_signal(signal.SIGINT)  # Ctrl-C is for the command, which closes its workers
        ((_, run),) = execute([Request(system="longest")])
        assert worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE
    assert len(run.scores) == 80 and not worker.is_running()


def test_a_worker_must_see_the_workspace_and_its_locks(workspace):
    cache = workspace.cache
    held = cache.hold(Path("cluster"))
    assert worker_fault(held, environment()) is None
    assert "does not see the workspace" in worker_fault(held.with_name("elsewhere"), environment())
    held.with_name("copy").touch()
    assert "file locks" in worker_fault(held.with_name("copy"), environment())


def test_wrong_flags_and_a_missing_extra_are_refused(cli, monkeypatch):
    assert 'Did you mean "dask"?' in cli("experiment", "--executor", "dusk", status=2).stderr
    words = ["experiment", "--executor", "local", "--scheduler", "127.0.0.1:0"]
    assert "--scheduler is for" in cli(*words, status=2).stderr
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert 'pip install ".[dask]"' in cli("experiment", "--executor", "dask", status=2).stderr
