"""The command as a process, among odd streams, locales, file names and Javas."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's locales and devices")

COMMAND = [sys.executable, "-m", "qa_bench"]
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
BUFFERED = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}

DEAF = """
import time
from qa_bench.systems.runner import Runner

class Deaf(Runner):
    def score(self, questions):
        for _ in range(60):
            try:
                print("scoring", flush=True)
                time.sleep(1)
            except KeyboardInterrupt:
                pass
"""


def in_shell(line):
    words = ["sh", "-c", f'"$@" {line}', "sh", *COMMAND]
    return subprocess.run(words, capture_output=True, text=True, env=BUFFERED)


@pytest.mark.parametrize("word", ["--version", "--help", "clean", "systems"])
def test_a_closed_pipe_ends_the_command_quietly(workspace, word):
    read, write = os.pipe()
    os.close(read)
    result = subprocess.run([*COMMAND, word], stdout=write, stderr=subprocess.PIPE, env=BUFFERED)
    os.close(write)
    assert (result.returncode, result.stderr) == (1, b"")


def test_closed_streams_are_no_fault_and_a_full_one_is(workspace):
    assert in_shell("clean >&-").returncode == 0
    assert json.loads(in_shell("run --system first --json 2>&-").stdout)["accuracy"] == 0.25
    full = in_shell("clean >/dev/full")
    assert (full.returncode, full.stderr) == (2, "Error: No space left on device.\n")


def test_ctrl_c_ends_even_code_that_swallows_it(workspace):
    Path("deaf.py").write_text(DEAF)
    with subprocess.Popen(
        [*COMMAND, "run", "--system", "deaf.py:Deaf"],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == b"scoring\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130


def test_the_shell_completes_commands_and_flags(command, tmp_path):
    for line, expected in [("qa-bench le", "leaderboard"), ("qa-bench run --sy", "--system")]:
        env = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        env["_QA_BENCH_COMPLETE"] = "complete_bash"
        assert command(cwd=tmp_path, env=env).stdout.split() == [expected]


def test_accents_work_where_python_reads_file_names_as_ascii(command, tmp_path):
    folder = tmp_path / "mes données 中"
    folder.mkdir()
    (folder / "été.txt").write_text("Plants take in carbon dioxide.")
    command("index", "été.txt", "--name", "books", cwd=folder, env=ASCII)
    words = ["run", "--system", "lucene", "--index", "books", "--json"]
    assert json.loads(command(*words, cwd=folder, env=ASCII).stdout)["questions"] == 80


def test_a_folder_that_java_cannot_name_is_refused(cli, workspace):
    message = cli("index", "--workspace", os.fsdecode(b"caf\xe9"), status=2).stderr
    assert "Use a folder whose name is UTF-8" in message


@pytest.mark.parametrize(
    "words", [["run", "--system", "lucene", "--set", "engine=pyserini"], ["index", "--force"]]
)
def test_a_java_that_cannot_start_is_explained(cli, command, workspace, words):
    cli("index")
    env = {"JAVA_TOOL_OPTIONS": "-Xnonsense"}
    last = command(*words, cwd=workspace.root, status=2, env=env).stderr.splitlines()[-1]
    assert last.startswith("Error: Java does not start")
    assert last.endswith("Try without JAVA_TOOL_OPTIONS.")
