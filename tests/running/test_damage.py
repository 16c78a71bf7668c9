"""Stored things that are damaged or from a newer release, and `clean`."""

import json
import os
import shutil
from pathlib import Path

import pytest

from qa_bench.errors import QABenchError
from qa_bench.files.writing import atomic_folder
from qa_bench.parts.declaration import Needs
from qa_bench.runs.clean import clean
from qa_bench.runs.execution import run_aside, run_request
from qa_bench.runs.indexes import IndexRequest, build_index
from qa_bench.runs.request import Request
from qa_bench.systems.runner import Runner


def flip(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 0x80
    file.write_bytes(content)
    later = file.stat().st_mtime_ns + 10**9
    os.utime(file, ns=(later, later))


def halve(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def rewrite(**fields):
    return lambda file: file.write_text(json.dumps(json.loads(file.read_text()) | fields))


HARMS = [flip, halve, Path.unlink]
ODD_MANIFESTS = [
    rewrite(files=[]),
    rewrite(format="one"),
    lambda file: file.write_text("[" * 10**5),
]


@pytest.mark.parametrize(
    ("name", "harm"),
    [(name, harm) for name in ("run.trec", "answers.jsonl", "manifest.json") for harm in HARMS]
    + [("manifest.json", harm) for harm in ODD_MANIFESTS],
)
def test_a_damaged_run_is_named_left_out_and_made_again(cli, workspace, name, harm):
    run_request(workspace, Request(system="first", limit=5))
    folder = run_request(workspace, Request(system="longest", limit=5)).path
    whole = (folder / "run.trec").read_bytes()
    harm(folder / name)
    result = cli("leaderboard", "--format", "json")
    assert [row["system"] for row in json.loads(result.stdout)] == ["first"]
    assert f"{folder.name} is damaged" in result.stderr and "--force" in result.stderr
    assert "is damaged" in cli("evaluate", folder.name, status=2).stderr
    assert not run_request(workspace, Request(system="longest", limit=5)).cached
    assert (folder / "run.trec").read_bytes() == whole


@pytest.mark.parametrize(
    ("pattern", "harm"),
    [(pattern, harm) for pattern in ("lucene/*.doc", "manifest.json") for harm in HARMS]
    + [("manifest.json", harm) for harm in ODD_MANIFESTS],
)
def test_a_damaged_index_is_named_and_its_fix_works(cli, pattern, harm):
    cli("index")
    harm(next(Path("indexes/starter").glob(pattern)))
    for words in (["run", "--system", "lucene"], ["index"]):
        message = cli(*words, status=2).stderr
        assert "indexes/starter is damaged" in message and "--force" in message
    cli("index", "--force")
    cli("run", "--system", "lucene", "--limit", 2)


def test_doctor_finds_an_index_file_that_changed_but_kept_its_size(cli):
    cli("index")
    flip(next(Path("indexes/starter").glob("lucene/*.doc")))
    assert "indexes/starter is damaged" in cli("doctor", status=1).stdout


def test_lucenes_own_refusal_comes_without_its_stack(cli):
    Path("bare").mkdir()
    Path("bare/segments_1").write_text("Not a commit at all, but long enough to be read.")
    message = cli("run", "--system", "lucene", "--index", "bare", status=2).stderr
    assert "Lucene cannot open bare: org.apache.lucene" in message and ".java:" not in message


def test_an_index_that_was_only_copied_is_whole(cli):
    cli("index")
    shutil.copytree("indexes/starter", "indexes/copy", copy_function=shutil.copy)
    os.utime("indexes/copy/manifest.json", (1, 1))
    cli("run", "--system", "lucene", "--index", "copy", "--limit", 2)


def test_a_newer_format_is_refused_and_left_as_it_is(cli):
    cli("index")
    cli("run", "--system", "first")
    cli("run", "--system", "longest")
    manifests = [*Path().glob("runs/first*/manifest.json"), Path("indexes/starter/manifest.json")]
    for manifest in manifests:
        rewrite(format=99)(manifest)
    for words in (["run", "--system", "first"], ["run", "--system", "lucene"], ["index"]):
        assert "Upgrade qa-bench" in cli(*words, status=2).stderr
    result = cli("leaderboard")
    assert "longest" in result.stdout and "format version 99" in result.stderr
    cli("clean", "--remove")
    assert [json.loads(manifest.read_text())["format"] for manifest in manifests] == [99, 99]


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("name", ["values", ".contents.json"])
def test_a_damaged_cache_entry_is_made_again(workspace, name, harm):
    builds = []

    def entry():
        return workspace.cache.folder(
            "kind", 0, lambda folder: builds.append((folder / "values").write_text("1 2 3"))
        )

    os.utime(entry() / "values", (1, 1))
    folder = entry()
    assert len(builds) == 1
    harm(folder / name)
    assert (entry() / "values").read_text() == "1 2 3" and len(builds) == 2


def test_a_damaged_side_run_is_scored_again(workspace):
    request = Request(system="longest", limit=3)
    halve(run_aside(workspace, request).path / "answers.jsonl")
    assert len(run_aside(workspace, request).scores) == 3


def test_a_run_whose_index_is_replaced_under_it_is_not_saved(workspace):
    class Overtaken(Runner):
        needs = classmethod(lambda cls, settings: Needs(index=True))

        def score(self, questions):
            Path("other.txt").write_text("Other text.")
            build_index(
                workspace, IndexRequest(paths=[Path("other.txt")], name="starter", force=True)
            )
            return [[0] * len(question.options) for question in questions]

    with pytest.raises(QABenchError, match="replaced during this run"):
        run_request(workspace, Request(system=Overtaken))
    assert not workspace.runs.exists()


class Caching(Runner):
    batch_size = 40

    def score(self, questions):
        folder = self.context.cache.folder("kept", 0, lambda folder: (folder / "x").write_text("x"))
        self.meanwhile()
        assert (folder / "x").exists()
        return [[0] * len(question.options) for question in questions]

    def meanwhile(self):
        pass


def test_clean_lists_and_only_on_request_removes(cli, workspace):
    assert "nothing to clean" in cli("clean").stdout and not list(Path().iterdir())
    run = run_request(workspace, Request(system=Caching))
    needed = set(workspace.root.rglob("*"))
    unused = workspace.cache.folder("kind", 0, lambda folder: (folder / "x").write_text("x" * 5000))
    folders = ["runs/.a.partial", "indexes/.b.partial", f"runs/.{run.name}.replaced"]
    folders += [
        f".qa_bench_cache/unfinished/{'0' * 32}",
        f".qa_bench_cache/kind/.{'1' * 32}.partial",
    ]
    for folder in folders:
        Path(folder).mkdir(parents=True)
    old, fresh = (run.path / f".{digit * 32}.partial" for digit in "23")
    own = [fresh, Path("runs/notes.txt").absolute()]
    for file in (old, *own):
        file.touch()
    os.utime(old, (1, 1))
    leftovers = [unused, old, *map(Path, folders)]

    assert "7 items, 5.1 kB" in cli("clean").stdout
    assert all(path.exists() for path in leftovers)
    cli("clean", "--remove")
    assert not any(path.exists() for path in leftovers)
    assert all(path.exists() for path in [*own, *(p for p in needed if "locks" not in p.parts)])


def test_clean_frees_an_entry_once_no_run_uses_it(workspace):
    shutil.rmtree(run_request(workspace, Request(system=Caching)).path)
    assert [found.path.parent.name for found in clean(workspace, remove=True)] == ["kept"]


def test_clean_leaves_what_a_live_command_holds(workspace, command):
    class Cleaned(Caching):
        def meanwhile(self):
            if list(workspace.cache.root.glob("unfinished/*/*")):
                outputs.append(command("clean", "--remove", cwd=workspace.root).stdout)

    outputs, folder = [], workspace.index_folder("growing")
    with workspace.cache.lock(folder), atomic_folder(folder):
        run_request(workspace, Request(system=Cleaned))
    assert outputs == ["There is nothing to clean.\n"]
