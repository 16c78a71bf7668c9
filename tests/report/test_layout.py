"""A table for a paper: labels, order, columns, caption, notes and rounding."""

import json
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa_bench.report.table import about_cell, percent, score_text
from qa_bench.runs.store import save_run


@pytest.fixture
def saved(workspace, make_exam, make_run):
    for split in ("dev", "test"):
        exam = make_exam([(f"{split} {n}?", "xy", "A") for n in range(40)], split=split)
        for system, right in {"low": 20, "high": 36, "middle": 34}.items():
            rows = [[n < right, 0.5] for n in range(40)]
            fields = {"caveats": ["It saw the exam."], "label": f"My {system}"}
            save_run(workspace, make_run(exam, rows, system=system, **fields))


def markdown(cli, *words):
    text = cli("leaderboard", "--format", "markdown", *words).stdout
    rows = [line[2:-2].split(" | ") for line in text.splitlines() if line.startswith("|")]
    return text, rows[0], [row[0] for row in rows[2:5]]


def test_rows_come_in_the_order_in_which_runs_are_named(cli, saved):
    named = ["middle", "low", "high"]
    assert markdown(cli, *named)[2] == ["My high", "My middle", "My low"]
    assert markdown(cli, *named, "--order", "given")[2] == ["My middle", "My low", "My high"]
    filters = [f"--system={name}" for name in named]
    assert markdown(cli, *filters, "--order", "given")[2] == ["My middle", "My low", "My high"]
    rows = json.loads(cli("leaderboard", *named, "--order", "given", "--format", "json").stdout)
    assert [row["rank"] for row in rows] == [2, 3, 1] * 2


def test_columns_are_chosen_and_bring_only_their_notes(cli, saved):
    text, header, _ = markdown(cli, "--split", "dev", "--show", "MRR, ci", "--show", "delta")
    assert header == ["System", "Accuracy (95% CI)", "MRR", "Δ (95% CI)"]
    assert "MRR ranks each question's options" in text
    text, header, _ = markdown(cli, "--split", "dev", "--show", "score")
    assert header == ["System", "Accuracy"]
    assert not any(word in text for word in ("MRR", "sign-flip", "90.0 ("))
    assert markdown(cli, "--show", "ci")[0].count("| System") == 1


def test_what_the_exam_could_show_stands_beside_an_undecided_row(cli, saved):
    assert {"Detectable", "Needed"} <= set(markdown(cli, "--split", "dev")[1])
    assert "Needed" not in markdown(cli, "--split", "dev", "low", "high")[1]
    row = json.loads(cli("leaderboard", "--split", "dev", "--format", "json").stdout)[2]
    pair = json.loads(cli("compare", "My low", "My high", "--format", "json").stdout)
    assert (pair["detectable"], pair["needed"]) == (row["detectable"], row["needed"])
    assert row["detectable"] < 0.4 and row["needed"] < 40
    assert f"about {row['needed']} questions" in cli("compare", "low", "high").stdout


def test_each_caveat_stands_once(cli, saved):
    text = markdown(cli)[0]
    assert "! My high, My middle, My low: It saw the exam." in text
    assert [text.count(words) for words in ("saw the exam", "MRR ranks", "sign-flip")] == [1] * 3


def test_latex_has_the_caption_and_label_and_no_macro(cli, saved):
    flags = ["--format", "latex", "--caption", "50% & more", "--latex-label", "tab:main"]
    text = cli("leaderboard", *flags).stdout
    assert r"\caption{50\% \& more}" in text
    assert r"exam: accuracy (\%) with 95\% intervals." in text
    assert all(rf"\label{{tab:main{end}}}" in text for end in ("", "-2", "-3"))
    assert "command" not in text
    assert r"\label{tab:exam-dev}" in cli("leaderboard", "--format", "latex").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--show", "hlom"], 'Did you mean "holm"'),
        (["--order", "config"], "given, score"),
        (["--latex-label", r"a}\input{x"], "cannot be a LaTeX label"),
    ],
)
def test_mistakes(cli, saved, words, message):
    assert message in cli("leaderboard", *words, status=2).stderr


CONFIG = """
pool = "starter"
by = "subject"
[table]
order = "given"
show = "delta"
latex_label = "tab:main"
[exams.starter]
splits = "test"
[[systems]]
system = "first"
label = "Always A"
[[systems]]
system = "longest"
label = "Wordiest"
"""


def test_a_configs_labels_and_layout_reach_every_file_when_its_runs_are_reused(cli):
    Path("study.toml").write_text(CONFIG.replace("Wordiest", "Old name"))
    cli("experiment", "study.toml")
    Path("study.toml").write_text(CONFIG)
    assert "Reused: 2." in cli("experiment", "study.toml").stderr
    texts = {file.name: file.read_text() for file in Path("reports/study").glob("[!.]*")}
    assert len(texts) == 9
    assert all("Wordiest" in text and "Old name" not in text for text in texts.values())
    assert r"\label{tab:main-pooled}" in texts["pooled.tex"]
    for name in ("leaderboard.md", "pooled.md"):
        assert "| System | Accuracy | Δ |" in texts[name]
        assert texts[name].index("| Always A") < texts[name].index("| Wordiest")


def test_a_mistake_in_a_configs_table_is_found_before_any_run(cli):
    Path("study.toml").write_text(CONFIG.replace('"delta"', '"detla"'))
    assert "study.toml, line 6" in cli("experiment", "study.toml", status=2).stderr
    assert not Path("runs").exists()


@given(st.integers(0, 2000), st.sampled_from([-3e-16, 0, 3e-16]))
def test_a_figure_is_rounded_by_its_exact_value(halves, dust):
    expected = f"{float(round(Fraction(halves, 20), 1)):.1f}"
    assert score_text(halves / 2000 + dust) == expected
    assert percent(halves / 2000 + dust) == f"{expected}%"


def test_an_estimated_count_has_two_digits():
    assert [about_cell(n).text for n in (7, 99, 100, 11_201)] == ["7", "99", "100", "12,000"]
