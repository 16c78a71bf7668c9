"""A row joins runs only if all that they were made from is known to be equal, but for the seed
and the split."""

import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qa_bench as qb
from qa_bench.evaluation.grouping import judge
from qa_bench.experiment.plan import Plan
from qa_bench.runs.store import find_runs
from qa_bench.runs.workspace import Workspace

PLUG_IN = """
import random
from pathlib import Path

import qa_bench as qb
from qa_bench.parts.declaration import Provenance

class Dial(qb.Settings):
    dial: int = 0

class Seen(qb.Runner):
    settings: Dial
    provenance = classmethod(lambda cls, settings: Provenance())

    def fit(self, train):
        self.learnt = train.questions[0].stem

    def facts(self):
        return [type(self).__name__, CODE, self.settings.dial, self.learnt]

    def score(self, questions):
        draws = [random.Random(f"{self.facts()} {self.context.seed} {q.id}") for q in questions]
        return [qb.Scored([d.random(), d.random()], {"facts": self.facts()}) for d in draws]

class Unseen(Seen):
    provenance = qb.Runner.provenance

    def facts(self):
        return [*super().facts(), Path(__file__).with_name("unseen.txt").read_text()]
"""
EDITS = ("code", "train", "unseen", "subject")
RUNS = st.tuples(
    st.sampled_from(["Seen", "Unseen"]), st.sampled_from(["dev", "test"]), *[st.integers(0, 1)] * 2
)
STEPS = st.sampled_from([*EDITS, "experiment"]) | RUNS


def write_files(folder, state):
    """Each edit flips one input between two versions, so edits are also reverted."""
    (folder / "exam").mkdir(exist_ok=True)
    for split in ("train", "dev", "test"):
        # A Runner's `fit` sees the training exam's metadata, so there it is an input.
        version, subject = (
            (state["train"], "") if split == "train" else ("", f"s{state['subject']}")
        )
        rows = (f"{n},{split} {n} {version},x,y,A,{subject}\n" for n in range(4))
        (folder / f"exam/{split}.csv").write_text(
            "id,question,A,B,answer,subject\n" + "".join(rows)
        )
    (folder / "mine.py").write_text(f"{PLUG_IN}\nCODE = {state['code']}\n")
    (folder / "unseen.txt").write_text(str(state["unseen"]))


def experiment(folder, system, seeds):
    from qa_bench.experiment.config import read_config
    from qa_bench.experiment.running import Experiment, open_executor

    text = f'seeds = {seeds}\n[exams.exam]\n[[systems]]\nsystem = "mine.py:{system}"'
    (folder / "c.toml").write_text(text)
    with open_executor(Workspace(folder)) as execute:
        Experiment(Workspace(folder), Plan(read_config(folder / "c.toml"))).run(execute)


def rows(folder):
    """The runs of each row of the table that has dev and test side by side."""
    joined = {}
    for board in judge(find_runs(Workspace(folder))).boards:
        for row in board.rows:
            joined.setdefault(row.setup, (row.label, []))[1].extend(row.runs)
    assert len({label for label, _ in joined.values()}) == len(joined)
    return [runs for _, runs in joined.values()]


def facts(run):
    return json.dumps(next(iter(run.evidence.values()))["facts"])


@settings(max_examples=25)
@given(st.lists(STEPS, min_size=3, max_size=9))
def test_the_rule_holds_over_any_sequence_of_edits_and_runs(tmp_path_factory, steps):
    folder, state = tmp_path_factory.mktemp("rows"), dict.fromkeys(EDITS, 0)
    for step in [("Seen", "dev", 0, 0), *steps]:
        if step in EDITS:
            state[step] ^= 1
            continue
        write_files(folder, state)
        if step == "experiment":
            experiment(folder, "Unseen", [0, 1])
        else:
            system, split, seed, dial = step
            given = {"settings": {"dial": dial}, "seed": seed, "workspace": folder}
            qb.run_system(f"{folder}/mine.py:{system}", folder / "exam", split, **given)
    found = rows(folder)
    for runs in found:
        assert len(set(map(facts, runs))) == 1
        assert len({(run.exam.split, run.manifest.inputs.seed) for run in runs}) == len(runs)
    # And where everything is seen, what is equal is joined.
    seen = [facts(runs[0]) for runs in found if runs[0].manifest.system == "Seen"]
    assert len(seen) == len(set(seen))


@pytest.fixture
def files(workspace):
    def edit(**changes):
        write_files(workspace.root, dict.fromkeys(EDITS, 0) | changes)

    edit()
    return edit


def labels():
    return sorted(qb.leaderboard().label)


def test_dev_and_test_from_different_training_files_are_two_rows(workspace, files):
    qb.run_system("mine.py:Seen", "exam", "test")
    files(train=1)
    qb.run_system("mine.py:Seen", "exam", "dev")
    assert len(rows(workspace.root)) == 2
    assert all(label.startswith("Seen train=exam train#") for label in labels())


def test_a_training_exam_that_the_user_chose_sets_a_row_apart_on_every_dataset(files):
    qb.run_system("options-only", "exam", train="starter")
    qb.run_system("options-only", "starter", train="exam")
    assert len(set(labels())) == 2


def test_unseen_runs_are_seeds_only_by_one_config_or_one_label(workspace, files):
    for seed in (0, 1):
        qb.run_system("mine.py:Unseen", "exam", seed=seed)
    assert len(rows(workspace.root)) == 2
    for seed in (0, 1):
        qb.run_system("mine.py:Unseen", "exam", seed=seed, reuse=True, label="Mine")
    assert labels() == ["Mine"]
    files(unseen=1)
    experiment(workspace.root, "Unseen", [2, 3])
    assert sorted(map(len, rows(workspace.root))) == [2, 4]


def test_one_label_does_not_join_what_is_seen_to_differ(files):
    for seed in (0, 1):
        qb.run_system("mine.py:Unseen", "exam", seed=seed, settings={"dial": seed}, label="Mine")
    assert labels() == ["Mine", "Mine (dial=1)"]


def test_objects_of_one_class_are_not_seeds_of_one_system(workspace):
    class M(qb.Runner):
        def __init__(self, sign):
            self.sign = sign

        def score(self, questions):
            return [[self.sign * n for n in range(len(q.options))] for q in questions]

    for seed, sign in enumerate((1, -1)):
        qb.run_system(M(sign), seed=seed, name=f"sign{sign}")
    assert labels() == ["M (sign-1)", "M (sign1)"]


def test_repeating_runs_after_metadata_was_corrected_changes_no_figure(files):
    def run_all():
        for system, seed in [("random", 0), ("random", 1), ("first", 0), ("longest", 0)]:
            qb.run_system(system, "exam", seed=seed)
        return qb.leaderboard(by="subject")

    before = run_all()
    files(subject=1)
    after = run_all()
    columns = ["label", "accuracy", "p_holm"]
    assert after[columns].equals(before[columns])
    assert "s1" in qb.leaderboard_text(by="subject")


def test_a_full_run_and_its_sample_are_one_row_in_common(workspace):
    for system, limit in [("first", None), ("first", 20), ("longest", 20)]:
        qb.run_system(system, limit=limit)
    assert sorted(qb.leaderboard(common=True).label) == ["first", "longest"]


def test_a_reverted_plug_in_is_not_the_older_code(files):
    runs = []
    for code in (0, 1, 0):
        files(code=code)
        runs.append(qb.run_system("mine.py:Unseen", "exam", reuse=True))
    assert runs[2].cached
    board = judge(find_runs(Workspace())).boards[0]
    by_run = {row.runs[0].name: row.label for row in board.rows}
    assert by_run == {runs[0].name: "Unseen", runs[1].name: "Unseen older code"}


def test_the_mark_of_a_tuned_run_survives_force_and_copies(cli, files):
    earlier = qb.run_system("lucene", settings={"top": 1}, name="earlier")
    Path("c.toml").write_text(
        '[exams.starter]\nsplits = "dev"\n[[systems]]\nsystem = "lucene"\ngrid.top = [1, 1]'
    )
    cli("experiment", "c.toml")
    for options in ({"force": True}, {"name": "copy"}, {"name": "again", "force": True}):
        run = qb.run_system("lucene", settings={"top": 1}, **options)
        assert run.tuned
        assert qb.load_run(run.name).tuned
    assert qb.load_run(earlier.name).tuned
    assert not qb.run_system("lucene", settings={"top": 2}).tuned


@pytest.mark.parametrize(("label", "fixed"), [('label = "Fixed"\n', "Fixed"), ("", "pick.py:Pick")])
def test_a_grid_is_one_row_though_each_exam_chooses_another_point(cli, label, fixed):
    Path("pick.py").write_text(
        "import qa_bench as qb\n"
        "class At(qb.Settings):\n    at: int = 0\n"
        "class Pick(qb.Runner):\n    settings: At\n"
        "    def score(self, questions):\n"
        "        return [[n == self.settings.at for n in (0, 1)] for _ in questions]\n"
    )
    config = f'baseline = "{fixed}"\nmean = true\n'
    for key in "AB":
        Path(f"{key}-dev.csv").write_text(f"question,A,B,answer\nWhich is {key}?,x,y,{key}\n")
        config += f'[exams.{key}]\ndataset = "{key}-dev.csv"\n'
    system = '[[systems]]\nsystem = "pick.py:Pick"\n'
    config += f'{system}{label}{system}label = "Tuned"\ngrid = {{ at = [0, 1] }}\n'
    Path("both.toml").write_text(config)
    cli("experiment", "both.toml")
    table = Path("reports/both/leaderboard.md").read_text()
    means = {
        cells[1].strip("* "): cells[-2]
        for line in table.splitlines()[::-1]
        if len(cells := line.split("|")) == 6 and "(" in cells[-2]
    }
    assert "100.0" in means["Tuned"] and "50.0" in means[fixed]
    # On A they share one run, which only the grid chose by its score.
    rows = json.loads(cli("leaderboard", "--mean", "--format", "json").stdout)
    assert {row["label"] for row in rows if row["tuned"]} == {"Tuned"}
    assert not any(fixed in line and "†" in line for line in table.splitlines())


def test_one_label_joins_imports_and_a_row_names_the_indexes_that_differ(cli):
    for name in ("easy", "hard"):
        Path(f"{name}.csv").write_text(f"id,question,A,B,answer\n1,Is it {name}?,iron,tin,A\n")
        Path(f"bert-{name}.csv").write_text("id,answer\n1,A\n")
        qb.import_run(f"bert-{name}.csv", f"{name}.csv", label="BERT")
        index = qb.index([{"id": "1", "text": f"Iron is {name}."}], name=f"for-{name}")
        qb.run("lucene", f"{name}.csv", index=index)
    table = cli("leaderboard", "--mean").stdout
    assert "BERT" in table.rpartition("Mean of")[2]
    assert "for-easy for easy, for-hard for hard" in table


def test_a_loaded_exam_refuses_another_split(workspace):
    dev = qb.load_exam("starter", "dev")
    assert qb.run("longest", dev, "dev").exam.split == "dev"
    with pytest.raises(qb.QABenchError, match="test split"):
        qb.run("longest", dev, "test")


def test_signs_stand_only_in_the_columns_that_have_the_baseline(cli):
    for name, more in {"easy": [], "hard": ["random"]}.items():
        rows = "".join(f"Is {n} {name}?,tin,copper,A\n" for n in range(40))
        Path(f"{name}.csv").write_text(f"question,A,B,answer\n{rows}")
        for system in ("first", "longest", *more):
            qb.run(system, f"{name}.csv")
    table = cli("leaderboard", "--baseline", "random", "--format", "markdown").stdout
    easy, hard = next(line for line in table.splitlines() if "| longest" in line).split("|")[2:4]
    assert "▼" not in easy and "▼" in hard
    assert table.partition("above or below ")[2].startswith("random")


def test_tags_are_read_from_every_sheet_that_has_their_header(cli):
    Path("quiz.csv").write_text("id,question,A,B,answer\n1,One?,x,y,A\n2,Two?,x,y,B\n")
    qb.run("first", "quiz.csv")
    with pd.ExcelWriter("tags.xlsx") as book:
        pd.DataFrame({"About": ["Our tags"]}).to_excel(book, sheet_name="Notes", index=False)
        for id_, topic in ((1, "metals"), (2, "gases")):
            pd.DataFrame({"id": [id_], "topic": [topic]}).to_excel(
                book, sheet_name=topic, index=False
            )
        pd.DataFrame({"ID": [1], "Topic": ["old"]}).to_excel(book, sheet_name="Copy", index=False)
    shown = cli("leaderboard", "--by", "tags.xlsx")
    assert " old" not in shown.stdout and "Copy" in shown.stderr
    assert "metals" in shown.stdout and "gases" in shown.stdout and "Notes" in shown.stderr


def test_a_label_that_a_config_has_lost_leaves_its_tables(cli):
    config = '[exams.starter]\nsplits = "dev"\n[[systems]]\nsystem = "first"\n'
    for text, shown in ((f'{config}label = "Best"', True), (config, False)):
        Path("c.toml").write_text(text)
        assert ("Best" in cli("experiment", "c.toml").stdout) == shown
