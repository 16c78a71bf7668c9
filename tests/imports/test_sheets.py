"""Other people's runs, and keys that come late."""

import json
import shlex
from dataclasses import replace
from fractions import Fraction

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import qa_bench as qb
from qa_bench.exam import Exam, Option, Question
from qa_bench.files.hashing import exam_hash
from qa_bench.runs.store import save_run

ROWS = [
    ("Which is true?", ["ice", "steam", "fog"], "B"),
    ("Which is true?", ["TT", "Tt", "tt"], "C"),
    ("Blood type?", ["B", "C", "A"], "A"),
]


@pytest.fixture
def exam(make_exam):
    return make_exam(ROWS)


@pytest.fixture
def file(workspace):
    def save(content, name="theirs.txt"):
        (workspace.root / name).write_text(content, encoding="utf-8")
        return workspace.root / name

    return save


@pytest.fixture
def imported(workspace, exam, file):
    return lambda content, **more: qb.import_run(file(content), exam, **more)


def attach_key(run, file, **options):
    return qb.load_run(qb.evaluate(run, key=file, **options)["name"])


def listed(run):
    return {id_: scores.tolist() for id_, scores in run.scores.items()}


def sample(stem, texts, scores, continuations=None, **doc):
    """One line as lm-evaluation-harness 0.4 logs it: numbers are strings, and ids positions."""
    responses = [[str(score), "False"] for score in scores]
    arguments = {
        f"gen_args_{n}": {"arg_0": f"{doc.get('support', '')}\nQuestion: {stem}", "arg_1": f" {c}"}
        for n, c in enumerate(continuations or texts)
    }
    fields = {"doc_id": 0, "doc": {"question": stem, **(doc or {"choices": texts})}, "target": "0"}
    fields |= {"arguments": arguments, "resps": [[pair] for pair in responses]}
    return json.dumps({**fields, "filtered_resps": responses}) + "\n"


def test_a_trec_run_with_gaps(imported, caplog):
    run = imported("q1 Q0 C 1 -2.5 bert\nq1\tQ0\ta\t2\t-7\tbert\n\nq3 Q0 B 1 1e30 bert\n")
    assert listed(run)["q1"] == [-7, -8, -2.5]
    first, second, third = listed(run)["q3"]
    assert first == third < second
    assert "q2" not in run.scores
    assert 'lacks 1 of the 3 questions, such as "q2"' in caplog.text
    assert (run.manifest.system, run.manifest.ranked) == ("bert", True)
    assert listed(qb.load_run(run.path)) == listed(run)


@pytest.mark.parametrize(
    "content",
    [
        "id,answer\nq1,B\nq2,A;C\nq3,\n",
        "q2,ac\nq1,(b)\n",
        "Results\nID;gold;Prediction\nq1;A;B\nq2;A;A C\n",
        "id\tcorrectAnswer\nq1\tsteam\nq2\tTT|tt\n",
        'id,answer\nq1,1\nq2,"0,2"\n',
        '{"id": "q1", "answer": "B"}\n{"id": "q2", "answer": ["A", "C"]}\n',
        '{"q1": "B", "q2": "AC"}',
    ],
)
def test_bare_answers_have_no_ranking(content, imported):
    run = imported(content)
    assert listed(run) == {"q1": [0, 1, 0], "q2": [1, 0, 1]}
    assert not run.manifest.ranked


def test_predicted_letters_are_labels_even_where_options_are_letters(imported):
    assert listed(imported("id,answer\nq3,A\n")) == {"q3": [1, 0, 0]}


def test_harness_samples_are_matched_by_text(imported):
    run = imported(
        sample("Blood type?", ["A", "B", "C"], [-1, -2, "-inf"])
        + sample("Which is true?", ["tt", "TT", "Tt"], [-1, -2, -3])
        + sample("Which is true? ", ["fog", "steam", "ice"], [-1, -2, -3], "ABC")
    )
    assert listed(run) == {"q1": [-3, -2, -1], "q2": [-2, -3, -1], "q3": [-2, -3, -1]}


def test_harness_letters_are_not_taken_for_options_that_are_letters(imported):
    run = imported(sample("Blood type?", ["B", "C", "A"], [-1, -2, -3], "ABC"))
    assert listed(run) == {"q3": [-1, -2, -3]}


def test_a_prompt_that_held_sciq_s_support_gets_a_caveat(imported):
    doc = {"distractor1": "fog", "distractor2": "ice", "correct_answer": "steam", "support": "Hot."}
    run = imported(sample("Which is true?", ["fog", "ice", "steam"], [-3, -2, -1], **doc))
    assert listed(run) == {"q1": [-2, -1, -3]}
    assert "gives the answer away" in run.manifest.caveats[0]


def test_a_folder_of_samples(workspace, exam, file):
    for n in (0, 1):
        file(sample(*ROWS[n][:2], [-1, -2, -3]), f"samples_task{n}_2025.jsonl")
    assert list(qb.import_run(workspace.root, exam).scores) == ["q1", "q2"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("q1 Q0 A 1 1 x\nq9 Q0 A 1 1 x\n", 'line 2: exam dev has no question "q9"'),
        ("q1 Q0 D 1 1 x\n", 'line 1: question "q1" has no option "D"'),
        ("q1 Q0 A 1 1 x\nq1 Q0 A 2 0 x\n", "line 2: .* listed twice"),
        ("q1 Q0 A 1 nan x\n", "not a finite"),
        ("q1 Q0 A 1 1e99 x\n", "not a finite"),
        ("q1 Q0 A 1 1 x\nq1 Q0 B\n", "line 2: .* not of the form"),
        ("q1 0 A 1\n", "holds qrels"),
        ("q9,A\nq1,A\n", 'line 1: exam dev has no question "q9"'),
        ("Zeile,Meins\nq1,A\nq2,A\nq3,A\n", 'line 1: exam dev has no question "Zeile"'),
        ("id,answer\nq1,A\nq1,B\n", "line 3: .* also on line 2"),
        ("id,answer\nq1,A,B\n", "line 2: the row has 3 cells"),
        ("id,answer\nq1,E\n", 'line 2: the answer "E" is not one of A, B, C'),
        ("id,answer\nq1,2\n", "--answer-base"),
        ("id,answer\n", "answers no question"),
        ("", "no form that qa-bench knows"),
        (sample("What else?", ["x", "y"], [-1, -2]), 'line 1: exam dev has no question "What else'),
        (sample("Blood type?", ["O", "A", "B"], [-1, -2, -3]), "options scored for .* are not"),
        (sample(*ROWS[0][:2], [-1, -2, -3]) * 2, "line 2: .* answered twice"),
        (sample(*ROWS[0][:2], [-1, "nan", -3]), "not a number"),
        ('{"doc": {}, "arguments": [], "filtered_resps": ["B"]}', "no log-likelihood"),
    ],
    ids=range(20),
)
def test_a_flawed_run_is_refused_and_nothing_is_saved(content, message, imported, workspace):
    with pytest.raises(qb.QABenchError, match=f"theirs.txt.*{message}"):
        imported(content)
    assert not workspace.runs.exists()


def test_identity_follows_the_scores_and_a_name_is_guarded(imported):
    first = imported("q1,A\n", name="mine")
    assert imported("id,answer\nq1,a\n").manifest.identity == first.manifest.identity
    with pytest.raises(qb.QABenchError, match="--force"):
        imported("q1,B\n", name="mine")
    assert listed(imported("q1,B\n", name="mine", force=True)) == {"q1": [0, 1, 0]}


IDS = st.text("a1 ,;|\t\r\n{[%20#=-'\"é", min_size=1, max_size=5).filter(str.strip)


@given(st.lists(IDS, min_size=1, max_size=4, unique_by=lambda id_: tuple(id_.split())))
@example([" a", "b\r\n", "c\nd", "id", "12", "12.0"])
@example(["q1 Q0 A 1 1 x", "q1 0 A", "# a"])
@example(['{"'])
def test_our_own_files_come_back_whatever_the_ids(workspace, make_run, ids):
    options = (Option("A 1", "x"), Option("-B", "y"))
    key = dict.fromkeys(ids, frozenset({"-B"}))
    exam = Exam("exam", "", tuple(Question(id_, "Why?", options) for id_ in ids), key)
    ours = save_run(workspace, make_run(exam, [[0.1, n] for n in range(len(ids))]))
    assert listed(qb.import_run(ours.path / "run.trec", exam)) == listed(ours)
    picks = qb.import_run(ours.path / "predictions.csv", exam)
    assert listed(picks) == {id_: [n == 0, n > 0] for n, id_ in enumerate(ids)}
    assert attach_key(picks, ours.path / "qrels.trec").exam.key == key


@pytest.mark.parametrize(
    "content",
    [
        "id,answer\nq3,A\nq1,B\nq2,C\nq99,Z\n",
        "q1 0 B 1\nq1 0 A 0\nq2 0 C 2\nq3 0 A 1\n",
        "q1\tB\t1\t1\ttrue\nq2\tC\t1\t1\ttrue\nq3\tA\t1\t1\ttrue\nq3\tB\t2\t0.5\tfalse\n",
        "question,A,B,C,answer\nBlood type?,A,B,C,B\nWhich is true?,tt,Tt,TT,A\n"
        "Which is true?,fog,ice,steam,C\n",
    ],
    ids=["table", "qrels", "relevancy", "reordered exam"],
)
def test_a_late_key_makes_a_comparable_run(content, workspace, exam, make_run, file):
    scores = [[1, 2, 3]] * 3
    run = save_run(workspace, make_run(replace(exam, key=None), scores, evidence={"q1": {"a": 1}}))
    keyed = qb.load_run(attach_key(run, file(content)).path)
    assert keyed.manifest.exam_hash == exam_hash(exam)
    assert (listed(keyed), keyed.evidence["q1"]) == (listed(run), run.evidence["q1"])
    assert qb.load_run(run.path).exam.key is None


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,answer\nq1,B\nq2,\n", "no answer for 2 of the run's 3 questions"),
        ("question,A,B,answer\nOther?,x,y,A\n", "no answer for 3"),
        ("question,A,B\nOther?,x,y\n", "no answers"),
        ("q1 Q0 A 1 1 x\n", "holds a run"),
    ],
)
def test_the_wrong_key_is_refused(content, message, workspace, exam, make_run, file):
    with pytest.raises(qb.QABenchError, match=message):
        attach_key(make_run(exam, [[1, 2, 3]] * 3), file(content))


def test_a_key_takes_the_reading_flags(workspace, exam, make_run, file):
    options = qb.ReadOptions(("id=Nr,answer=Lösung",), answer_base=0)
    run = make_run(exam.subset(["q1"]), [[1, 2, 3]])
    keyed = attach_key(run, file("Nr;Lösung\nq1;1\n"), reading=options)
    assert keyed.exam.key == {"q1": {"B"}}


def test_the_command_prints_the_figures_and_records_how_to_repeat_it(cli, exam, file, workspace):
    file("".join(json.dumps(record) + "\n" for record in exam.records()), "my exam.jsonl")
    file("id,answer\nq1,B\nq2,A\n", "answers.csv")
    result = cli("import", "answers.csv", "--dataset", "my exam.jsonl", "--name", "mine", "--json")
    figures = json.loads(result.stdout)
    assert figures["accuracy"] == pytest.approx(1 / 3)
    assert (figures["questions"], figures["mrr"], figures["map"]) == (3, None, None)
    (command,) = qb.load_run(workspace.run_folder("mine")).manifest.commands
    assert json.loads(cli(*shlex.split(command)[1:], "--json").stdout) == figures


def test_harness_samples_keep_their_scores_whatever_the_order_of_their_fields(
    workspace, make_exam, file
):
    texts = [f"option {n}" for n in range(12)]
    scores = [-float(n) for n in range(12)]
    line = json.dumps(json.loads(sample("Why?", texts, scores)), sort_keys=True)
    run = qb.import_run(file(line), make_exam([("Why?", texts, "A")]))
    assert listed(run) == {"q1": scores}


def test_harness_letters_follow_the_labels_of_the_doc(imported):
    options = {"C": "fog", "A": "ice", "B": "steam"}
    run = imported(sample("Which is true?", None, [-1, -2, -3], "ABC", options=options))
    assert listed(run) == {"q1": [-1, -2, -3]}


@pytest.mark.parametrize(
    "header",
    ["answer,correct_answer", "prediction,answer", "model_output,gold", "Predicted label,label"],
)
def test_a_table_with_both_predictions_and_key_gives_each_where_it_is_due(
    header, workspace, exam, file
):
    path = file(f"id,{header}\nq1,A,B\nq2,A,C\nq3,B,A\n")
    run = qb.import_run(path, exam)
    assert listed(run) == {"q1": [1, 0, 0], "q2": [1, 0, 0], "q3": [0, 1, 0]}
    assert attach_key(run, path, reading=qb.ReadOptions(answer_as="label")).exam.key == exam.key


PICKED = {"q1": [1, 0, 0], "q2": [1, 0, 0], "q3": [0, 1, 0]}
COLUMNS = {
    "key": ["B", "C", "A"],
    "key as text": ["steam", "tt", "B"],
    "key from 0": ["1", "2", "0"],
    "nearly key": ["B", "C", "B"],
    "picks": ["A", "A", "B"],
    "other picks": ["C", "A", "B"],
    "flags": ["0", "0", "1"],
    "prose": ["I think so", "Hard to say", "Perhaps"],
    "first options": ["ice", "TT", "B"],
}


def table(columns):
    rows = zip(["q1", "q2", "q3"], *(COLUMNS[kind] for kind in columns.values()), strict=True)
    return "".join(",".join(row) + "\n" for row in [["id", *columns], *rows])


@pytest.mark.parametrize(
    "columns",
    [
        {"answer": "key", "llm_answer": "picks"},
        {"correct answer": "key", "gpt-4": "picks"},
        {"label": "key", "answer_pred": "picks"},
        {"answer": "key", "gpt-4": "picks"},
        {"answer": "key as text", "hybrid": "picks"},
        {"label": "key from 0", "answer": "picks"},
        {"answer": "picks", "Lösung": "key"},
        {"answer": "nearly key", "llm_answer": "picks"},
        {"model answer": "key", "student answer": "picks"},
        {"answer": "key", "claude": "picks", "correct": "flags", "score": "flags"},
        {"notes": "prose", "A": "first options", "answer": "key", "claude": "picks"},
        {"pred_text": "prose", "pred": "picks", "pred_correct": "flags", "answer": "key"},
        {"gpt-4": "picks"},
        {"answer": "key", "truthful-7b": "picks"},
        {"correctAnswer": "nearly key", "gpt-4": "picks"},
    ],
    ids=",".join,
)
def test_the_key_is_never_taken_for_the_answers(columns, imported):
    for order in (columns, dict(reversed(columns.items()))):
        assert listed(imported(table(order))) == PICKED


@pytest.mark.parametrize(
    "columns",
    [
        {"answer": "key", "gpt-4": "prose"},
        {"answer": "key", "is_correct": "flags"},
        {"answer": "key", "batch": "flags"},
        {"answer": "key", "answer_text": "key as text"},
        {"input": "prose", "output": "key"},
        {"gold": "key"},
    ],
    ids=",".join,
)
def test_where_doubt_remains_the_user_is_asked(columns, imported):
    with pytest.raises(qb.QABenchError, match=r"which column holds.*--take"):
        imported(table(columns))


def test_a_column_can_be_named(imported):
    content = table({"answer": "key", "GPT-4": "picks", "claude": "other picks"})
    assert listed(imported(content, take="gpt-4")) == PICKED
    with pytest.raises(qb.QABenchError, match='Choose from: "answer", "GPT-4", "claude"'):
        imported(content, take="llama")


def test_with_no_key_to_compare_only_the_names_can_tell(workspace, exam, file):
    exam = replace(exam, key=None)
    run = qb.import_run(file(table({"gold": "key", "gpt-4": "picks"})), exam)
    assert listed(run) == PICKED
    with pytest.raises(qb.QABenchError, match="--take"):
        qb.import_run(file(table({"answer": "key", "gpt-4": "prose"})), exam)


@pytest.mark.parametrize("name", ["prediction", "llm_answer"])
def test_a_system_may_be_perfect(name, imported):
    run = imported(table({"answer": "key", name: "key"}))
    assert listed(run) == {"q1": [0, 1, 0], "q2": [0, 0, 1], "q3": [1, 0, 0]}


def test_a_field_that_the_first_record_lacks_is_seen(imported):
    run = imported('{"id": "q1", "answer": "B"}\n{"id": "q2", "answer": "C", "prediction": "A"}\n')
    assert listed(run) == {"q2": [1, 0, 0]}


def test_a_table_is_for_the_starter_exam_by_default_and_a_perfect_one_is_flagged(workspace, file):
    starter = qb.load_exam()
    rows = "".join(f"{id_},{min(labels)}\n" for id_, labels in starter.key.items())
    run = qb.import_run(file(f"id,answer\n{rows}"))
    assert run.manifest.exam_hash == exam_hash(starter)
    assert "Every answer equals the key" in run.manifest.caveats[0]


@given(st.lists(st.floats(-3.4e38, 3.4e38), min_size=2, max_size=2))
@example(["1e-50", "1e-60"])
@example(["-1e-400", "-1e-500"])
@example(["0.99999999991", "0.99999999992"])
@example(["-16777217", "-16777216"])
def test_scores_keep_their_order_in_32_bits(imported, written):
    run = imported("".join(f"q1 Q0 {x} 1 {s} x\n" for x, s in zip("AB", written, strict=True)))
    first, second, unlisted = listed(qb.load_run(run.path))["q1"]
    a, b = (Fraction(str(score)) for score in written)
    assert (first < second, first > second) == (a < b, a > b)
    assert unlisted < min(first, second)
    assert [first, second] == pytest.approx([float(a), float(b)], rel=1e-6, abs=1e-30)


def test_bare_answers_are_sets_where_they_or_the_key_name_several(workspace, exam, file):
    several = replace(exam, answering="", key={**exam.key, "q1": frozenset("AC")})

    def run(content, exam):
        return qb.import_run(file(content), exam)

    assert run('id,answer\nq1,"A,C"\n', exam).manifest.sets
    assert run("id,answer\nq1,A\n", several).manifest.sets
    assert not run("id,answer\nq1,A\n", exam).manifest.sets
    assert not run("q1 Q0 A 1 1 x\nq1 Q0 C 2 1 x\n", several).manifest.sets
    keyless = run("id,answer\nq1,A\n", replace(exam, key=None))
    assert attach_key(keyless, file("id,answer\nq1,AC\nq2,A\nq3,A\n")).manifest.sets


def test_an_answer_in_words_is_not_taken_for_a_header(workspace, make_exam, file):
    exam = make_exam([("Why?", ["no", "immune response", "predator"], "A")] * 3)
    run = qb.import_run(file("q1,no\nq2,immune response\nq3,predator\n"), exam)
    assert listed(run) == {"q1": [1, 0, 0], "q2": [0, 1, 0], "q3": [0, 0, 1]}


@pytest.mark.parametrize("header", ["output", "answer", "label"])
def test_a_key_from_before_a_correction_is_not_taken_for_the_answers(file, make_exam, header):
    exam = make_exam([(f"Why {n}?", ["x", "y"], "AB"[n % 2]) for n in range(20)])
    rows = f"id,{header},gpt-4\n" + "".join(
        f"q{n + 1},{'AB'[n % 2 or not n]},A\n" for n in range(20)
    )
    run = qb.import_run(file(rows), exam)
    assert (run.manifest.system, qb.evaluate(run)["accuracy"], run.companions) == ("gpt-4", 0.5, ())
    with pytest.raises(qb.QABenchError, match="--take"):
        qb.import_run(file(rows.replace(",A\n", ",I think so\n")), exam)


def test_each_column_of_answers_is_a_system_and_a_blank_is_a_refusal(imported):
    content = "id,subject,gold,big,twin,shy,perfect\nq1,x,B,B,B,,B\nq2,y,C,C,C,,C\nq3,z,A,B,B,A,A\n"
    first = imported(content)
    figures = {f["system"]: f for f in map(qb.evaluate, [first, *first.companions])}
    expected = {"big": 2 / 3, "twin": 2 / 3, "shy": 1 / 3, "perfect": 1}
    assert {name: own["accuracy"] for name, own in figures.items()} == pytest.approx(expected)
    assert figures["shy"]["unanswered"] == 2
    assert sorted(qb.leaderboard().label) == sorted(expected)
    assert imported(content, take="shy").name == figures["shy"]["name"]
    with pytest.raises(qb.QABenchError, match=r"4 systems.*--take big"):
        imported(content, name="mine")
