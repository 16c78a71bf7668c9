"""Every command that qa-bench prints works as it is printed."""

import ast
import re
import shlex
from html import unescape
from pathlib import Path

import pytest
from typer.main import get_command

import qa_bench as qb
from qa_bench.cli.app import app
from qa_bench.cli.flags import COMMANDS

PACKAGE = Path(qb.__file__).parent
HINT = re.compile(rf"qa-bench (?:{'|'.join(COMMANDS)})\b[^`<\n]*")


def texts(file):
    """Its strings, with X for whatever is filled in."""
    if file.suffix != ".py":
        return [file.read_text(encoding="utf-8")]
    nodes = list(ast.walk(ast.parse(file.read_text(encoding="utf-8"))))
    joined = [node.values for node in nodes if isinstance(node, ast.JoinedStr)]
    plain = [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]
    return plain + [
        "".join(p.value if isinstance(p, ast.Constant) else "X" for p in parts) for parts in joined
    ]


def test_every_command_in_a_message_has_the_flags_that_it_is_shown_with():
    files = [file for file in PACKAGE.rglob("*") if file.suffix in (".py", ".html", ".js", ".toml")]
    found = {
        hint
        for f in files
        if "qa-bench " in f.read_text("utf-8")
        for t in texts(f)
        for hint in HINT.findall(t)
    }
    commands = get_command(app).commands
    for hint in found:
        known = {
            name for flag in commands[hint.split()[1].strip(".,:'\")")].params for name in flag.opts
        }
        command = re.split(r"[.,;] |qa-bench", hint)[1]
        assert set(re.findall(r"--[a-z-]+", command)) <= known, hint
    assert len(found) > len(COMMANDS)


def follow(cli, text, status=0):
    """Run each command in a text, and give what they printed."""
    hints = [re.sub(r"\.( .*)?$", "", hint.strip()) for hint in HINT.findall(text)]
    assert hints, text
    return [cli(*shlex.split(unescape(hint))[1:], status=status) for hint in hints]


@pytest.mark.parametrize(
    "words",
    [
        "index notes --name 'my notes'",
        "run --system first --dataset exam.jsonl",
        "retrieve --retriever lucene --dataset exam.jsonl --index indexes/corpus",
        "import answers.csv --dataset exam.jsonl",
        "evaluate runs/first",
        "evaluate runs/first --key key.csv",
        "leaderboard runs/first runs/lucene --baseline first --by subject --common",
        "compare runs/first runs/lucene",
    ],
)
def test_a_command_names_the_next_one(cli, study, words):
    notes = cli(*shlex.split(words), "--workspace", "my place").stderr
    assert notes.splitlines()[-1].startswith("Next: qa-bench ")
    follow(cli, notes.splitlines()[-1])


def test_output_for_a_program_comes_with_no_next_step(cli, study):
    assert not cli("evaluate", "first", "--json").stderr
    assert not cli("leaderboard", "--format", "csv").stderr


@pytest.mark.parametrize(
    "words",
    [
        "leaderboard",
        "run --system lucene --dataset exam.jsonl --index notes",
        "run --system first --dataset no-such-exam",
    ],
)
def test_the_fix_that_an_error_gives_works(cli, study, words):
    follow(cli, cli(*words.split(), "--workspace", "empty", status=2).stderr)
    if words == "leaderboard":
        cli("leaderboard", "--workspace", "empty")


def test_clean_s_hint_cleans_the_same_workspace(cli, study):
    (left := Path("elsewhere/runs/.mine.partial")).mkdir(parents=True)
    result = cli("clean", "--workspace", "elsewhere")
    follow(cli, result.stdout + result.stderr)
    assert not left.exists()


@pytest.mark.parametrize("name", ["lucene", "rows"])
def test_a_run_s_commands_make_it_again(cli, study, name):
    cli("import", "two.csv", "--dataset", "exam.jsonl", "--take", "other", "--name", "rows")
    first = qb.load_run(name).manifest
    for command in first.commands:
        cli(*shlex.split(command)[1:], "--workspace", "again")
    assert qb.load_run(name, workspace="again").manifest.identity == first.identity
