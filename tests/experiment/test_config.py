"""Reading a config, and what is refused before any work."""

import re
import subprocess
import sys
from pathlib import Path
from typing import get_type_hints

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa_bench.errors import QABenchError
from qa_bench.experiment import config as schema
from qa_bench.experiment.config import read_config, shipped_configs
from qa_bench.experiment.plan import Plan
from qa_bench.systems.registry import BUILT_IN

FIRST = '[[systems]]\nsystem = "first"\n'
LUCENE = '[[systems]]\nsystem = "lucene"\n'
MANUAL = Path(__file__).parents[2] / "docs" / "experiments.md"
ROW = "id,question,answerA,answerB,correctAnswer\n1,Why?,yes,no,A\n"


def plan_of(text, data=None):
    Path("c.toml").write_text(text)
    return Plan(read_config("c.toml"), data)


def titles(plan):
    return [exam_split.title for exam_split in plan.exam_splits]


def lay_out(folder, *names):
    folder.mkdir(parents=True)
    for name in names:
        (folder / name).write_text(ROW)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "c.toml: Give each system a [[systems]] table"),
        ("title = \n", "not valid TOML: Invalid value (at line 1"),
        ("sedes = [1]\n" + FIRST, 'line 1: There is no key "sedes". Did you mean "seeds"?'),
        ('\nseeds = [\n1,\n"two",\n]\n' + FIRST, "line 5: `seeds`: input should be a valid int"),
        ("seeds = []\n" + FIRST, "line 1: `seeds`"),
        ('exams = ["starter"]\n' + FIRST, "line 1: Write it as a table, such as [exams.NAME]"),
        ('[[exams]]\ndataset = "starter"\n' + FIRST, "such as [exams.NAME]"),
        ('systems = ["first"]\n', "line 1: Give each system a [[systems]] table"),
        ('[systems]\nsystem = "first"\n', "line 1: Give each system a [[systems]] table"),
        (FIRST + '[[systems]]\nlabel = "x"\n', "line 3: `system` is missing here"),
        (FIRST + '[[systems]]\nname = "first"\n', 'line 4: There is no key "name"'),
        (LUCENE + "top = 1\n", "go in `settings = { top = … }`"),
        (FIRST + '\n[[systems]]\nsystem = "lucine"\n', 'line 5: There is no system "lucine"'),
        (LUCENE + "settings = {tpo = 1}\ngrid = {b = [0, 1]}\n", "line 3: There is no lucene sett"),
        (LUCENE + "settings = {top = 0}\ngrid = {b = [0, 1]}\n", "line 3: lucene top=0"),
        (LUCENE + "settings = {top = 1}\ngrid = {b = [0, 2]}\n", "line 4: lucene b=2"),
        (LUCENE + "grid = {top = 3}\n", "line 3: `top`: input should be a valid list"),
        (LUCENE + "grid = {top = []}\n", "line 3: `top`: list should have at least 1"),
        (LUCENE + "settings = {top = 1}\ngrid = {top = [1, 2]}\n", '"top" is in both'),
        (LUCENE + f"grid = {{top = {[1] * 101}, b = {[1] * 100}}}\n", "10,100 points"),
        (LUCENE + 'exams = "arc"\n', 'line 3: There is no entry in [exams] "arc"'),
        (LUCENE + 'tune_on = "starter"\n', "line 3: `tune_on` needs a grid"),
        (LUCENE + "published = {dev = 1}\n", "line 3: Say where these figures are from"),
        (LUCENE + "published = {deb = 1}\n", 'line 3: There is no key "deb"'),
        ('[exams.starter]\nsplits = "test"\n' + LUCENE + "grid = {b = [0, 1]}\n", "line 5: A grid"),
        ('[exams.starter]\nsplits = "final"\n' + FIRST, 'line 2: There is no split "final"'),
        ("[exams.starter]\nlimit = 0\n" + FIRST, "line 2: `limit`"),
        ('[exams.starter]\nlanguage = "klingon"\n' + FIRST, "line 1: There is no --language"),
        ('[exams.x]\ndataset = "gone.csv"\n' + FIRST, "line 1: There is no file or folder gone"),
        ('[exams.x]\ndataset = "{data}/x"\n' + FIRST, "Give --data FOLDER to use FOLDER/x"),
        ("[exams.x]\noptional = true\n" + FIRST, "None of the exams"),
        ('[exams.x]\notherwise = "y"\n' + FIRST, 'line 2: There is no entry in [exams] "y"'),
        ('[exams.x]\notherwise = "y"\n[exams.y]\notherwise = "x"\n' + FIRST, "in a circle"),
        ('[corpora."../x"]\npaths = "c.toml"\n' + LUCENE + 'index = "../x"\n', "is a path, not a"),
        ('[corpora.x]\npaths = "gone"\n' + LUCENE + 'index = "x"\n', "line 1: There is no file"),
        ('[corpora.x]\npath = "x"\n' + LUCENE, 'Did you mean "paths"?'),
        ('[corpora.x]\npaths = "x"\nsettings.words = 1\ngrid.words = [2]\n' + FIRST, "is in both"),
        (
            "[exams.starter]\nanswer_base = true\n" + FIRST,
            "line 2: `answer_base`: input should",
        ),
        ("table = 1\n" + FIRST, "line 1: `table`: input should be a table"),
        ('[published]\nsource = "X"\nquestions.train = 1\n' + FIRST, "line 3: `train`: input"),
        pytest.param("x = " + "[" * 5000, "nested too deeply", id="deep"),
        pytest.param("# padding\n" * 20_000, "over the limit", id="long"),
    ],
)
def test_a_mistake_is_refused_with_its_line_and_nothing_is_written(cli, monkeypatch, text, message):
    monkeypatch.delenv("QA_BENCH_DATA", raising=False)
    Path("c.toml").write_text(text)
    assert message in cli("experiment", "c.toml", status=2).stderr
    assert [path.name for path in Path().iterdir()] == ["c.toml"]


def test_a_mistake_waits_for_no_large_library(workspace):
    Path("c.toml").write_text('[[systems]]\nsytem = "lucene"')
    command = [sys.executable, "-X", "importtime", "-m", "qa_bench", "experiment", "c.toml"]
    errors = subprocess.run(command, capture_output=True, text=True).stderr
    assert 'Did you mean "system"?' in errors
    assert "numpy" not in errors


SECTIONS = [*schema.Section.__subclasses__(), *schema.Files.__subclasses__()]
KEYS = {name for section in SECTIONS for name in get_type_hints(section)}
WORDS = st.sampled_from([*sorted(KEYS), "x"])
VALUES = st.sampled_from(
    ["1", "true", '"first"', '""', "[]", "[1]", "[[1]]", "{}", "{x = 1}", "nan"]
)
LINES = st.one_of(
    st.builds("{} = {}".format, WORDS, VALUES),
    st.sampled_from(["[exams.starter]", "[corpora.x]", "[published]", "[systems.grid]", FIRST]),
)


@given(st.lists(LINES, max_size=4), st.lists(LINES, max_size=3))
def test_any_config_gives_a_plan_or_a_message(tmp_path_factory, before, after):
    file = tmp_path_factory.mktemp("config") / "c.toml"
    file.write_text("\n".join([*before, FIRST, *after]))
    try:
        assert Plan(read_config(file)).sweeps
    except QABenchError as error:
        assert "c.toml" in str(error)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_as_windows_saves_it(workspace, encoding):
    Path("c.toml").write_text('title = "Prüfung für Schüler"\n' + FIRST, encoding, newline="\r\n")
    assert read_config("c.toml").values.title == "Prüfung für Schüler"


@pytest.mark.parametrize("name", ["paper", "Paper", "paper.toml", "configs/paper.toml"])
def test_a_shipped_config_is_found_by_name_from_any_folder(workspace, name):
    Path("paper").mkdir()
    assert read_config(name).path == shipped_configs()["paper"]


def test_paths_are_beside_the_config_but_a_bare_setting_is_no_path(workspace):
    lay_out(Path("study/quiz"), "train.csv", "dev.csv")
    Path("study/train").mkdir()
    Path("study/words.vec").touch()
    Path("study/c.toml").write_text(
        '[exams.quiz]\n[[systems]]\nsystem = "mappsent-qa"\ngrid.vectors = ["train", "words.vec"]'
    )
    (sweep,) = Plan(read_config("study/c.toml")).sweeps
    requests = [sweep.requests(point, sweep.tuning)[0][1] for point in sweep.points]
    assert [r.part.settings.vectors for r in requests] == ["train", "study/words.vec"]
    assert requests[0].dataset == "study/quiz"


def test_each_exam_has_its_own_splits(workspace):
    lay_out(Path("both"), "train.csv", "dev.csv", "test.csv")
    lay_out(Path("open"), "train.csv", "valid.csv")
    lay_out(Path("mmlu"), "anatomy_dev.csv", "anatomy_test.csv")
    Path("quiz.csv").write_text(ROW)
    exams = ["both", "open", "mmlu", '"quiz.csv"', '"mmlu/anatomy"']
    plan = plan_of("".join(f"[exams.{name}]\n" for name in exams) + FIRST)
    expected = ["both dev", "both test", "open dev", "mmlu test", "quiz.csv", "mmlu/anatomy test"]
    assert titles(plan) == expected


def test_only_systems_that_use_a_seed_or_an_index_get_them(workspace):
    fusion = '[[systems]]\nsystem = "fusion"\nsettings.members = ["first", "{}"]\n'
    plan = plan_of("seeds = [4, 5]\n" + FIRST + fusion.format("random") + fusion.format("lucene"))
    asked = [c.requests(c.points[0], c.rest[:1]) for c in plan.sweeps]
    assert [[(r.seed, r.index) for _, r in requests] for requests in asked] == [
        [(4, None)],
        [(4, None), (5, None)],
        [(4, "starter")],
    ]
    assert not plan_of(FIRST).indexes


def test_paper_takes_the_best_data_that_is_there(workspace):
    def chosen(data):
        plan = Plan(read_config("paper"), data)
        return plan.exam_splits[0].exam, list(plan.indexes)

    data = Path("data")
    assert chosen(None) == ("starter", ["starter"])
    with pytest.raises(QABenchError, match="does not exist"):
        chosen(data)
    lay_out(data, "train.csv", "dev.csv")
    with pytest.raises(QABenchError, match="named ijcnlp or arc-easy"):
        chosen(data)
    lay_out(data / "arc-easy", "train.csv", "dev.csv", "test.csv")
    assert chosen(data) == ("arc-easy", ["starter"])
    lay_out(data / "ijcnlp", "train.csv", "dev.csv", "test.csv")
    assert chosen(data) == ("ijcnlp", ["ijcnlp-train"])
    (data / "textbooks").mkdir()
    assert chosen(data) == ("ijcnlp", ["textbooks"])


def test_starter_has_every_system_that_needs_no_extra():
    systems = {section.system for section in read_config("starter").values.systems}
    assert systems == BUILT_IN.keys() - {"dense", "hybrid", "reader", "extractive", "service"}


@pytest.mark.parametrize(
    "name", sorted(shipped_configs().keys() - {"demo", "starter", "documents"})
)
def test_shipped_configs_fit_the_real_data(workspace, real_data, name):
    plan = Plan(read_config(name), real_data)
    assert all(str(s.request.dataset).startswith(str(real_data)) for s in plan.exam_splits)


def test_the_manual_names_every_key_and_its_examples_are_valid(workspace):
    manual, reference = MANUAL.read_text(), (MANUAL.parent / "reference/config.md").read_text()
    assert {
        key for key in KEYS if not re.search(rf"`{key}` \|[^|]*\| (?!None)\S", reference)
    } == set()
    examples = re.findall(r"```toml.*?\n(.*?)```", manual, re.DOTALL)
    assert examples
    for example in examples:
        Path("c.toml").write_text(example)
        assert read_config("c.toml").values.systems
