"""No flag is accepted and ignored: each changes what its command does, or is refused."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from qa_bench.cli.app import app
from qa_bench.cli.flags import COMMANDS

EXAM = "--dataset exam.jsonl"
ASK = "ask 'A liquid metal?' -o mercury -o zinc"
USES = [
    "experiment study.toml",
    "index notes",
    f"run --system first {EXAM}",
    f"run --system lucene {EXAM}",
    f"retrieve --retriever lucene {EXAM} --evidence graded.qrels",
    f"retrieve --retriever run.trec {EXAM} --evidence graded.qrels",
    ASK,
    f"{ASK} --system first",
    f"import two.csv {EXAM}",
    f"import run.trec {EXAM} --evidence graded.qrels",
    "evaluate first",
    "evaluate first --key key.csv",
    *(f"leaderboard --format {format}" for format in ("table", "latex", "csv", "json")),
    "compare first lucene",
    "report",
    f"audit {EXAM}",
    "convert exam.jsonl",
    "convert odd.csv --answer-as text",
    *("runs", "systems", "datasets", "doctor", "clean"),
]
VALUES = {
    "--answer-as": "label",
    "--baseline": "first",
    "--by": "subject",
    "--columns": "answer=Lösung",
    "--dataset": "train.csv",
    "--encoding": "utf-16",
    "--evidence": "other.qrels",
    "--executor": "slurm",
    "--format": "markdown",
    "--index": "elsewhere/indexes/notes",
    "--key": "answers.csv",
    "--language": "de",
    "--measure": "P@2",
    "--order": "given",
    "--output": "rows.csv",
    "--retriever": "random",
    "--set": "k1=5",
    "--show": "p",
    "--split": "test",
    "--system": "longest",
    "--take": "other",
    "--train": "train.csv",
    "--workspace": "elsewhere",
    **dict.fromkeys(["--answer-base", "--hits", "--limit", "--seed"], "1"),
}
# They say what to do in a case that these uses do not meet, and have tests of their own.
IF_NEED_BE = {"--force", "--reuse", "--common", "--remove"}
# The one run of a system that draws no random number is its run for every seed and language.
TRUE_ANYWAY = {"--seed", "--language"}
_TIMES = re.compile(r"[<\d.]+ (s|GB)\b|\"(fit|score)\": [\d.e-]+|\d{4}-\d\d-\d\d[ T][\d:.]+")


def outcome(words, prepared, folder, monkeypatch):
    shutil.copytree(prepared, folder)
    monkeypatch.chdir(folder)
    Path("other.qrels").write_text("q0 0 d5 1\n")
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    pages = [page.read_text(encoding="utf-8") for page in Path().glob("*.html")]
    shown = "".join([result.stdout, *pages]).replace(str(folder), "")
    made = sorted(path for path in Path().glob("[!.]*/*")) + sorted(Path().glob("[!.]*"))
    if words[0] in ("run", "retrieve", "import", "index"):
        # What a flag changes may be only in what is stored. The stored command proves nothing.
        texts = (path.read_text(encoding="utf-8") for path in sorted(Path().glob("*/*/manifest*")))
        made += [re.findall(r'"(?:identity|label|hash)": .*', text) for text in texts]
    return result.exit_code, " ".join(_TIMES.sub("", shown).split()), made


def test_every_command_is_tried_here():
    assert {use.split()[0] for use in USES} == COMMANDS.keys()


@pytest.mark.parametrize("use", USES)
def test_each_flag_has_an_effect_or_is_refused(use, prepared, tmp_path, monkeypatch):
    words = shlex.split(use)
    plain = outcome(words, prepared, tmp_path / "plain", monkeypatch)
    assert plain[0] == 0
    flags = {name: p for name, p in COMMANDS[words[0]].flags if name not in IF_NEED_BE | {""}}
    ignored = []
    for name, parameter in flags.items():
        switch = "bool" in str(parameter.annotation.__origin__)
        given = [name] if switch else [name, VALUES.get(name, "other")]
        if outcome([*words, *given], prepared, tmp_path / name, monkeypatch) == plain:
            ignored.append(name)
    assert set(ignored) <= TRUE_ANYWAY
