"""The manual's commands and code run as written, and its generated pages are current.

Each page runs from top to bottom in a workspace of its own. A block's opening line says how:

    ```sh                 its `qa-bench` lines run, and must succeed unless marked `# exits N`
    ```console            likewise after `$ `, and the output must hold every figure shown
    ```python             runs, in one namespace for the page
    ```csv title="a.csv"  is saved as that file, whatever its language
    ```sh slow            is only parsed, unless QA_BENCH_SLOW is set

Blocks inside an HTML comment run too, so a page can prepare what a reader would already have.
`stand_ins` has what all pages share.
"""

import os
import re
import runpy
import shlex
import shutil
from importlib.resources import files
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import qa_bench as qb
from qa_bench.cli.app import app
from tests.mock_server import believes_passages, rag, says, serve
from tests.retrieval.test_collections import beir

ROOT = Path(__file__).parents[1]
STARTER = Path(str(files("qa_bench"))) / "starter"
GENERATED = runpy.run_path(str(ROOT / "docs/generate.py"))["PAGES"]
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?( slow)?\n(.*?)^```', re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
WRITTEN = [page for page in PAGES if page.parent.name != "reference"]
ADDRESS = re.compile(r"https?://[^/\s'\"]+")
FIGURE = re.compile(r"\d+\.\d+")


def stand_ins():
    """The starter data, under the names that the manual gives to a reader's own."""
    for folder in ("arc-easy", "FOLDER/arc-easy"):
        shutil.copytree(STARTER / "exam", folder)
    for folder in ("books", "notes", "textbooks"):
        shutil.copytree(STARTER / "corpus", folder)
    shutil.copy(STARTER / "exam/biology-dev.csv", "quiz.csv")
    for seed, name in enumerate(("scifact", "nfcorpus")):
        beir(name, seed)


def any_server(request):
    """A service, or a chat model that asks for a passage's longest word, or chooses an option."""
    if "messages" not in request:
        return rag(request)
    text, _, task = request["messages"][-1]["content"].partition("\n\n")
    if task.startswith("Write one"):
        return says(f"Which term goes with {' '.join(sorted(text.split(), key=len)[-5:-1])}?")
    return (
        says(max(text.split()[::-1], key=len)) if "copied" in task else believes_passages(request)
    )


def commands(code):
    for line in code.replace("\\\n", " ").splitlines():
        if line.startswith(("qa-bench ", "$ qa-bench ")):
            status = re.search(r"# exits (\d)", line)
            words = shlex.split(line.removeprefix("$ "), comments=True)[1:]
            yield words, int(status[1]) if status else 0


def run_command(words, status, *, quick):
    saved = None
    if ">" in words:
        *words, _, saved = words
    if quick and any(word.startswith("model=google/flan-t5") for word in words):
        words = [re.sub(r"flan-t5-\w+", "flan-t5-small", word) for word in words] + ["--limit=8"]
    if "--index textbooks" in " ".join(words) and not Path("indexes/textbooks").exists():
        qb.index("textbooks")
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    if result.exit_code == 2 and "extra. In a clone" in result.stderr:
        pytest.skip(result.stderr)
    assert result.exit_code == status, f"{shlex.join(words)}\n{result.output}"
    if saved:
        Path(saved).write_text(result.stdout, encoding="utf-8")
    return result.stdout


@pytest.mark.parametrize("page", WRITTEN, ids=lambda page: page.name)
def test_the_page_runs(workspace, monkeypatch, page):
    monkeypatch.syspath_prepend(workspace.root)
    stand_ins()
    names = {}
    with serve() as server:
        server.script = [any_server]
        for language, file, slow, code in BLOCK.findall(page.read_text(encoding="utf-8")):
            code = ADDRESS.sub(server.address.removesuffix("/v1"), code)
            if file:
                Path(file).parent.mkdir(parents=True, exist_ok=True)
                Path(file).write_text(code, encoding="utf-8")
            elif slow and "QA_BENCH_SLOW" not in os.environ:
                for (name, *words), _ in commands(code):
                    get_command(app).commands[name].make_context(name, words)
            elif language == "python":
                exec(code, names)
            else:
                printed = "".join(run_command(*each, quick=not slow) for each in commands(code))
                if language == "console":
                    shown = re.sub(r"^\$ .*", "", code, flags=re.MULTILINE)
                    assert set(FIGURE.findall(shown)) <= set(FIGURE.findall(printed)), printed


def test_entry_points_name_a_system_and_a_retriever(cli, workspace, monkeypatch):
    text = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    for language, file, _, code in BLOCK.findall(text):
        if file:
            Path(file).write_text(code, encoding="utf-8")
        elif language == "toml":
            points = code.replace("project.entry-points.", "").replace('"', "")
    Path("mine-1.dist-info").mkdir()
    Path("mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    Path("mine-1.dist-info/entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(workspace.root)
    assert "right answers" in cli("systems", "overlap").stdout
    assert qb.run_system("overlap").manifest.system == "overlap"
    run = qb.run_system("lucene", settings={"retriever": "jaccard"})
    assert 0 < max(row.max() for row in run.scores.values()) < 3


@pytest.mark.parametrize("file", GENERATED)
def test_generated_pages_are_current(file):
    assert (ROOT / "docs" / file).read_text(encoding="utf-8") == GENERATED[file](), (
        "run `make docs`"
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [
        page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in readme
    ] == []


def test_the_manual_is_short():
    texts = (page.read_text(encoding="utf-8") for page in WRITTEN)
    assert sum(len(text.split()) for text in texts) <= 12_000


def test_the_docs_list_exactly_the_public_names():
    table = (ROOT / "docs/python.md").read_text(encoding="utf-8").partition("## The public API")[2]
    first_cells = " ".join(re.findall(r"^\| (`.+?) \|", table, re.MULTILINE))
    assert sorted(re.findall(r"`(\w+)`", first_cells)) == sorted(qb.__all__)
