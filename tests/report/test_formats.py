import csv
import io
import json
import re
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import html
from markdown_it import MarkdownIt
from rich.cells import cell_len

from qa_bench.errors import QABenchError
from qa_bench.files.writing import unguard
from qa_bench.report.render import FORMATS, render
from qa_bench.report.table import Cell, make_table

AWKWARD = [
    *["</script>", "<img onerror=x>", "[red]", "[/red]", "a|b", "50%", "_a_b_", r"\input{x}"],
    *["=1+1", "*bold*", ":smile:", "a--b", "&amp;", "$x$ #1", "1. one", "- two", "a\\", '"q"'],
]


def table_of(texts):
    return make_table(texts[0], [texts[0], "n"], [[text, 1] for text in texts], texts)


@pytest.fixture(autouse=True)
def piped(monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)


def test_the_terminal_shows_text_as_it_is():
    lines = render([table_of(AWKWARD)]).splitlines()
    assert [line[:-1].strip() for line in lines[3 : 3 + len(AWKWARD)]] == AWKWARD
    assert lines[-len(AWKWARD) :] == AWKWARD


@pytest.mark.parametrize("format", FORMATS)
def test_no_control_character_is_printed(format):
    text = render([table_of(["a\x1b[2Jb\x07\x9b\u202e\x00\udc80"])], format)
    assert not re.search(r"[\x00\x07\x1b\x9b\u202e\udc80]", text)
    assert "u001b" in text


WORDS = ["a-long-name-that-must-stay-whole", "mapping=none", "植物细胞", "x"]
WIDE = make_table(
    "A title",
    ["System", *(f"column {n}" for n in range(12))],
    [[" ".join(WORDS), *(Cell(n, f"{n}.125 (0.1, 0.9)", "*") for n in range(12))]],
)


@pytest.mark.parametrize("width", [60, 80, 81, 133])
def test_a_narrow_terminal_cuts_nothing(width, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(width))
    text = render([WIDE])
    assert max(map(cell_len, text.splitlines())) <= width
    assert all(word in text for word in WORDS)
    assert all(f" {n}.125 (0.1, 0.9) *" in text for n in range(12))


def test_a_name_wider_than_the_terminal_is_folded(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    text = render([make_table("", ["Run", "Score"], [["z" * 150, 12.25]])])
    assert text.count("z") == 150
    assert "12.25" in text


def test_in_a_pipe_a_row_is_one_line():
    [row] = render([WIDE]).splitlines()[3:]
    assert row.startswith(" ".join(WORDS))
    assert row.endswith("11.125 (0.1, 0.9) *")


@pytest.mark.parametrize("prose", ["a long passage " * 60, "植物细胞" * 100])
def test_in_a_pipe_prose_wraps(prose):
    text = render([make_table("", ["Evidence", "Detail"], [["Passage for A, B", prose]])])
    assert max(map(cell_len, text.splitlines())) <= 120
    assert "Passage for A, B" in text
    assert prose.replace(" ", "") in "".join(text.split())


def markdown_texts(texts):
    markdown = MarkdownIt().enable(["table", "strikethrough"])
    page = html.fromstring(markdown.render(render([table_of(texts)], "markdown")))
    paths = ["//p", "//th[1]", "//td[1]", "//li"]
    return [[node.text_content() for node in page.xpath(path)] for path in paths]


def test_markdown_shows_text_as_it_is():
    assert markdown_texts(AWKWARD) == [AWKWARD[:1], AWKWARD[:1], AWKWARD, AWKWARD]


PUNCTUATION = st.text("a1é \\`*_{}[]()<>#+-.!|&;~=$:@", min_size=1).map(str.strip).filter(bool)


@given(st.lists(PUNCTUATION, min_size=1, max_size=10))
def test_no_punctuation_becomes_markdown(texts):
    assert markdown_texts(texts) == [texts[:1], texts[:1], texts, texts]


def test_csv_holds_values_and_no_formula():
    table = make_table("", ["=name", "delta"], [[t, Cell(-1 / 3, "-33.3")] for t in AWKWARD])
    header, *rows = csv.reader(io.StringIO(render([table], "csv")))
    assert header == ["'=name", "delta"]
    assert [unguard(row[0]) for row in rows] == AWKWARD
    assert not any(row[0].startswith(("=", "-")) for row in rows)
    assert {float(row[1]) for row in rows} == {-1 / 3}


def test_json_gives_back_the_same_text():
    texts = ["name", "a\x1b\x9b\u202e\n😀", *AWKWARD]
    assert [row["name"] for row in json.loads(render([table_of(texts)], "json"))] == texts


def test_an_unknown_format_names_the_nearest():
    with pytest.raises(QABenchError, match='Did you mean "markdown"'):
        render([WIDE], "markdwn")


def compile_latex(folder, tables, preamble=r"\documentclass{article}"):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    (folder / "paper.tex").write_text(
        preamble
        + r"\usepackage{booktabs}\begin{document}"
        + render(tables, "latex")
        + r"\end{document}",
        encoding="utf-8",
    )
    words = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    result = subprocess.run(words, cwd=folder, capture_output=True, errors="replace")
    assert result.returncode == 0, result.stdout
    return (folder / "paper.log").read_text(errors="replace")


@pytest.mark.parametrize(
    "preamble",
    [
        r"\documentclass{article}",
        r"\documentclass{article}\usepackage{graphicx}",
        r"\documentclass[twocolumn]{article}",
    ],
)
def test_a_leaderboard_in_latex_stays_within_the_margins(tmp_path, preamble):
    headers = ["System", "Accuracy (95% CI)", "Δ (95% CI)", "p", "Holm", "Ties", "MRR", "Time"]
    row = [Cell(1, "37.7 (35.8, 39.7)", "*!"), Cell(1, "-19.0 (-21.4, -16.5)", "▼")]
    row += [Cell(1, text) for text in ("<0.001", "<0.001", "19%", "0.610", "2.2 s")]
    table = make_table("Title", headers, [["mappsent-qqaa mapping=both", *row]])
    # A box that is centred on the line would hide its overflow from TeX's warnings.
    honest = r"\renewcommand{\makebox}[2][]{\hbox to#1{\hfil#2\hfil}}"
    assert r"Overfull \hbox" not in compile_latex(tmp_path, [table], preamble + honest)


def test_latex_compiles_with_booktabs_alone(tmp_path):
    marked = make_table("", ["Δ ± ~"], [[Cell(-1.5, "-1.5 (-2, 0)", "*~↓†!▲§", strong=True)]])
    foreign = table_of(["Müller, Dvořák", "ą 中 😀 α", "long " * 100, "a\nb\n\nc", "^`~{"])
    log = compile_latex(tmp_path, [table_of(AWKWARD), marked, foreign, WIDE])
    assert "Missing character" not in log
    assert r"Overfull \hbox" not in log

    from pypdf import PdfReader

    shown = "".join(page.extract_text() for page in PdfReader(tmp_path / "paper.pdf").pages)
    shown = re.sub(r"\s", "", shown)
    for text in [*AWKWARD, "[U+4E2D]", "11.125 (0.1, 0.9)"]:
        assert text.replace(" ", "") in shown
