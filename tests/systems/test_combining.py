import hashlib
import shlex
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

import qa_bench as qb
from qa_bench.settings import setting_text, split_items
from qa_bench.systems.fusion import rank_votes
from qa_bench.systems.ranker import fit_ranker

MEMBERS = '''
import qa_bench as qb

class Written(qb.Runner):
    """An option's score is the number written in it."""
    def score(self, questions):
        return [[float(o.text) if o.text[-1].isdigit() else 99 for o in q.options]
                for q in questions]

class Memoriser(qb.Runner):
    """Perfect on what it was fitted to, and wrong on everything else."""
    def fit(self, train):
        self.known = {q.stem for q in train.questions}
    def score(self, questions):
        return [[float(o.text) * (1 if q.stem in self.known else -1) for o in q.options]
                for q in questions]
'''


@pytest.fixture
def members(workspace):
    Path("members.py").write_text(MEMBERS)


def numbered(make_exam, split, count, special=None):
    """The largest number is right. With a special option, that is right if it is under 10."""
    draws = np.random.default_rng(hashlib.sha256(split.encode()).digest()[0])
    rows = []
    for number in range(count):
        weak = special is not None and number % 3 == 0
        values = draws.permutation([1, 2, 3] if weak else [1, 2, 20]) + draws.random(3)
        texts = [f"{value:.3f}" for value in values] + ([special] if special else [])
        rows.append((f"{split} {number}", texts, "D" if weak else "ABC"[values.argmax()]))
    return make_exam(rows, split=split)


def test_the_ranker_on_two_options_is_logistic_regression():
    draws = np.random.default_rng(0)
    features = draws.normal(size=(400, 2, 3)) * [1, 10, 0.1]
    gaps = features[:, 0] - features[:, 1]
    first = gaps @ [1, -0.1, 5] + draws.logistic(size=400) > 0
    weights = fit_ranker(list(features), [np.array([f, not f]) for f in first], penalty=1e-9)
    oracle = LogisticRegression(C=1e9, fit_intercept=False, tol=1e-9).fit(gaps, first)
    assert weights == pytest.approx(oracle.coef_[0], rel=1e-2)


@given(st.lists(st.integers(0, 3), min_size=2, max_size=6))
def test_rank_votes_keep_order_and_ties_and_share_a_fixed_total(values):
    scores = np.array(values, float)
    votes = rank_votes(scores)
    assert (np.sign(votes[:, None] - votes) == np.sign(scores[:, None] - scores)).all()
    assert votes.sum() == pytest.approx(sum(1 / rank for rank in range(1, len(values) + 1)))


def test_fusion_learns_from_scores_out_of_fold(members, make_exam):
    exam, train = numbered(make_exam, "dev", 30), numbered(make_exam, "train", 40)
    settings = {"members": "members.py:Memoriser, random"}
    fused = qb.run_system("fusion", exam, train=train, settings=settings)
    # Only held-out scores show that the member is always wrong, which makes it useful.
    assert qb.evaluate("Memoriser")["accuracy"] == 0
    assert qb.evaluate(fused)["accuracy"] == 1
    assert sorted(qb.leaderboard().system) == ["Memoriser", "fusion", "random"]


def test_fusion_by_rank_and_by_sum_worked_out_on_paper(members, make_exam):
    exam = make_exam([("stem", ["1", "30", "2.0"], "B")])
    settings = {"members": "members.py:Written,longest,first", "weights": "2,1,1"}
    by_rank = qb.run_system("fusion", exam, settings={**settings, "method": "rank"})
    assert by_rank.scores["q1"] == pytest.approx([2, 3, 7 / 3], abs=0.01)
    by_sum = qb.run_system("fusion", exam, settings={**settings, "method": "sum"})
    assert by_sum.scores["q1"].tolist() == [3, 61, 5]
    assert by_sum.evidence["q1"]["parts"]["first"] == [0, -1, -2]


def test_an_imported_member_is_fused_by_rank(workspace):
    exam = qb.load_exam()
    rows = "".join(f"{q.id},{exam.right(q)[0].label}\n" for q in exam.questions)
    Path("mine.csv").write_text("id,answer\n" + rows)
    qb.import_run("mine.csv", name="oracle")
    run = qb.run_system("fusion", settings={"members": "oracle,longest", "weights": "3,1"})
    assert run.manifest.counts == {"questions fused by rank": len(exam)}
    assert qb.evaluate(run)["accuracy"] == 1
    with pytest.raises(qb.QABenchError, match="other questions"):
        qb.run_system("fusion", split="test", settings={"members": "oracle,longest"})


def test_a_members_settings_change_the_identity(workspace):
    def fuse(members):
        return qb.run_system("fusion", settings={"members": members, "method": "rank"})

    first = fuse("lucene top=1,first")
    assert fuse("lucene  top=1 , first").cached
    assert fuse("lucene top=2,first").manifest.identity != first.manifest.identity


def test_none_of_the_above_is_calibrated_on_training_questions(members, make_exam):
    exam, train = (numbered(make_exam, s, 60, "None of the above.") for s in ("dev", "train"))
    settings = {"member": "members.py:Written"}
    wrapped = qb.run_system("special-options", exam, train=train, settings=settings)
    assert qb.evaluate("Written")["accuracy"] == pytest.approx(1 / 3)
    assert qb.evaluate(wrapped)["accuracy"] == 1


def test_all_and_both_win_when_their_referents_are_level(members, make_exam):
    exam = make_exam(
        [
            ("level", ["20", "20.1", "20.2", "all of the above"], "D"),
            ("uneven", ["1", "20", "2", "all of these"], "B"),
            ("pair", ["20", "1", "20.1", "both A and C"], "D"),
            ("wrong pair", ["20", "1", "2", "Both (a) and (b)"], "A"),
            ("ordinary", ["3", "4.5"], "B"),
        ]
    )
    train, settings = numbered(make_exam, "train", 10), {"member": "members.py:Written"}
    run = qb.run_system("special-options", exam, train=train, settings=settings)
    assert qb.evaluate(run)["accuracy"] == 1
    assert run.scores["q5"].tolist() == [3, 4.5]


@given(st.lists(st.text('ab ,"=', min_size=1).map(str.strip).filter(bool), min_size=1))
def test_members_read_back_as_they_are_written_in_a_command(specs):
    assert split_items(setting_text(specs)) == specs


def test_a_fusion_of_a_fusion_is_repeated_by_its_command(cli, workspace):
    settings = {"members": ["first", "fusion method=rank members=longest,random"], "method": "sum"}
    fused = qb.run_system("fusion", settings=settings)
    stored = set(Path("runs").iterdir())
    cli(*shlex.split(fused.manifest.commands[-1])[1:])
    assert set(Path("runs").iterdir()) == stored


def test_fusions_are_told_apart_by_their_members_on_every_exam(workspace):
    runs = [
        qb.run_system("fusion", split=split, settings={"members": members, "method": "rank"})
        for members in ("first,longest", "first,random")
        for split in ("dev", "test")
    ]
    table = qb.leaderboard_text(runs)
    assert "#" not in table
    assert sorted(qb.leaderboard(runs).label) == [
        *["fusion members=first,longest"] * 2,
        *["fusion members=first,random"] * 2,
    ]


def test_fusions_of_other_members_are_not_averaged_as_seeds(workspace):
    runs = [
        qb.run_system("fusion", seed=seed, settings={"members": members, "method": "rank"})
        for seed, members in enumerate(["random,first", "random,longest"])
    ]
    assert len(qb.leaderboard(runs)) == 2


def answers(file, count):
    questions = qb.load_exam().questions[:count]
    Path(file).write_text("id,answer\n" + "".join(f"{q.id},B\n" for q in questions))


def test_a_fusions_commands_make_its_stored_members_first(cli, workspace):
    answers("mine.csv", None)
    cli("import", "mine.csv", "--dataset", "starter", "--name", "mine")
    members = ["mine", qb.run_system("longest").name, "first"]
    fused = qb.run_system("fusion", settings={"members": members, "method": "sum"})
    for command in fused.manifest.commands:
        cli(*shlex.split(command)[1:], "--workspace", "fresh")
    assert qb.load_run("fusion", workspace="fresh").manifest.identity == fused.manifest.identity


def test_wrapping_a_run_keeps_what_it_lacks_in_sight(workspace):
    answers("half.csv", 50)
    qb.import_run("half.csv", name="half")
    wrapped = qb.run_system("special-options", settings={"member": "half"})
    assert 'member "half" lacks 30 of the questions' in wrapped.manifest.caveats[-1]
    assert qb.evaluate(wrapped)["mrr"] is None


@pytest.mark.parametrize(
    ("members", "message"),
    [("first,lucene top=1,k1=1.2", "spaces between"), ("first,lngest", 'no run "lngest"')],
)
def test_a_mistyped_member_is_refused_before_any_runs(workspace, members, message):
    with pytest.raises(qb.QABenchError, match=message):
        qb.run_system("fusion", settings={"members": members})
    assert not list(Path("runs").glob("*"))


def test_weights_that_change_nothing_are_refused(cli, workspace):
    words = ("run", "--system", "fusion", "--set", "members=first,longest", "--set", "weights=1,9")
    assert "`weights` would change nothing" in cli(*words, status=2).stderr
    cli(*words, "--set", "method=rank")
