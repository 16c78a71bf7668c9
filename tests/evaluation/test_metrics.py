import json
from dataclasses import replace
from itertools import permutations

import ir_measures
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa_bench.evaluation.options import guesses, outcomes
from qa_bench.evaluation.records import summarise
from qa_bench.exam import Exam, Option, Question
from qa_bench.runs.store import save_run

OPTIONS = st.lists(
    st.tuples(st.sampled_from([-1, -0.0, 0, 2]), st.booleans()), min_size=2, max_size=6
)


def over_all_orders(options):
    """Accuracy, reciprocal rank and average precision for each order that the scores allow."""
    figures = []
    for order in permutations(options):
        if list(order) == sorted(order, key=lambda option: -option[0]):
            ranks = [rank for rank, (_, right) in enumerate(order, 1) if right]
            precisions = [found / rank for found, rank in enumerate(ranks, 1)]
            figures.append((1 in ranks, 1 / ranks[0], np.mean(precisions)) if ranks else (0, 0, 0))
    return np.array(figures, float)


@given(st.lists(OPTIONS, min_size=1, max_size=4))
def test_metrics_are_the_mean_over_all_orders(make_exam, make_run, questions):
    exam = make_exam(
        ("?", ["x"] * len(q), [chr(65 + i) for i, (_, right) in enumerate(q) if right])
        for q in questions
    )
    found = outcomes(make_run(exam, [[score for score, _ in q] for q in questions]))
    for place, options in enumerate(questions):
        orders = over_all_orders(options)
        ours = [found["accuracy"][place], found["mrr"][place], found["map"][place]]
        assert ours == pytest.approx(orders.mean(axis=0))
        assert found["accuracy_worst"][place] == orders[:, 0].min()
        assert found["accuracy_best"][place] == orders[:, 0].max()
        scores = [score for score, _ in options]
        assert found["ties"][place] == (scores.count(max(scores)) > 1)


def test_tying_everything_scores_exactly_a_quarter(make_exam, make_run):
    figures = summarise(make_run(make_exam([("?", "wxyz", "A")] * 7), [[3] * 4] * 7))
    assert (figures["accuracy"], figures["ties"]) == (0.25, 1)
    assert (figures["accuracy_worst"], figures["accuracy_best"]) == (0, 1)
    assert figures["mrr"] == pytest.approx((1 + 1 / 2 + 1 / 3 + 1 / 4) / 4)


def test_chance_is_the_mean_share_of_right_options(make_exam, make_run):
    exam = make_exam([("?", "xy", "A"), ("?", "vwxyz", "AB"), ("?", "xyz", "")])
    assert guesses(exam)["accuracy"].tolist() == [0.5, 0.4, 0]


@pytest.mark.parametrize(("rows", "share"), [([[1, 0], None], 0.5), ([None, None], 0)])
def test_a_missing_question_is_wrong_and_counted(make_exam, make_run, rows, share):
    figures = summarise(make_run(make_exam([("?", "xy", "A")] * 2), rows))
    assert figures["accuracy"] == figures["map"] == figures["trec"]["MRR"] == share
    assert (figures["questions"], figures["missing"]) == (2, rows.count(None))


def test_trec_figures_are_those_of_the_two_files(workspace, make_run):
    random = np.random.default_rng(0)
    labels = ["a b", "a!", "#1", "é", "10", "9"]
    questions = [Question(f"q {n}, x", "?", tuple(Option(x, x) for x in labels)) for n in range(60)]
    key = {q.id: frozenset(x for x in labels if random.random() < 0.25) for q in questions}
    rows = [None, *random.integers(0, 2, (59, 6))]
    run = save_run(workspace, make_run(Exam("exam", "dev", tuple(questions), key), rows))
    figures = summarise(run)
    measures = {"P@1": ir_measures.P @ 1, "MRR": ir_measures.RR, "MAP": ir_measures.AP}
    found = ir_measures.pytrec_eval.calc_aggregate(
        measures.values(),
        ir_measures.read_trec_qrels(figures["qrels"]),
        ir_measures.read_trec_run(figures["run"]),
    )
    assert figures["trec"] == pytest.approx({name: found[m] for name, m in measures.items()})


def test_without_a_key_only_ties_are_known(workspace, make_exam, make_run):
    exam = replace(make_exam([("?", "xy", "A")] * 2), key=None)
    figures = summarise(save_run(workspace, make_run(exam, [[1, 1], [1, 0]])))
    assert [figures[name] for name in ("accuracy", "ci", "mrr", "map", "qrels")] == [None] * 5
    assert figures["ties"] == 0.5
    assert set(figures["trec"].values()) == {None}


def test_bare_answers_have_no_mrr_or_map(make_exam, make_run):
    figures = summarise(make_run(make_exam([("?", "xyz", "A")]), [[1, 0, 0]], ranked=False))
    assert (figures["accuracy"], figures["mrr"], figures["map"]) == (1, None, None)
    assert figures["trec"] == {"P@1": 1, "MRR": None, "MAP": None}


def test_showing_a_run_loads_neither_pandas_nor_scipy(workspace, command, make_exam, make_run):
    save_run(workspace, make_run(make_exam([("?", "xy", "A")]), [[1, 0]]))
    env = {"PYTHONPROFILEIMPORTTIME": "1"}
    result = command("evaluate", "mine", "--json", cwd=workspace.root, env=env)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert json.loads(result.stdout)["accuracy"] == 1
    assert "numpy" in loaded
    assert not loaded & {"pandas", "scipy"}
