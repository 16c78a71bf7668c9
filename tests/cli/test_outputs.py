"""No command writes over an input, or over a file that it did not write."""

from pathlib import Path

import pytest

from qa_bench.cli.flags import COMMANDS

WRITERS = {
    "audit": "audit --dataset exam.jsonl --train train.csv --output",
    "compare": "compare first lucene --output",
    "report": "report --output",
}
SAVERS = {
    "run": "run --system first --dataset exam.jsonl",
    "retrieve": "retrieve --retriever lucene --dataset exam.jsonl",
    "import": "import answers.csv --dataset exam.jsonl",
    "evaluate": "evaluate first --key key.csv",
    "index": "index notes",
}


def contents():
    files = (path for path in Path().rglob("*") if ".qa_bench_cache" not in path.parts)
    return {path: path.read_bytes() for path in files if path.is_file()}


def having(flag):
    return {name for name, command in COMMANDS.items() if flag in dict(command.flags)}


def test_every_command_that_writes_is_tried_here():
    assert having("--name") == SAVERS.keys()
    assert having("--output") - WRITERS.keys() == {"generate", "items", "shorten"}  # in their own


@pytest.mark.parametrize("words", WRITERS.values(), ids=WRITERS)
def test_an_output_never_replaces_a_user_s_file(cli, study, words):
    Path("link.jsonl").symlink_to("exam.jsonl")
    Path("notes/index.html").write_text("<!doctype html><title>My notes</title>")
    before = contents()
    for target in (
        *("exam.jsonl", study / "notes/../exam.jsonl", "link.jsonl", "train.csv", "answers.csv"),
        *("notes", "notes/index.html", "runs/first/answers.jsonl", "runs/first/predictions.csv"),
    ):
        assert Path(target).name in cli(*words.split(), target, status=2).stderr
        assert contents() == before


@pytest.mark.parametrize("words", WRITERS.values(), ids=WRITERS)
def test_a_command_replaces_its_own_output(cli, study, words):
    for target in ["page.html"] if "report" in words else ["rows.csv", "rows.jsonl"]:
        cli(*words.split(), target)
        cli(*words.split(), target)
        assert Path(target).is_file()


@pytest.mark.parametrize("words", SAVERS.values(), ids=SAVERS)
def test_force_never_deletes_a_user_s_folder(cli, study, words):
    mine = Path("indexes" if words.startswith("index") else "runs", "mine", "checkpoint.pt")
    mine.parent.mkdir()
    mine.write_text("weights")
    assert "mine" in cli(*words.split(), "--name", "mine", "--force", status=2).stderr
    assert mine.read_text() == "weights"


def test_a_run_s_own_file_survives_being_imported_over_it(cli, study):
    Path("runs/first/mine.csv").write_text(text := Path("answers.csv").read_text())
    cli("import", "runs/first/mine.csv", "--dataset", "exam.jsonl", "--name", "first", "--force")
    assert Path("runs/first/mine.csv").read_text() == text


def test_default_outputs_and_plots_leave_a_user_s_files(cli, study):
    cli("report", "--plots", "figures")
    written = [Path("report.html"), *Path("figures").iterdir()]
    for path in written:
        ours = path.read_bytes()
        path.write_text("mine")
        cli("report", "--plots", "figures", status=2)
        assert path.read_text() == "mine"
        path.write_bytes(ours)
    assert len(written) > 1
