import csv
import io
from dataclasses import replace
from datetime import timedelta

import pytest
from scipy import stats

from qa_bench.errors import QABenchError
from qa_bench.evaluation.grouping import judge, judge_pair
from qa_bench.evaluation.questions import question_records
from qa_bench.evaluation.records import comparison_record, leaderboard_records
from qa_bench.evaluation.selection import load_pair, load_runs
from qa_bench.files.hashing import digest
from qa_bench.report.comparison import render_comparison
from qa_bench.report.leaderboard import leaderboard_tables, render_leaderboard
from qa_bench.run import listed
from qa_bench.runs.store import save_run


@pytest.fixture
def dev(make_exam):
    subjects = {f"q{n}": {"subject": "biology" if n <= 40 else "physics"} for n in range(1, 101)}
    return make_exam([(f"dev {n}", "wxyz", "A") for n in range(100)], metadata=subjects)


@pytest.fixture
def test(make_exam):
    return make_exam([(f"test {n}", "wxyz", "A") for n in range(50)], split="test")


@pytest.fixture
def sit(make_run, dev):
    """A run that is right on the first `right` questions. `inputs` changes its identity."""

    def make(system, right, exam=dev, inputs=None, **fields):
        rows = [[1, 0, 0, 0] if n < right else [0, 1, 0, 0] for n in range(len(exam))]
        run = make_run(exam, rows, system=system, **fields)
        changed = run.manifest.inputs.model_copy(update=inputs)
        update = {"inputs": changed, "identity": digest(changed.model_dump())}
        return replace(run, manifest=run.manifest.model_copy(update=update))

    return make


def records(runs, **options):
    return leaderboard_records(judge(runs, **options))


def labels(runs, **options):
    return [record["label"] for record in records(runs, **options)]


def shown(runs, **options):
    return render_leaderboard(judge(runs, **options), "markdown")


def test_rows_are_tested_against_lucene_and_corrected_together(sit):
    best, base, worst = records([sit("a", 44), sit("lucene", 50), sit("b", 60)])
    assert [best["system"], base["system"], worst["system"]] == ["b", "lucene", "a"]
    assert base["ci"] == pytest.approx(
        tuple(stats.binomtest(50, 100).proportion_ci(method="wilson"))
    )
    assert [base[name] for name in ("delta", "delta_ci", "p", "p_holm")] == [None] * 4
    assert [best["delta"], best["p"], best["p_holm"]] == pytest.approx([0.1, 2**-9, 2**-8])
    assert [worst["delta"], worst["p"], worst["p_holm"]] == pytest.approx([-0.06, 2**-5, 2**-5])
    assert worst["delta_ci"][0] < -0.06 < worst["delta_ci"][1] < 0
    assert (worst["wins"], worst["losses"]) == (0, 6)


def test_with_two_lucenes_the_baseline_is_the_best_row(sit):
    runs = [sit("b", 60), sit("lucene", 50, index="x"), sit("lucene", 40, index="y")]
    assert {record["baseline"] for record in records(runs)} == {runs[0].name}
    with pytest.raises(QABenchError, match="fits 2 rows"):
        records(runs, baseline="lucene")
    assert records(runs, baseline="lucene index=y")[0]["delta"] == pytest.approx(0.2)


def test_a_baseline_named_on_dev_holds_on_test_too(sit, test):
    runs = [sit("a", 30), sit("b", 60), sit("a", 10, test), sit("b", 20, test)]
    deltas = [record["delta"] for record in records(runs, baseline=runs[0].name)]
    assert deltas == pytest.approx([0.3, None, 0.2, None])


def test_the_mark_for_the_best_is_corrected_over_all_pairs(sit):
    """Six wins to none has p = 0.031, which stands alone but not among other close pairs."""
    pair = [sit("a", 60), sit("b", 54)]
    assert [record["with_best"] for record in records(pair)] == [True, False]
    four = records([*pair, sit("c", 53), sit("d", 25)])
    assert [record["with_best"] for record in four] == [True, True, False, False]
    assert [record["at_chance"] for record in four] == [False, False, False, True]


def test_a_difference_is_marked_only_if_it_survives_the_correction(sit):
    """Six wins to none has p = 0.031, and Holm doubles it."""
    runs = [sit("a", 70), sit("b", 56), sit("lucene", 50), sit("c", 49), sit("d", 30)]
    [table] = leaderboard_tables(judge(runs))
    assert [row[2].marks for row in table.rows] == ["▲", "", "", "", "▼"]
    assert "▲ ▼ Significantly above or below lucene (Holm ≤ 0.05)." in table.notes
    assert "▲" not in shown(runs[2:4])


@pytest.mark.parametrize("baseline", ["a", "b"])
def test_a_row_that_the_two_corrections_judge_differently_is_explained(sit, baseline):
    runs = [sit("a", 60), sit("b", 54), sit("c", 30), sit("d", 29)]
    note = "keeps its \\* if it is level with the best over all pairs"
    assert note in shown(runs, baseline=baseline)
    assert "keeps its" not in shown(runs[:2], baseline=baseline)


def test_chance_is_given_for_the_exams_where_it_is_marked(sit, test, make_exam, make_run):
    coin = make_exam([(f"coin {n}", "xy", "A") for n in range(10)], split="train")
    guess = make_run(coin, [[1, 1]] * 10, system="a")
    assert "from chance (50.0)." in shown([sit("a", 90), guess])
    assert "from chance (50.0 on exam train, 25.0 on exam dev)." in shown([sit("a", 25), guess])


@pytest.fixture
def old(sit):
    """A run of the system m, made yesterday by other code."""
    run = sit("m", 30, inputs={"code": "old"})
    created = run.manifest.created - timedelta(days=1)
    return replace(run, manifest=run.manifest.model_copy(update={"created": created}))


def test_a_setting_that_older_code_lacked_is_no_part_of_a_label(sit, old):
    assert labels([sit("m", 40, settings={"new": 1}), old]) == ["m", "m older code"]


def test_a_score_below_chance_is_marked(sit):
    assert "↓ Below chance (25.0)" in shown([sit("a", 5)])


def test_seeds_are_averaged_per_question_then_paired(sit):
    runs = [sit("m", 50, seed=1), sit("m", 60, seed=2), sit("lucene", 50)]
    row, _ = records(runs)
    assert (row["accuracy"], row["seeds"], row["seed_scores"]) == (0.55, [1, 2], [0.5, 0.6])
    assert (row["wins"], row["questions"], row["p"]) == (10, 100, pytest.approx(2**-9))
    assert "mean of 2 seeds, from 50.0 to 60.0 (SD 7.1)" in shown(runs)


def test_a_copy_under_another_name_is_not_another_seed(sit):
    [row] = records([sit("m", 50, seed=1), sit("m", 50, seed=1, name="copy"), sit("m", 60, seed=2)])
    assert (row["label"], row["accuracy"], len(row["runs"])) == ("m (copy)", 0.55, 3)


def test_runs_that_differ_unseen_are_not_averaged(sit):
    runs = [sit("m", right, seed=0, inputs={"scores": str(right)}) for right in (50, 60)]
    assert len(set(labels(runs))) == 2


def test_a_fusion_is_one_row_only_if_its_members_differ_by_seed_alone(sit):
    def fusions(*members):
        return [
            sit("fusion", 70, seed=seed, inputs={"members": [member.manifest.identity]})
            for seed, member in enumerate(members)
        ]

    members = [sit("m", 50, seed=0), sit("m", 50, seed=1)]
    assert labels(members + fusions(*members)) == ["fusion", "m"]
    members = [sit("m", 50, seed=0, index="x"), sit("m", 50, seed=1, index="y")]
    assert len(set(labels(members + fusions(*members)))) == 4


def test_a_fusion_knows_its_members_index_by_name(sit):
    def fusion(index, seed):
        return sit("fusion", 70, index=index, seed=seed, inputs={"index": None, "members": [index]})

    lucene = sit("lucene", 50, index="x", inputs={"index": "contents"})
    assert labels([lucene, fusion("x", 0)]) == ["fusion", "lucene"]
    assert "index" not in comparison_record(compare(lucene, fusion("x", 0)))["differs"]
    assert labels([fusion("x", 0), fusion("y", 1)]) == ["fusion index=x", "fusion index=y"]


def test_a_label_says_what_sets_its_row_apart(sit, old):
    top = {"settings": {"top": 1, "b": 0.5}, "changed": {"top": 1, "b": 0.5}}
    runs = [
        sit("lucene", 90, settings={"top": 3, "b": 0.5}, changed={"b": 0.5}, index="books"),
        sit("lucene", 80, index="books", **top),
        sit("bm25", 70, index="wiki"),
        sit("qa", 60, train="big", inputs={"train": "1"}),
        sit("qa", 50, train="small", inputs={"train": "2"}),
        sit("m", 40, name="mine"),
        old,
    ]
    assert labels(runs) == [
        "lucene index=books",
        "lucene top=1 index=books",
        "bm25 index=wiki",
        "qa train=big",
        "qa train=small",
        "m (mine)",
        "m older code",
    ]
    assert "lucene has b=0.5." in shown(runs)


def test_dev_and_test_stand_side_by_side(sit, test):
    runs = [sit("a", 30), sit("b", 60, name="b-dev"), sit("a", 40, test), sit("b", 20, test)]
    overview = leaderboard_tables(judge(runs))[0]
    assert overview.records() == [
        {"System": "a", "dev (n=100)": 0.3, "test (n=50)": 0.8},
        {"System": "b (b-dev)", "dev (n=100)": 0.6, "test (n=50)": 0.4},
    ]


def test_a_sample_or_another_key_is_never_in_the_same_ranking(sit, dev):
    fixed = replace(dev, key={**dev.key, "q1": frozenset("B")})
    runs = [sit("a", 50), sit("b", 20, dev.sample(20)), sit("c", 50, fixed)]
    leaderboard = judge(runs)
    assert [len(board.rows) for board in leaderboard.boards] == [1, 1, 1]
    assert len({column.name for column in leaderboard_tables(leaderboard)[0].columns}) == 4
    assert "--common" in shown(runs)


def test_common_compares_on_shared_questions_and_keeps_test_apart(sit, dev, test):
    part = dev.subset(f"q{n}" for n in range(41, 61))
    runs = [sit("a", 50), sit("b", 20, part), sit("a", 5, test)]
    found = [(r["system"], r["questions"], r["accuracy"]) for r in records(runs, common=True)]
    assert found == [("b", 20, 1), ("a", 20, 0.5), ("a", 50, 0.1)]
    assert "only 20 of 100 questions" in shown(runs, common=True)


def test_common_refuses_exams_that_share_only_their_ids(sit, test):
    with pytest.raises(QABenchError, match="share no question"):
        records([sit("a", 50), sit("b", 20, replace(test, split="dev"))], common=True)


def test_questions_are_paired_by_id_not_by_place(sit, dev):
    backwards = sit("b", 50, replace(dev, questions=dev.questions[::-1]))
    row = records([sit("a", 50), backwards])[1]
    assert (row["wins"], row["losses"]) == (50, 50)


def test_an_exam_of_ranking_is_led_by_map(make_exam, make_run):
    exam = make_exam([("?", "wxyz", "AB"), ("?", "wxyz", "AB"), ("?", "wxyz", "")])
    runs = [
        make_run(exam, [[4, 1, 3, 2], [4, 1, 3, 2], [1, 2, 3, 4]], system="top-right"),
        make_run(exam, [[4, 3, 2, 1], [3, 2, 4, 1], [1, 2, 3, 4]], system="well-ranked"),
        make_run(exam, [[1, 0, 0, 0]] * 3, system="bare", ranked=False),
    ]
    first, second, bare = records(runs)
    assert (first["system"], first["metric"]) == ("well-ranked", "map")
    assert first["accuracy"] < second["accuracy"]
    assert second["delta"] == pytest.approx((3 / 4 + 3 / 4 - 1 - 7 / 12) / 3)
    assert (bare["map"], bare["metric"]) == (None, "exact")
    assert "dev MAP (n=3)" in shown(runs)


def test_what_qualifies_a_score_stands_beside_it(sit, dev, make_run):
    runs = [
        replace(sit("a", 50), tuned=True),
        sit("b", 60, caveats=["It saw the exam."]),
        make_run(dev, [None] * 3 + [[1, 0, 0, 0]] * 97, system="c"),
        sit("d", 0, replace(dev, key=None)),
    ]
    text = shown(runs)
    assert "59.6) † |" in text
    assert "! b: It saw the exam." in text
    assert "! c: lacks 3 questions" in text
    assert "no key" in text


def test_slices_show_their_counts_in_every_form(sit):
    leaderboard = judge([sit("a", 55)], by=["Subject"])
    assert leaderboard_tables(leaderboard)[1].records() == [
        {"System": "a", "biology (n=40)": 1, "physics (n=60)": 0.25}
    ]
    [row] = csv.DictReader(io.StringIO(render_leaderboard(leaderboard, "csv")))
    assert (row["subject=physics"], row["subject=physics questions"]) == ("0.25", "60")
    with pytest.raises(QABenchError, match='Did you mean "subject"'):
        records([sit("a", 55)], by=["subjects"])


def test_filters(workspace, sit, test):
    for run in [sit("map-qa", 50), sit("map-qqaa", 40), sit("b", 30), sit("b", 5, test)]:
        save_run(workspace, run)

    def chosen(*selectors, **filters):
        return labels(load_runs(workspace, selectors, **filters))

    assert chosen(systems=["map-*"], splits=["validation"]) == ["map-qa", "map-qqaa"]
    assert chosen(datasets=["data/Exam/"], splits=["test"]) == ["b"]
    assert chosen("b", "map-qa", splits=["dev"]) == ["map-qa", "b"]
    with pytest.raises(QABenchError, match='Did you mean "map-qa"'):
        chosen(systems=["mapqa"])
    with pytest.raises(QABenchError, match="No run fits"):
        chosen(systems=["map-qa"], splits=["test"])


def test_compare_takes_a_rows_label_with_all_its_seeds(workspace, sit):
    for seed in (0, 1):
        save_run(workspace, sit("m", 50, seed=seed, settings={"top": 3}, index="x"))
        for top in (1, 2):
            changed = {"settings": {"top": top}, "changed": {"top": top}}
            save_run(workspace, sit("m", 40, seed=seed, index="x", **changed))

    def tops(label):
        return [
            run.manifest.settings["top"] for run in load_pair(workspace, label, label).given[0].runs
        ]

    assert tops("m") == tops("m top=3") == [3, 3]
    assert tops("m top=1") == tops("m top=1 index=x") == [1, 1]
    with pytest.raises(QABenchError, match='no run "m top=9"'):
        tops("m top=9")
    with pytest.raises(QABenchError, match=r'more than their seed. Name one of: .*"m top=2"'):
        load_pair(workspace, "m-*", sit("b", 10))


def test_compare_says_when_wins_are_partial(sit):
    whole, seeds = sit("a", 60), [sit("m", 50, seed=0), sit("m", 54, seed=1)]
    assert "part of a mark" in render_comparison(compare(whole, seeds))
    assert "part of a mark" not in render_comparison(compare(whole, seeds[0]))


def test_compare_gives_the_inputs_the_test_and_the_flips(sit):
    a = sit("lucene", 60, settings={"top": 3, "b": 0.4}, index="x")
    b = sit("lucene", 50, settings={"top": 1, "b": 0.4}, index="x", changed={"top": 1})
    comparison = compare(a, b)
    assert comparison_record(comparison)["differs"] == {"--set top": {"a": "3", "b": "1"}}
    won = [row for row in question_records(comparison) if row["winner"] == "a"]
    assert [row["id"] for row in won] == [f"q{n}" for n in range(51, 61)]
    assert (won[0]["a_choice"], won[0]["b_choice_text"], won[0]["subject"]) == ("A", "x", "physics")
    assert "A is better: p = 0.00195" in render_comparison(comparison, "markdown")


def test_compare_names_a_changed_setting_beside_another_system(sit):
    a = sit("lucene", 60, settings={"top": 1}, changed={"top": 1})
    assert compare(a, sit("m", 50)).given[0].label == "lucene top=1"


def test_a_run_cannot_be_told_from_itself(sit):
    run = sit("a", 50)
    text = render_comparison(compare(run, run), "markdown")
    assert "cannot be told apart: p = 1," in text
    assert "too few questions" in text


def test_compare_refuses_different_questions_unless_asked(sit, dev):
    a, b = sit("a", 50), sit("b", 10, dev.sample(20))
    with pytest.raises(QABenchError, match="--common"):
        compare(a, b)
    assert len(compare(a, b, common=True).exam) == 20


def compare(a, b, **options):
    return judge_pair(listed(a), listed(b), **options)
