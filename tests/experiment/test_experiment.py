"""`qa-bench experiment` from end to end, with a system whose scores are known beforehand."""

import csv
import json
import shutil
from pathlib import Path

import pytest

import qa_bench as qb
from qa_bench.exams import datasets
from qa_bench.runs.store import find_runs
from tests.mock_server import says

DIAL = """
from qa_bench.settings import Settings
from qa_bench.parts.declaration import Needs
from qa_bench.parts.declaration import Provenance
from qa_bench.systems.runner import Runner

class DialSettings(Settings):
    right: str = "5"
    tag: str = ""

class Dial(Runner):
    '''Of ten questions it gets `right` right: one digit for each seed. An x fails.'''
    settings: DialSettings
    needs = classmethod(lambda cls, settings: Needs(train=True, seed=True))
    provenance = classmethod(lambda cls, settings: Provenance())

    def fit(self, train):
        with open("fits.txt", "a") as fits:
            fits.write("fit\\n")

    def score(self, questions):
        right = int(self.settings.right[self.context.seed])
        if questions[0].stem.startswith(("test", "other")):
            right = 10 - right
        return [[int(q.id) < right, 0.5] for q in questions]
"""


@pytest.fixture
def experiment(cli):
    Path("dial.py").write_text(DIAL)
    for exam, splits in {"quiz": ["train", "dev", "test"], "other": ["train", "dev"]}.items():
        Path(exam).mkdir()
        for split in splits:
            word = "other" if (exam, split) == ("other", "dev") else split
            rows = "".join(f"{n},{word} question {n}?,yes,nay,A\n" for n in range(10))
            Path(exam, f"{split}.csv").write_text("id,question,A,B,answer\n" + rows)

    def call(text, *flags, status=0):
        Path("study.toml").write_text(text)
        return cli("experiment", "study.toml", *flags, status=status)

    return call


def dial(*lines, head="[exams.quiz]"):
    return "\n".join([head, "[[systems]]", 'system = "dial.py:Dial"', 'label = "dial"', *lines, ""])


def stored(workspace):
    return sorted(
        (r.exam.title, r.manifest.settings["right"], r.manifest.settings["tag"], r.tuned)
        for r in find_runs(workspace)
    )


def output(name, config="study"):
    (file,) = Path("reports", config).glob(f"{name}.json")
    return json.loads(file.read_text())


def test_the_best_on_dev_alone_runs_on_test_and_the_first_wins_a_tie(experiment, workspace):
    result = experiment(dial('grid = {right = ["3", "7"], tag = ["z", "a"]}'))
    assert stored(workspace) == [
        ("quiz dev", "3", "a", False),
        ("quiz dev", "3", "z", False),
        ("quiz dev", "7", "a", False),
        ("quiz dev", "7", "z", True),
        ("quiz test", "7", "z", False),
    ]
    rows = [(r["split"], r["accuracy"], r["tuned"]) for r in output("leaderboard")]
    assert rows == [("dev", 0.7, True), ("test", 0.3, False)]
    grid = output("grid-1-dial-quiz")
    assert [(r["Accuracy (95% CI)"], r["Choice"]) for r in grid] == [
        (0.3, False),
        (0.3, False),
        (0.7, True),
        (0.7, False),
    ]
    assert grid[2]["p"] == pytest.approx(2 / 2**4)  # four wins to none
    assert result.stdout.endswith("Report: reports/study/report.html\n")
    assert "dial on quiz dev" in Path("reports/study/report.html").read_text()
    assert {file.suffix for file in Path("reports/study").glob("grid*")} == {
        *(".md", ".tex", ".csv", ".json")
    }


def test_seeds_choose_by_their_mean(experiment, workspace):
    experiment("seeds = [0, 1]\n" + dial('grid.right = ["91", "66", "19"]'))
    assert [row[1] for row in stored(workspace) if row[0] == "quiz test"] == ["66", "66"]
    assert [row["Accuracy (95% CI)"] for row in output("grid-*")] == [0.5, 0.6, 0.5]


@pytest.mark.parametrize(("tune_on", "on_other"), [("[]", ["2", "8"]), ('"quiz"', ["8"])])
def test_each_exam_chooses_for_itself_unless_told(experiment, workspace, tune_on, on_other):
    head = "[exams.quiz]\n[exams.other]"
    experiment(dial('grid.right = ["8", "2"]', f"tune_on = {tune_on}", head=head))
    rows = [row for row in stored(workspace) if row[0] == "other dev"]
    assert [row[1] for row in rows] == on_other
    assert [row[1] for row in rows if row[3]] == on_other[:-1]


def test_what_is_stored_is_reused_and_the_dry_run_says_so(experiment):
    def planned(text):
        lines = experiment(text, "--dry-run").stdout.splitlines()
        return [line.split()[-2:] for line in lines if line.startswith("dial")]

    small, large = dial('grid.right = ["3", "7"]'), dial('grid.right = ["3", "7", "4"]')
    before = sorted(Path().rglob("*"))
    assert planned(small) == [["2", "0"], ["1", "–"]]
    assert sorted(Path().rglob("*")) == sorted([*before, Path("study.toml")])
    assert "Runs scored: 3. Reused: 0." in experiment(small).stderr
    assert planned(large) == [["3", "2"], ["1", "–"]]
    assert "Runs scored: 1. Reused: 3." in experiment(large).stderr
    assert "Runs scored: 4. Reused: 0." in experiment(large, "--force").stderr


def test_dev_and_test_share_one_fit_and_one_reading_of_each_file(experiment, monkeypatch):
    read, original = [], datasets.read_exam
    monkeypatch.setattr(datasets, "read_exam", lambda p, o: read.append(p.name) or original(p, o))
    experiment("seeds = [0, 1]\n" + dial('settings.right = "12"'))
    assert Path("fits.txt").read_text().split() == ["fit"] * 2
    assert sorted(read) == ["dev.csv", "test.csv", "train.csv"]


def test_a_failed_run_stops_nothing_else(experiment, workspace, monkeypatch):
    monkeypatch.setenv("COLUMNS", "400")
    text = "seeds = [0, 1]\n" + dial('grid.right = ["9x", "22"]') + dial("", head="")
    result = experiment(text.replace('label = "dial"\n\n', 'settings.right = "xx"'), status=1)
    assert [row[1] for row in stored(workspace) if row[0] == "quiz test"] == ["22", "22"]
    assert [row["Accuracy (95% CI)"] for row in output("grid-*")] == [None, 0.2]
    assert "right=9x on quiz dev, seed 1" in result.stdout and "ValueError" in result.stdout
    assert "Traceback" not in result.output
    assert "Report:" not in experiment(dial('settings.right = "x"'), status=1).stdout


def test_a_baseline_goes_by_label_and_a_wrong_one_costs_no_table(experiment):
    text = dial() + '[[systems]]\nsystem = "first"\n'
    experiment('baseline = "dial"\n' + text)
    assert {row["delta"] for row in output("leaderboard")} == {None, 0.5}
    assert "nobody" in experiment('baseline = "nobody"\n' + text, status=1).stdout
    assert len(output("leaderboard")) == 4


def test_a_dev_split_without_a_key_chooses_nothing(experiment, workspace):
    Path("quiz/dev.csv").write_text("id,question,A,B\n1,dev question?,yes,no\n")
    assert "no key to choose by" in experiment(dial('grid.right = ["1", "2"]'), status=1).stdout
    assert {row[0] for row in stored(workspace)} == {"quiz dev"}


def test_an_exams_limit_training_and_reading_flags_reach_its_runs(experiment, workspace):
    rows = "".join(f"{n};Frage {n} für dich?;ja;nein;1\n" for n in range(10))
    Path("de.csv").write_text("Nr;Text;X;Y;Lsg\n" + rows, "cp1252")
    head = """[exams.de]
        dataset = "de.csv"
        train = ["quiz"]
        limit = 4
        columns = "id=Nr,stem=Text,options=X|Y,answer=Lsg"
        answer_base = 1
        encoding = "cp1252"
    """
    experiment(dial(head=head))
    (run,) = find_runs(workspace)
    assert (len(run.exam), run.manifest.train) == (4, "quiz train")
    assert set(run.exam.key.values()) == {frozenset(run.exam.questions[0].labels[0])}
    assert "--limit 4" in run.manifest.commands[-1]


def test_an_audit_is_written_as_a_row_for_each_split(experiment):
    rows = [f"{n},what is thing {n % 8} made of?,yes,nay,{'AB'[n == 0]}\n" for n in range(10)]
    Path("quiz/dev.csv").write_text("id,question,A,B,answer\n" + "".join(rows))
    text = '[exams.quiz]\n[[systems]]\nsystem = "first"\n'
    assert "What the audit finds" in experiment("audit = true\n" + text).stdout
    dev, test = output("audit")
    expected = {
        "Exam": "quiz dev",
        "Questions": 10,
        "Chance": 0.5,
        "Best position": 0.9,
        "Duplicates + near-duplicates": 2,
        "Repeated options": 0,
        "Word for word in the corpus": None,
        "Clean remainder": 8,
        "first: all → clean": 7 / 8,
    }
    assert {name: dev[name] for name in expected} == pytest.approx(expected)
    assert (test["Exam"], test["Best position"]) == ("quiz test", 1)
    markdown = Path("reports/study/audit.md").read_text()
    assert all(cell in markdown for cell in ("| 2 + 0 |", "90.0 → 87.5", "**100.0 (option 1)** !"))
    experiment(text)
    assert not list(Path("reports/study").glob("audit.*"))


def test_tables_of_an_earlier_config_go_and_the_users_files_stay(experiment):
    experiment(dial('grid.right = ["3", "7"]').replace('"dial"', '"../=1+1 [red]"'))
    assert len(list(Path("reports/study").glob("grid*"))) == 4
    Path("reports/study/notes.md").write_text("mine")
    experiment(dial())
    assert {file.stem for file in Path("reports/study").iterdir()} == {
        *("leaderboard", "report", "notes", ".written")
    }


def test_a_changed_corpus_gets_a_new_index_and_a_bad_one_fails_only_its_runs(experiment):
    text = '[corpora.notes]\npaths = "notes.jsonl"\n' + dial('[[systems]]\nsystem = "lucene"')
    for word, accuracy in [("yes", 1), ("nay", 0)]:
        Path("notes.jsonl").write_text(json.dumps({"id": "1", "contents": f"{word} {word}s"}))
        assert " build\n" in experiment(text, "--dry-run").stdout
        experiment(text)
        assert " reuse\n" in experiment(text, "--dry-run").stdout
        assert {r["accuracy"] for r in output("leaderboard") if r["system"] == "lucene"} == {
            accuracy
        }
    assert len(list(Path("indexes").iterdir())) == 2
    Path("notes.jsonl").write_text('{"id": "1", "contents": ')
    assert 'It needs the index "notes"' in experiment(text, status=1).stderr
    assert {row["system"] for row in output("leaderboard")} == {"Dial"}


@pytest.mark.parametrize(
    ("exam", "dev", "same"), [("quiz", 10, True), ("quiz", 669, False), ("other", 10, False)]
)
def test_published_figures_are_marked_unless_the_data_is_theirs(experiment, exam, dev, same):
    head = f'[published]\nsource = "X"\nexam = "{exam}"\nquestions.dev = {dev}\n'
    head += "[exams.quiz]\n[exams.other]"
    first = '[[systems]]\nsystem = "first"\nexams = "quiz"\npublished = {dev = 1, caveat = "Odd."}'
    experiment(dial('exams = "quiz"', "published.dev = 29.45", first, head=head))
    ours, odd = output("published")
    assert (ours["Dev (n=10)"], ours["Published dev"]) == (0.5, pytest.approx(0.2945))
    assert (ours["Same data"], odd["Same data"]) == (same, False)
    assert ("On other data" in Path("reports/study/published.md").read_text()) is not same


def test_paper_on_files_in_the_tasks_layout(cli):
    shutil.copytree(Path(datasets.__file__).parents[1] / "starter" / "exam", "data/ijcnlp")
    result = cli("experiment", "paper", "--data", "data")
    with Path("reports/paper/published.csv").open() as stream:
        rows = [(r["System"], r["Published dev"]) for r in csv.DictReader(stream)]
    assert rows == [
        ("Lucene", "0.2945"),
        ("QA, literal", "0.333"),
        ("QA, one-sided", ""),
        ("QQAA, literal", "0.341"),
        ("QQAA, one-sided", ""),
    ]
    text = " ".join(result.stdout.split())
    assert "the published dev has 669 questions, and this one 80" in text
    assert "names no corpus" in text and "gives 30.1 where its table gives 30.3" in text
    assert len(list(Path(".qa_bench_cache/lemmas").iterdir())) == 1
    assert len(list(Path(".qa_bench_cache/word-vectors").iterdir())) == 5  # one for each seed


def test_with_no_config_the_demo_gives_one_table_a_verdict_and_what_to_do_next(cli, monkeypatch):
    monkeypatch.setenv("QA_BENCH_DATA", "a folder that the demo has no use for")
    result = cli("experiment")
    assert len((result.stdout + result.stderr).splitlines()) <= 40
    assert result.stdout.count("Accuracy (95% CI)") == 1
    assert "Report: reports/demo/report.html\n" in result.stdout
    assert result.stdout.endswith("--dataset quiz.csv\n")
    again = cli("experiment")
    assert "Runs scored: 0." in again.stderr and "Reusing" not in again.stderr


def test_the_starter_config_runs_both_splits_with_an_audit(cli):
    assert cli("experiment", "starter").stdout.endswith("Report: reports/starter/report.html\n")
    rows = output("leaderboard", "starter")
    assert {row["split"] for row in rows} == {"dev", "test"}
    assert not any(row["at_chance"] for row in rows if row["system"] == "lucene")
    assert len(list(Path("audits").iterdir())) == 2
    assert "Runs scored: 0." in cli("experiment", "starter").stderr


POOL = 'pool = ["quiz", "other"]\nbaseline = "base"\n[exams.quiz]\n[exams.other]'
BASE = '[[systems]]\nsystem = "dial.py:Dial"\nlabel = "base"\nsettings.right = "9"\n'


def test_a_pool_tests_the_last_split_of_each_exam_as_one_exam(experiment):
    result = experiment(dial('settings.right = "4"', head=POOL) + BASE)
    assert "quiz test, other dev, pooled: 20 questions" in result.stdout
    best, base = output("pooled")
    assert (best["System"], base["System"], base["p"]) == ("dial", "base", None)
    assert (best["Accuracy (95% CI)"], base["Accuracy (95% CI)"]) == pytest.approx((0.6, 0.1))
    assert best["p"] == pytest.approx(2 / 2**10)  # ten wins to none; either exam alone gives 0.06


def test_a_pool_that_cannot_be_made_costs_no_other_table(experiment):
    result = experiment(dial('exams = "quiz"', head=POOL.replace('"base"', '"dial"')), status=1)
    assert "No system has a run on every pooled exam" in result.stdout
    assert output("leaderboard")
    assert (
        "study.toml, line 1"
        in experiment(dial(head='pool = "qiuz"\n[exams.quiz]'), status=2).stderr
    )


def test_the_audit_searches_the_configs_corpus_whatever_else_the_workspace_holds(cli, experiment):
    Path("notes.txt").write_text("Ice floats.\n")
    cli("index", "notes.txt", "--name", "other")
    corpus = '[corpora.notes]\npaths = "notes.txt"\nsettings.words = 50\n'
    Path("more.txt").write_text("Steam rises.\n")
    cli("index", "more.txt")
    experiment(f'audit = true\n{corpus}[exams.quiz]\n[[systems]]\nsystem = "lucene"\n')
    assert [row["Word for word in the corpus"] for row in output("audit")] == [0, 0]


def test_each_system_has_its_own_published_figures_though_labels_repeat(experiment):
    head = '[published]\nsource = "X"\nexam = "quiz"\n[exams.quiz]\nlimit = 5\n[exams.other]'
    systems = [("quiz", 0, 11), ("quiz", 9, 22), ("other", 9, 33)]
    text = "".join(
        dial(f'exams = "{exam}"', f'settings.right = "{right}"', f"published.dev = {n}", head="")
        for exam, right, n in systems
    )
    experiment(head + text)
    rows = output("published")
    assert [(row["System"], row["Published dev"]) for row in rows] == [
        *(("dial", 0.11), ("dial #2", 0.22), ("dial", 0.33))
    ]
    assert rows[0]["Dev (n=5)"] == 0
    assert not rows[0]["Same data"]  # a sample


def test_retrievals_and_answers_have_a_published_table_each(experiment):
    systems = '[[systems]]\nsystem = "lucene"\n[[systems]]\nsystem = "retrieve"\n'
    experiment('[published]\nsource = "X"\n[exams.starter]\nsplits = "dev"\n' + systems)
    answers, passages = output("published")
    assert (answers["Dev (n=80)"], passages["Dev (n=77)"]) == pytest.approx((0.58, 0.93), abs=0.01)
    assert "no key" not in Path("reports/study/published.md").read_text()


def test_a_corpus_is_cut_by_its_grid_wherever_it_is_really_searched(experiment):
    def planned(corpus, system):
        Path("study.toml").write_text(f"{corpus}\n[exams.quiz]\n[[systems]]\n{system}")
        indexes, runs = qb.experiment("study.toml", dry_run=True).tables[:2]
        return [row["Index"] for row in indexes.records()], {r["System"] for r in runs.records()}

    Path("notes.txt").write_text("Ice floats.\n")
    lucene, cut = 'system = "lucene"', "grid.words = [50, 80]"
    gone = '[corpora.gone]\npaths = "gone"\notherwise = '
    notes = f'[corpora.notes]\npaths = "notes.txt"\n{cut}'
    both = ["notes-words-50", "notes-words-80"], {"lucene words=50", "lucene words=80"}
    assert planned(notes, lucene) == both
    assert planned(f'{gone}"notes"\n{notes}', lucene) == both
    assert planned(f'{gone}"starter"\n{cut}', lucene) == (["starter"], {"lucene"})
    fusion = 'system = "fusion"\ngrid.members = [["first", "longest"], ["first", "lucene"]]'
    assert planned(notes, fusion)[0] == both[0]


def test_outputs_are_drawn_again_only_if_they_could_differ(cli, experiment):
    def report():
        cli("experiment", "sub/study.toml")
        return Path("reports/study/report.html").stat().st_ino

    Path("sub").mkdir()
    text = 'by = "tags.csv"\n[exams.quiz]\n[[systems]]\nsystem = "first"'
    Path("sub/study.toml").write_text(text)
    Path("sub/tags.csv").write_text("id,kind\n1,odd\n")
    first = report()
    assert report() == first
    Path("sub/tags.csv").write_text("id,kind\n3,odd\n")  # the same figures, of another question
    assert report() != first
    Path("reports/study/leaderboard.csv").unlink()
    report()
    assert Path("reports/study/leaderboard.csv").exists()


def test_a_secret_in_a_config_reaches_no_table(cli, faulty):
    faulty.script = [says("A")]
    Path("c.toml").write_text(
        '[exams.starter]\nsplits = "dev"\nlimit = 4\n[[systems]]\nsystem = "reader"\n'
        f'settings = {{ model = "m", endpoint = "{faulty.address}?key=hush-0123456789" }}\n'
        'grid.request = [{ api_key = "hush-one-12345" }, { api_key = "hush-two-12345" }]\n'
    )
    shown = cli("experiment", "c.toml", "--dry-run").output + cli("experiment", "c.toml").output
    written = [file for file in Path().rglob("*") if file.is_file() and file.name != "c.toml"]
    assert "chosen" in shown and "hush" not in shown
    assert not [file for file in written if b"hush" in file.read_bytes() + bytes(file)]
