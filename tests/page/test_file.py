"""The report as a file, without a browser."""

import json
import re
import subprocess
import sys
import zlib
from base64 import b64decode
from dataclasses import replace
from pathlib import Path

import pytest
from lxml import html
from scipy.stats import binomtest

from qa_bench.corpus.reading import STARTER_CORPUS
from qa_bench.errors import QABenchError
from qa_bench.evaluation.grouping import judge
from qa_bench.page import render_page, write_report
from qa_bench.page.packing import matching_terms
from qa_bench.report.table import make_table
from qa_bench.retrieval.lucene.indexer import analyzer
from qa_bench.retrieval.lucene.jvm import java
from qa_bench.runs.store import save_run

RIGHT, WRONG = [1, 0], [0, 1]


@pytest.fixture
def exam(make_exam):
    metadata = {f"q{n}": {"subject": "early" if n <= 10 else "late"} for n in range(1, 41)}
    return make_exam([(f"Stem {n}?", ["x", "y"], "A") for n in range(40)], metadata=metadata)


@pytest.fixture
def runs(exam, make_run):
    """Ten wins to none."""
    return [
        make_run(exam, [RIGHT] * 30 + [WRONG] * 10, system="good", commands=["qa-bench run -x"]),
        make_run(exam, [RIGHT] * 20 + [WRONG] * 20, system="poor", settings={"top": 3}),
    ]


@pytest.fixture
def report(workspace):
    def write(runs, **options):
        (file := Path("r.html")).write_text(render_page(workspace, judge(runs), **options), "utf-8")
        return html.parse(file)

    return write


def words(node):
    return " ".join(" ".join(node.itertext()).split())


def rows(page, section):
    return [words(row) for row in page.xpath(f"//section[@id='{section}']//tbody/tr")]


def test_the_plot_puts_intervals_and_chance_where_its_axis_says(report, runs):
    page = report(runs)
    ticks = page.xpath("//figure/svg[last()]/text")
    low, high = float(ticks[0].text), float(ticks[-1].text)

    def scores(path):
        return [low + (high - low) * float(x[:-1]) / 100 for x in page.xpath(path)]

    wilson = [binomtest(right, 40).proportion_ci(method="wilson") for right in (30, 20)]
    assert scores("//circle/@cx") == pytest.approx([75, 50], abs=0.01)
    assert scores("//line[@class='chance']/@x1") == pytest.approx([50, 50], abs=0.01)
    for end, side in (("x1", 0), ("x2", 1)):
        expected = [100 * interval[side] for interval in wilson]
        assert scores(f"//line[@class='interval']/@{end}") == pytest.approx(expected, abs=0.01)


def test_head_to_head_gives_wins_losses_and_p(report, runs):
    assert rows(report(runs), "head-to-head-0") == [
        "good 10–0 p 0.002 Holm 0.002",
        "poor 0–10 p 0.002 Holm 0.002",
    ]


def test_slices_give_their_count_score_interval_and_test(report, runs):
    assert rows(report(runs), "slices-0")[:4] == [
        "All 40 75.0 50.0",
        "subject",
        "early 10 100.0 72.2–100.0 100.0 72.2–100.0",
        "late 30 66.7 48.8–80.8 33.3 ▼ 19.2–51.2",
    ]


def test_the_summary_claims_only_a_lead_that_passes_the_test(report, runs, exam, make_run):
    close = make_run(exam, [RIGHT] * 28 + [WRONG] * 12, system="close")
    (clear,), (unclear,) = (report(r).xpath("//p[@class='lead']") for r in (runs, [*runs, close]))
    assert "passes the paired test" in words(clear)
    assert words(unclear) == (
        "good scores highest, at 75.0%, but cannot be told from close once every pair is "
        "corrected for."
    )


def test_runs_show_their_settings_and_commands(report, runs):
    good, poor = report(runs).xpath("//section[@id='runs-0']//details")
    assert good.xpath("string(.//pre)") == "qa-bench run -x"
    assert "top 3" in words(poor)


def test_extra_tables_are_shown_under_the_title(report, runs):
    page = report(runs, title="Mine", extra_tables=[make_table("Grid", ["top", "n"], [["a", 2]])])
    assert page.findtext(".//h1") == "Mine"
    assert rows(page, "overview") == ["a 2"]


def test_exams_of_one_name_are_kept_apart(report, runs, exam, make_run):
    sample = make_run(exam.subset(["q1", "q2"]), [RIGHT, WRONG])
    keyless = make_run(replace(exam, key=None), [RIGHT] * 40)
    assert report([*runs, sample, keyless]).xpath("//select[@id='exam']/option/text()") == [
        "exam dev (n=40)",
        "exam dev (n=2)",
        "exam dev (no key)",
    ]


def test_a_passage_is_held_once(workspace, exam, make_run):
    text = (STARTER_CORPUS / "physics.jsonl").read_text()

    def size(questions):
        passages = [{"id": "p", "text": text * 2, "source": "", "scores": {"A": 1}}]
        evidence = {q.id: {"passages": passages} for q in exam.questions[:questions]}
        run = make_run(exam, [RIGHT] * 40, evidence=evidence)
        file = write_report(workspace, judge([run]), workspace.root / "r.html")[0]
        return file.stat().st_size

    assert size(40) - size(1) < 1000


def test_terms_are_those_of_lucenes_analyzer():
    lines = [line for file in STARTER_CORPUS.iterdir() for line in file.read_text().splitlines()]
    text = " ".join(json.loads(line)["contents"] for line in lines)
    text += " technology technological possibly assembly gas us the U.S. Earth’s 1,000 2.5"
    analyze = java("io.anserini.analysis.AnalyzerUtils").analyze
    found = matching_terms("en", [text], [text])
    assert set().union(*found.values()) == set(analyze(analyzer("en"), text).toArray())


def test_only_terms_that_both_sides_hold_are_kept():
    texts = ["Do the cells divide? 细胞"], ["The cell's wall. 细菌"]
    found = matching_terms("en", *texts)
    assert found == {"cells": ["cell"], "cell's": ["cell"], "细": ["细"]}


def terms_in(file):
    blocks = html.parse(file).xpath("//script[starts-with(@id, 'terms-')]")
    return {b.get("id"): dict(json.loads(zlib.decompress(b64decode(b.text)))) for b in blocks}


def test_words_match_in_the_language_of_the_runs_index(cli, workspace):
    (workspace.root / "de.txt").write_text("Das Haus ist aus Stein.")
    (workspace.root / "de.csv").write_text("question,A,B,answer\nWas ist in Häusern?,Steine,Luft,A")
    cli("index", "de.txt", "--language", "de")
    cli("run", "--system", "lucene", "--dataset", "de.csv")
    cli("report")
    (terms,) = terms_in("report.html").values()
    assert set(terms) == {"Haus", "Häusern", "Stein", "Steine"}


def test_java_is_started_only_for_passages_and_may_fail(workspace, exam, make_run, monkeypatch):
    def report(*names):
        command = [sys.executable, "-m", "qa_bench", "report", *names]
        warnings = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        return terms_in("report.html"), "no words marked" in warnings

    evidence = {"q1": {"passages": [{"id": "p", "text": "Stems 细"}]}}
    save_run(workspace, make_run(exam, [RIGHT] * 40, system="bare"))
    save_run(workspace, make_run(exam, [RIGHT] * 40, evidence=evidence))
    assert report() == ({"terms-en": {"Stem": ["stem"], "Stems": ["stem"]}}, False)
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Xmx1k")  # Java ends its process on this
    assert report() == ({"terms-en": {}}, True)
    assert report("bare") == ({}, False)


def test_a_reading_passage_is_held_once(workspace, exam, make_run):
    questions = tuple(replace(q, context="Once upon a time.") for q in exam.questions)
    run = make_run(replace(exam, questions=questions), [RIGHT] * 40)
    file = write_report(workspace, judge([run]), workspace.root / "r.html")[0]
    assert file.read_text().count("Once upon a time.") == 1


def test_half_a_surrogate_pair_in_a_passage_does_no_harm(report, exam, make_run):
    evidence = {"q1": {"passages": [{"id": "p", "text": "half \ud83c"}]}}
    page = report([make_run(exam, [RIGHT] * 40, evidence=evidence)])
    words = zlib.decompress(b64decode(page.getroot().get_element_by_id("words").text))
    assert json.loads(words) == ["half", "?"]


def test_the_command_writes_the_page_and_its_plots(cli, workspace, runs):
    for run in runs:
        save_run(workspace, run)
    printed = cli("report", "good", "--baseline", "poor", "--plots", "figures").stdout.split()
    assert printed[0] == "report.html"
    assert sorted(printed[1:]) == sorted(f"figures/{f.name}" for f in workspace.root.glob("fig*/*"))
    assert re.match(r"good 75.0 .* \+25.0", rows(html.parse("report.html"), "leaderboard-0")[0])


def test_the_audit_is_shown_or_its_command_named(cli, workspace):
    def audit():
        cli("report")
        return words(html.parse("report.html").xpath("//section[@id='audit-0']")[0])

    cli("run", "--system", "first")
    assert "qa-bench audit --dataset starter" in audit()
    cli("audit")
    assert "Skew in position" in audit()


def test_mistakes_are_explained_and_nothing_is_overwritten(cli, workspace, runs):
    assert "There are no runs" in cli("report", status=2).stderr
    save_run(workspace, runs[0])
    (workspace.root / "exam.csv").write_text("mine")
    assert "HTML file" in cli("report", "-o", "exam.csv", status=2).stderr
    assert (workspace.root / "exam.csv").read_text() == "mine"
    with pytest.raises(QABenchError, match="no runs"):
        write_report(workspace, judge([]), workspace.root / "r.html")
