"""Every table's figures on exams with reading passages, and for runs that give sets of answers."""

from dataclasses import replace
from datetime import timedelta
from itertools import permutations

import pytest
from scipy import stats

from qa_bench.audit.findings import Audit
from qa_bench.audit.tables import audit_tables
from qa_bench.errors import QABenchError
from qa_bench.evaluation.grouping import judge, judge_pair
from qa_bench.evaluation.questions import question_records
from qa_bench.evaluation.records import comparison_record, leaderboard_records, summarise
from qa_bench.report.comparison import render_comparison
from qa_bench.report.leaderboard import render_leaderboard
from qa_bench.report.scorecard import scorecard
from qa_bench.run import listed


def wilson(right, questions):
    return pytest.approx(tuple(stats.binomtest(right, questions).proportion_ci(method="wilson")))


def board(runs, **options):
    return judge(runs, **options)


@pytest.fixture
def reading(make_exam):
    """Twenty passages with five questions each; the first ten passages are fiction."""
    kinds = {f"q{n + 1}": {"kind": "fiction" if n < 50 else "news"} for n in range(100)}
    exam = make_exam([(f"{n}?", "xy", "A") for n in range(100)], metadata=kinds)
    questions = (replace(q, context=f"Story {n // 5}") for n, q in enumerate(exam.questions))
    return replace(exam, questions=tuple(questions))


@pytest.fixture
def reader(make_run, reading):
    """A run that is right on the whole of the first passages."""

    def make(system, passages, exam=reading):
        return make_run(exam, [[n < 5 * passages, 0.5] for n in range(100)], system=system)

    return make


def test_every_figure_takes_the_passage_as_the_unit(reader):
    a, b = reader("a", 12), reader("lucene", 8)
    assert (summarise(a)["ci"], summarise(a)["clusters"]) == (wilson(12, 20), 20)
    first, second = leaderboard_records(board([a, b], by=["kind"]))
    assert (first["ci"], first["p"], first["wins"]) == (wilson(12, 20), 2 / 2**4, 20)
    assert second["slices"]["kind"]["fiction"]["ci"] == wilson(8, 10)
    assert second["with_best"]
    pair = comparison_record(compare(a, b))
    assert (pair["a"]["ci"], pair["p"], pair["detectable"]) == (wilson(12, 20), 2 / 2**4, None)
    audit = Audit.model_construct(
        exam_hash=a.manifest.exam_hash,
        dataset="exam",
        split="",
        questions=100,
        flags=[],
        checked={},
    )
    assert "60.0 (38.7, 78.1)" in [cell.text for cell in audit_tables(audit, [a])[-1].rows[0]]


def test_the_unit_is_said_once_and_only_with_passages(reader, reading, make_exam):
    runs = [reader("a", 12), reader("b", 8)]
    test = replace(reading, split="test", key=dict.fromkeys(reading.key, frozenset("B")))
    both = board([*runs, reader("a", 3, test), reader("b", 2, test)], by=["kind"])
    texts = [render_leaderboard(both), render_comparison(compare(*runs)), scorecard(runs[0])]
    assert [text.count("passage as the unit") for text in texts] == [1, 1, 1]
    plain = reader("a", 12, make_exam([(f"{n}?", "xy", "A") for n in range(100)]))
    assert "as the unit" not in render_leaderboard(board([plain])) + scorecard(plain)


def test_a_question_on_another_passage_is_not_shared(reader, reading):
    bare = replace(reading, questions=tuple(replace(q, context="") for q in reading.questions))
    with pytest.raises(QABenchError, match="share no question"):
        board([reader("a", 12), reader("b", 8, bare)], common=True)


def test_a_full_run_and_its_sample_are_one_row(reader, reading, make_run):
    full, sample = reader("a", 12), reading.sample(30)
    part = make_run(sample, [full.scores[q.id] for q in sample.questions], system="a")
    rows = leaderboard_records(board([full, part, reader("lucene", 2)], common=True))
    assert [(row["label"], len(row["runs"])) for row in rows] == [("a", 2), ("lucene", 1)]
    assert rows[0]["p_holm"] == rows[0]["p"] < 0.05


def test_slices_use_the_newest_metadata_whatever_the_runs_are_called(reading, make_run, caplog):
    """The correction moves q1, empties q2 and drops the field `page`."""
    pages = {id_: {**fields, "page": "1"} for id_, fields in reading.metadata.items()}
    fixed = {**reading.metadata, "q1": {"kind": "news"}, "q2": {}}
    old = make_run(replace(reading, metadata=pages), [[1, 0]] * 100, system="a")
    new = make_run(replace(reading, metadata=fixed), [[1, 0]] * 100, system="b")
    earlier = {"created": new.manifest.created - timedelta(days=1)}
    old = replace(old, manifest=old.manifest.model_copy(update=earlier))
    for runs in permutations([old, new]):
        ranked = board(runs, by=["kind", "page"])
        sizes = {p.name: len(p) for parts in ranked.boards[0].slices.values() for p in parts}
        assert sizes == {"fiction": 48, "news": 51, "the rest": 1, "1": 100}
    text = render_leaderboard(ranked)
    assert text.count("disagree about") == 1
    assert 'disagree about "kind" for 2 questions' in text
    render_leaderboard(ranked, "csv")
    assert 'disagree about "kind"' in caplog.text


A, B, AC, ABC = [1, 0, 0, 0], [0, 1, 0, 0], [1, 0, 1, 0], [1, 1, 1, 0]


@pytest.fixture
def several(make_exam):
    return make_exam([(f"{n}?", "wxyz", "AC") for n in range(10)])


@pytest.mark.parametrize("stored", [{"ranked": False}, {"ranked": False, "sets": True}])
def test_a_part_of_the_right_set_is_not_exact(several, make_run, stored):
    run = make_run(several, [A] * 4 + [AC] * 3 + [ABC, B, None], **stored)
    figures = summarise(run)
    assert (figures["metric"], figures["exact"], figures["ties"]) == ("exact", 0.3, 0)
    assert (figures["ci"], figures["chance"]) == (wilson(3, 10), pytest.approx(1 / 6))
    assert figures["accuracy"] == pytest.approx((7 + 2 / 3) / 10)
    assert scorecard(run).splitlines()[1].split()[:2] == ["Exact", "30.0%"]


def test_sets_are_ranked_and_tested_by_exact(several, make_run):
    part = make_run(several, [A] * 10, system="part", ranked=False)
    whole = make_run(several, [AC] * 8 + [B] * 2, system="whole", ranked=False)
    rows = leaderboard_records(board([part, whole]))
    assert [(r["system"], r["exact"], r["accuracy"]) for r in rows] == [
        ("whole", 0.8, 0.8),
        ("part", 0, 1),
    ]
    assert rows[1]["p"] == comparison_record(compare(part, whole))["p"] == pytest.approx(2 / 2**8)
    assert "| Exact (95% CI) | Δ" in render_leaderboard(board([part, whole]), "markdown")
    assert question_records(compare(part, whole))[0]["b_choice"] == "A C"


def test_sets_beside_rankings_get_a_board_of_their_own(make_exam, make_run):
    exam = make_exam([(f"{n}?", "wxyz", "AC" * (n < 5)) for n in range(10)])
    part = make_run(exam, [A] * 10, system="part", ranked=False)
    whole = make_run(exam, [AC] * 10, system="whole", ranked=False)
    ranking = make_run(exam, [[4, 1, 3, 2]] * 10)
    rows = leaderboard_records(board([part, whole, ranking]))
    assert [(r["system"], r["metric"], r["rank"]) for r in rows] == [
        ("mine", "map", 1),
        ("whole", "exact", 1),
        ("part", "exact", 2),
    ]
    assert len({each.title for each in board([part, whole, ranking]).boards}) == 2


def test_a_run_that_scores_options_answers_with_one(make_exam, make_run):
    exam = make_exam([("1?", "wxyz", "A"), ("2?", "wxyz", "A"), ("3?", "wxyz", "AC")])
    scoring = make_run(exam, [A, AC, AC], system="scoring")
    assert (summarise(scoring)["metric"], summarise(scoring)["exact"]) == ("accuracy", None)
    both = board([scoring, make_run(exam, [A, AC, AC], sets=True, ranked=False)])
    assert [row["exact"] for row in leaderboard_records(both)] == [2 / 3, 1.5 / 3]
    assert "scoring: gives one option" in render_leaderboard(both)


def test_bare_answers_to_single_keys_keep_their_ties(make_exam, make_run):
    figures = summarise(make_run(make_exam([("?", "wxyz", "A")]), [AC], ranked=False))
    assert (figures["accuracy"], figures["ties"], figures["exact"]) == (0.5, 1, None)


def compare(a, b, **options):
    return judge_pair(listed(a), listed(b), **options)
