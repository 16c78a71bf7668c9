"""The manual's commands and code run as written, and its generated pages are current."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

import qa_bench as qb

ROOT = Path(__file__).parents[1]
GENERATED = runpy.run_path(str(ROOT / "docs/generate.py"))["PAGES"]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.mark.parametrize("page", ["README.md", "docs/retrieval.md", "docs/python.md"])
def test_the_page_runs(cli, workspace, monkeypatch, page):
    if page == "docs/retrieval.md":
        pytest.importorskip("sentence_transformers", reason="needs the neural extra")
    monkeypatch.syspath_prepend(workspace.root)
    names = {}
    for language, file, code in BLOCK.findall((ROOT / page).read_text(encoding="utf-8")):
        if file:
            Path(file).parent.mkdir(exist_ok=True)
            Path(file).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(code, names)
        elif language == "sh":
            for line in code.splitlines():
                if line.startswith("qa-bench "):
                    cli(*shlex.split(line, comments=True)[1:])
    assert len(qb.leaderboard()) >= 2


def test_entry_points_name_a_system_and_a_retriever(cli, workspace, monkeypatch):
    text = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    for language, file, code in BLOCK.findall(text):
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
    written = [page for page in PAGES if page.parent.name != "reference"]
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in written) <= 12_000


def test_the_docs_list_exactly_the_public_names():
    table = (ROOT / "docs/python.md").read_text(encoding="utf-8").partition("## The public API")[2]
    first_cells = " ".join(re.findall(r"^\| (`.+?) \|", table, re.MULTILINE))
    assert sorted(re.findall(r"\w+", first_cells)) == sorted(qb.__all__)
