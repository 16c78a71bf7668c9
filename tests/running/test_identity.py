"""An identity changes with all that can change a run, and with nothing else."""

import json
import multiprocessing
import shlex
import shutil
from hashlib import sha256
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import qa_bench as qb
from qa_bench.files.hashing import digest, digest_all, digest_path, exam_contents, exam_hash
from qa_bench.runs import identity as code_hash
from qa_bench.runs.identity import part_code, settings_by_content
from qa_bench.systems.registry import SYSTEMS

PARTS = ("first", "lucene", "reader", "reader retriever=dense", "hybrid", "lucene reranker=a/b")
MINE = """
import qa_bench as qb
from util import (
    SIGN,
)

class Counted(qb.Settings):
    members: int = 1

class Mine(qb.Runner):
    settings: Counted

    def score(self, questions):
        import util
        sign = self.settings.members * (SIGN + util.SIGN) / 2
        return [[sign * n for n in range(len(q.options))] for q in questions]
"""


def plug_in(folder, sign):
    Path(folder).mkdir()
    Path(folder, "mine.py").write_text(MINE)
    Path(folder, "util.py").write_text(f"SIGN = {sign}\n")
    return f"{folder}/mine.py:Mine"


def second_score(run):
    return next(iter(run.scores.values()))[1]


@pytest.mark.parametrize(
    ("file", "addition", "changed"),
    [
        ("retrieval/dense.py", "SHARD = 2", {"reader retriever=dense", "hybrid"}),
        ("retrieval/hybrid.py", "X = 1", {"hybrid"}),
        ("retrieval/rerank.py", "X = 1", {"lucene reranker=a/b"}),
        ("models/local.py", "X = 1", {"reader", "reader retriever=dense"}),
        ("retrieval/lucene/jvm.py", "X = 1", set(PARTS) - {"first", "reader"}),
        ("retrieval/lucene/jvm.py", '# A comment.\n"""A docstring."""', set()),
        ("systems/runner.py", "X = 1", set(PARTS)),
    ],
)
def test_code_changes_the_runs_that_use_it_and_no_other(
    tmp_path, monkeypatch, file, addition, changed
):
    before = {text: part_code(SYSTEMS.part(text)) for text in PARTS}
    skipped = shutil.ignore_patterns("__pycache__", "starter", "report")
    shutil.copytree(Path(qb.__file__).parent, tmp_path / "qa_bench", ignore=skipped)
    with (tmp_path / "qa_bench" / file).open("a") as stream:
        stream.write(f"{addition}\n")
    monkeypatch.setattr(code_hash, "_ROOT", tmp_path)
    assert {text for text in PARTS if part_code(SYSTEMS.part(text)) != before[text]} == changed


def test_a_users_code_counts_with_the_modules_beside_it_less_comments(workspace):
    spec = plug_in("a", 1)
    before = part_code(SYSTEMS.part(spec))
    Path("a/mine.py").write_text(f"# Mine.\n{MINE}")
    assert part_code(SYSTEMS.part(spec)) == before
    Path("a/util.py").write_text("SIGN = 2\n")
    assert part_code(SYSTEMS.part(spec)) != before


def test_a_users_own_setting_named_members_counts(workspace):
    spec = plug_in("a", 1)
    runs = [qb.run_system(spec, settings={"members": n}, reuse=True, limit=1) for n in (1, -1)]
    assert list(map(second_score, runs)) == [1, -1]


def test_settings_that_change_no_score_are_no_part_of_identity_or_label():
    plain = "reader model=m endpoint=http://127.0.0.1:1/v1"
    patient = SYSTEMS.part(f"{plain} concurrency=1 retries=50 timeout=900")
    assert settings_by_content(patient) == settings_by_content(SYSTEMS.part(plain))
    assert patient.changed() == SYSTEMS.part(plain).changed()
    assert patient.values()["retries"] == 50


def test_a_folders_hash_takes_in_linked_folders(tmp_path):
    for name in ("model", "weights"):
        (tmp_path / name).mkdir()
    (tmp_path / "model/linked").symlink_to(tmp_path / "weights")
    (tmp_path / "weights/back").symlink_to(tmp_path / "model")
    (tmp_path / "weights/w").write_text("1")
    before = digest_path(tmp_path / "model")
    (tmp_path / "weights/w").write_text("2")
    assert digest_path(tmp_path / "model") != before


@pytest.mark.parametrize(("engine", "force"), [("pyserini", True), ("shared", False)])
def test_corrected_titles_are_cited(workspace, make_exam, engine, force):
    exam = make_exam([("Magnets attract", ["iron", "wood"], "A")])
    for title in ("Mangets", "Magnets"):
        record = {"id": "1", "title": title, "contents": "Magnets attract iron."}
        Path("c.jsonl").write_text(json.dumps(record))
        qb.build_index("c.jsonl", force=force)
        run = qb.run_system("lucene", exam, settings={"engine": engine})
        for each in (run, qb.load_run(run.name)):
            assert each.evidence["q1"]["passages"][0]["source"] == title


def test_each_plug_in_imports_the_modules_beside_it(cli):
    specs = [plug_in("a", 1), plug_in("b", -1)]
    Path("c.toml").write_text(
        '[exams.starter]\nsplits = "dev"\nlimit = 1\n'
        + "".join(f'[[systems]]\nsystem = "{spec}"\n' for spec in specs)
    )
    cli("experiment", "c.toml")
    assert sorted(second_score(qb.load_run(folder)) for folder in Path("runs").iterdir()) == [-1, 1]
    assert [second_score(qb.run_system(spec, limit=1)) for spec in specs * 2] == [1, -1, 1, -1]


class Sign(qb.Runner):
    def __init__(self, sign):
        self.sign = sign

    def score(self, questions):
        return [[self.sign * n for n in range(len(q.options))] for q in questions]


def test_reuse_never_gives_one_objects_run_for_another(workspace):
    def run(system):
        return qb.run_system(system, reuse=True, limit=1)

    one = Sign(1)
    assert [second_score(run(each)) for each in (one, Sign(-1))] == [1, -1]
    assert run(Sign(1)).cached
    one.sign = 5
    assert second_score(run(one)) == 5
    unpicklable = Sign(2), Sign(3)
    for each in unpicklable:
        each.function = lambda: 0
    assert [second_score(run(each)) for each in unpicklable] == [2, 3]


@pytest.mark.parametrize(
    "words",
    [
        "--system first --dataset mmlu --split validation",
        "--system first --dataset mmlu --split dev",
        "--system first --dataset mmlu",
        "--system random --seed 4 --limit 3 --label 'A label'",
        "--system options-only --dataset mmlu --split val --train starter",
        "--system lucene --set retriever.b=0.1 --set top=2 --split test",
        "--system fusion --set method=sum --set 'members=random,lucene k1=2 top=1' --seed 1",
    ],
)
def test_a_recorded_command_gives_its_own_runs_identity(cli, words):
    Path("mmlu").mkdir()
    for split in ("dev", "val", "test"):
        Path(f"mmlu/anatomy_{split}.csv").write_text(f"What is {split}?,w,x,y,z,A\n" * 2)
    first = json.loads(cli("run", *shlex.split(words), "--json").stdout)
    *before, command = qb.load_run(first["name"]).manifest.commands
    for earlier in before:
        cli(*shlex.split(earlier)[1:], "--workspace", "fresh")
    again = cli(*shlex.split(command)[1:], "--workspace", "fresh", "--json")
    assert json.loads(again.stdout)["identity"] == first["identity"]


@pytest.mark.parametrize("file", ["predictions.csv", "run.trec", "qrels.trec", "answers.jsonl"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_text("id,answer\n")])
def test_repeating_a_command_repairs_every_file(workspace, file, damage):
    path = qb.run_system("longest").path / file
    whole = path.read_bytes()
    damage(path)
    qb.run_system("longest")
    assert path.read_bytes() == whole


def lucene_in_a_worker(_):
    return qb.run_system(
        "lucene", settings={"engine": "pyserini", "top": 2}, force=True, limit=1
    ).name


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_is_told_to_use_spawn(workspace):
    lucene_in_a_worker(0)
    pool = multiprocessing.get_context("fork").Pool(1)
    with pool, pytest.raises(qb.QABenchError, match="spawn"):
        pool.map_async(lucene_in_a_worker, [0]).get(60)


def test_a_lone_surrogate_in_evidence_is_stored(workspace):
    class Odd(qb.Runner):
        def score(self, questions):
            return [qb.Scored([0] * len(q.options), {"note": "a\ud83db"}) for q in questions]

    name = qb.run_system(Odd, limit=1).name
    assert list(qb.load_run(name).evidence.values()) == [{"note": "a\ufffdb"}]


TEXTS = st.text(max_size=6)


@given(
    st.lists(
        st.tuples(TEXTS, TEXTS, TEXTS | st.integers(), st.sets(st.sampled_from("AB"))), max_size=4
    ),
    st.booleans(),
)
def test_an_exams_hashes_are_those_of_its_json(rows, keyed):
    questions = tuple(
        qb.Question(f"{stem}{-n}", stem, (qb.Option("B", text), qb.Option("A", stem)), context)
        for n, (stem, context, text, _) in enumerate(rows)
    )
    key = (
        {q.id: frozenset(row[3]) for q, row in zip(questions, rows, strict=True)} if keyed else None
    )
    exam = qb.Exam("e", "", questions, key, {q.id: {"z": q.stem, "a": "é"} for q in questions[:1]})
    assert exam_contents(exam) == digest([digest_all(exam.records()), digest_all([])])
    sorted_rows = sorted(
        [q.id, q.stem, sorted((o.label, o.text) for o in q.options), key and sorted(key[q.id])]
        + [q.context] * bool(q.context)
        for q in questions
    )
    lines = "".join(json.dumps(row) + "\n" for row in sorted_rows)
    assert exam_hash(exam) == sha256(lines.encode()).hexdigest()


def test_two_plug_ins_may_each_have_a_folder_of_one_name(workspace):
    source = MINE.replace("from util import", "from lib.util import")
    for folder, sign in (("a", 1), ("b", -1)):
        Path(folder, "lib").mkdir(parents=True)
        Path(folder, "lib/util.py").write_text(f"SIGN = {sign}\n")
        Path(folder, "mine.py").write_text(source.replace("import util", "from lib import util"))
    runs = [qb.run_system(f"{folder}/mine.py:Mine") for folder in "aba"]
    assert list(map(second_score, runs)) == [1, -1, 1]
