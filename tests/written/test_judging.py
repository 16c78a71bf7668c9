"""Written answers: their files, the default judge, a model as judge, and the user's verdicts."""

import csv
import json
from pathlib import Path

import pandas as pd
import pytest

import qa_bench as qb
from tests.mock_server import says

PASSAGE = (
    "The harbour was built over many years by the town council, with stone from the quarry, and it "
    "opened in 1911 after a long dispute about money, dredging, fishing rights and the railway. "
) * 8
ROWS = [{"id": f"q{n}", "question": f"Capital {n}?", "answer": f"Town{n}ville"} for n in range(4)]


def judged(question, references, answer):
    exam = [{"stem": question, "answers": references}]
    return qb.evaluate(qb.run(lambda _: answer, exam))


@pytest.mark.parametrize(
    ("question", "reference", "answer", "right"),
    [
        ("Who found radium?", "Marie Curie", "It was found by Marie Skłodowska-Curie.", True),
        ("How many legs?", "eight", "A spider has 8 legs.", True),
        ("When did it open?", "4 March 1911", "On March 4th, 1911.", True),
        ("首都是哪里？", "北京", "首都是北京。", True),
        ("How many legs?", "8 legs", "It has 6 legs.", False),
        ("When did it open?", "4 March 1911", "4 March 1912", False),
        ("When did it open?", "4 March 1911", "4 May 1911", False),
        ("What is the capital?", "Paris", "It is not Paris.", False),
        ("Who found radium?", "Marie Curie", "Pierre Curie", False),
        ("What is the capital?", "Paris", "Lyon, Nice, Paris, Lille or Nantes", False),
        ("When did it open?", "1911", PASSAGE, False),
        ("When?", "2019-03-04", "March 4, 2019", True),
        ("When?", "2019-03-04", "2019-04-03", False),
        ("How much?", "1/2", "2/1", False),
        ("How cold?", "-40 degrees", "minus 40", True),
        ("How cold?", "-40 degrees", "40 degrees", False),
        ("How large?", "10 MB", "10 megabytes", True),
        ("How large?", "10 MB", "10 GB", False),
        ("How long?", "30 days", "30 months", False),
        ("When?", "9 am", "9 p.m.", False),
        ("Which war?", "World War II", "World War I", False),
        ("Which one?", "Vitamin A", "Vitamin D", False),
        ("Which one?", "C++", "C#", False),
        ("Who?", "George Washington", "George Bush", False),
        ("Where?", "Austria", "Australia", False),
        ("どこ？", "東京", "京都です", False),
        ("Has it nuts?", "No", "No, it does not contain nuts.", True),
        ("Has it nuts?", "No", "I have no idea.", False),
        ("Has it nuts?", "No", "No answer found.", False),
        ("Has it nuts?", "No", "I found no relevant documents.", False),
        ("Do I need documents?", "No", "No documents are needed.", True),
        ("Who owns it?", None, "No results.", True),
        ("Mars or Venus?", "Venus", "Mars or Venus?", False),
        ("Sale items?", "Sale items cannot be returned", "Sale items can be returned.", False),
        ("Logging?", "Logging is disabled by default", "Logging is enabled by default", False),
        ("Sales?", "increased by 5%", "Sales decreased by 5%.", False),
        ("When?", "before 1 March", "after 1 March", False),
        ("Which?", "red, yellow and blue", "red, green and blue", False),
        ("Which?", "red, yellow and blue", "Blue, red, and yellow.", True),
        ("Address?", "help@example.com", "sales@example.com", False),
        ("Address?", "help@example.com", "Write to Help@example.com.", True),
        ("Price?", "$50", "€50", False),
        ("Price?", "$3", "$3 billion", False),
        ("Price?", "$1,200.50", "1200.5 dollars", True),
        ("Price?", "$5 million", "$5M", True),
        ("How many?", "3 million", "3,000,000", True),
        ("How many?", "350", "three hundred and fifty", True),
        ("How much?", "25", ".25", False),
        ("Wie hoch?", "3,5 m", "3.5 m", True),
        ("When?", "17:30", "5:30 PM", True),
        ("Who?", "B. J. Thomas", "B.J. Thomas", True),
        ("कौन?", "राम", "रोम", False),
        ("What is the capital?", "Paris", "Paris / Lyon / Nice", False),
        ("What is the capital?", "Lima", "<think>Is it Lima?</think>It is Cusco.", False),
        ("Who owns it?", None, "The documents do not say.", True),
        ("Who owns it?", None, "The mayor", False),
        ("What are the primary colours?", "red, yellow and blue", "red and yellow", False),
        ("Which?", "red, yellow and blue", "blue", False),
        ("Which countries border it?", "Spain and France", "France", False),
        ("Which countries border it?", "Spain and France", "France, Spain", True),
        ("Name the three states.", "solid, liquid, gas", "Solid and gas.", False),
        ("Who were they?", "Steve Jobs and Steve Wozniak", "Wozniak and Jobs", True),
        ("Name one primary colour.", "red, yellow and blue", "blue", True),
        ("Where were they held?", "Atlanta, Georgia, USA", "Atlanta, Georgia", True),
        ("三原色是哪些？", "红色、黄色和蓝色", "红色和黄色", False),
        ("Who?", "John Adams", "James Adams", False),
        ("What does it cost?", "$12.50", "12.50", True),
        ("What does it cost?", "$2.50", "2.5 dollars", True),
        ("What does it cost?", "12.50 euros", "€12.50", True),
        ("How large may it be?", "10 MB", "No more than 10 MB.", True),
        ("How large?", "no more than 10 MB", "no less than 10 MB", False),
        ("How many?", "100", "a hundred", True),
        ("When?", "19th century", "the nineteenth century", True),
        ("When?", "9:30 am", "9:00 am", False),
        ("When?", "9 am", "9:30 am", False),
        ("When?", "9:30 pm", "At 21:30", True),
        ("How fast?", "3 x 10^8 m/s", "3 x 10^6 m/s", False),
        ("How fast?", "3 x 10^8 m/s", "3 × 10⁸ m/s", True),
        ("Which version?", "3.10", "3.1", False),
        ("Who founded it?", "Larry Page and Sergey Brin", "Larry Page and Steve Jobs", False),
        ("Who founded it?", "Larry Page and Sergey Brin", "Brin and Page", True),
        ("Who?", "Mary Shelley", "It was Michael Shelley.", False),
        ("Who?", "John Adams", "J. Adams", True),
        ("Who?", "Thomas Edison", "Tom Edison", True),
        ("Who?", "Stephen King", "Steven King", True),
        ("What is the capital?", "Paris", "Paris, Lyon, Nice", False),
        ("What is the capital?", "Paris", "Paris, France", True),
        ("What causes tides?", "the moon", "Wind, rain or the moon", False),
        ("What is the capital?", "Paris", "It could be Paris, Lyon, Le Havre.", False),
        ("Who?", "Marie Curie", "Marie Curie, physicist, chemist", True),
        ("Who?", "John Adams", "The second president of the country was James Adams.", False),
        ("Who?", "Abraham Lincoln", "It was signed in the autumn by President Lincoln.", True),
        ("Who?", "Marie Curie", "After she had moved to France, Curie found it there.", True),
        ("Name the primary colours.", "red, yellow, blue", "red, blue", False),
        ("How much?", "75%", "3/4", True),
        ("Wie viel?", "0,75", "3/4", True),
        ("多少？", "1500", "一千五", True),
        ("Which year?", "1911", "1910, 1911, 1912", False),
        ("Where is it?", "Austin", "Austin, Texas, USA", True),
        ("How much?", "0.75", "It is 3/4.", True),
        ("How much?", "3/4", "0.750", True),
        ("How much?", "1.5 cups", "1½ cups", True),
        ("How much?", "0.75", "3/5", False),
        ("What mark?", "8", "8/10", True),
        ("How many?", "1200", "1 200", True),
        ("How many?", "1\u202f200\u202f000", "1,200,000", True),
        ("How many?", "200", "1 200", False),
        ("กี่วัน?", "25", "๒๕ วัน", True),
        ("กี่วัน?", "25", "๒๖ วัน", False),
        ("كم؟", "٢٥", "25", True),
        ("多少？", "1205", "一千二百零五个", True),
        ("多少？", "三千五百万", "3500万", True),
        ("多少？", "120,000,000", "1.2亿", True),
        ("多少？", "百分之十五", "15%", True),
        ("哪年？", "1911年", "一九一一年", True),
        ("多少？", "十二", "二十", False),
        ("多少？", "三十", "三十五", False),
        ("结果？", "统一", "一个", False),
    ],
)
def test_the_default_judge(workspace, question, reference, answer, right):
    assert judged(question, [reference] if reference else [], answer)["accuracy"] == right


def test_squads_measures_on_cases_worked_by_hand(workspace):
    found = judged("Where?", ["the old Red barn", "shed"], "A red barn, yes!")
    assert (found["EM"], found["F1"], found["contains"]) == (0, pytest.approx(2 / 3), 0)
    assert judged("哪里？", ["北京大学"], "在北京")["F1"] == pytest.approx(4 / 7)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "Question;Expected answer;Context\nWho?;Ann;\n"),
        ("nq.jsonl", '{"question": "Who?", "answer": ["Ann"]}'),
        (
            "ragas.jsonl",
            '{"user_input": "Who?", "reference": "Ann", "reference_contexts": ["A b."]}',
        ),
        (
            "squad.json",
            '{"data": [{"paragraphs": [{"context": "A b.", "qas": [{"id": "x", "question": "Who?",'
            ' "answers": [{"text": "Ann", "answer_start": 0}]}]}]}]}',
        ),
    ],
)
def test_layouts(workspace, name, text):
    Path(name).write_text(text)
    exam = qb.load_exam(name)
    assert (exam.task, exam.questions[0].stem) == ("text", "Who?")
    assert list(exam.references.values()) == [("Ann",)]
    assert [g.text for own in exam.gold.values() for g in own] == ["A b."] * ("A b." in text)


@pytest.mark.parametrize(
    ("headers", "cells", "references"),
    [
        ("answer,expected_answer", "Lyon,Paris", ("Paris",)),
        ("answer,gold", "Lyon,Paris", ("Paris",)),
        ("model answer,expected answer", "Lyon,Paris", ("Paris",)),
        ("answer,model answer", "Paris,Lyon", ("Paris",)),
        ("label,expected output", "easy,Paris", ("Paris",)),
        ("correct answer,reference", "Paris,Atlas", ("Paris",)),
        ("answer,alternative answer", "Paris,Lutetia", ("Paris", "Lutetia")),
    ],
)
def test_only_the_key_gives_references(workspace, headers, cells, references):
    Path("a.csv").write_text(f"question,{headers}\nFrance?,{cells}\n")
    assert qb.load_exam("a.csv").references == {"1": references}
    named = qb.ReadOptions(columns=f"answer={headers.partition(',')[0]}")
    assert qb.load_exam("a.csv", reading=named).references["1"][0] == cells.partition(",")[0]


@pytest.mark.parametrize(
    ("values", "text"),
    [
        (pd.to_datetime(["2021-03-04"]), "2021-03-04"),
        ([1.5e-11], "1.5e-11"),
        (pd.array([0.1], "float32"), "0.1"),
        ([7.0], "7"),
    ],
)
def test_a_frames_values_are_read_as_they_are_shown(values, text):
    frame = pd.DataFrame({"question": ["What?"], "answer": values, "topic": [pd.NA]})
    exam = qb.load_exam(frame)
    assert (exam.references, exam.metadata) == ({"1": (text,)}, {})


@pytest.mark.parametrize("options", [{}, {"A": "x", "B": "y"}])
def test_ids_that_contradict_their_questions_are_refused(cli, options):
    rows = [{"question": stem, **options, "answer": "x"} for stem in ("France?", "Peru?")]
    Path("exam.jsonl").write_text(qb.convert(rows))
    Path("a.csv").write_text("id,question,answer\n1,Peru?,x\n2,France?,x\n")
    assert 'has the id "2"' in cli("import", "a.csv", "--dataset", "exam.jsonl", status=2).stderr


@pytest.fixture
def imported(cli):
    Path("exam.jsonl").write_text(qb.convert(ROWS))
    Path("said.json").write_text(json.dumps({"q0": "Town0ville", "q1": "that one", "q2": "no"}))
    cli("import", "said.json", "--dataset", "exam.jsonl", "--name", "mine")


def test_a_sheet_with_a_column_for_each_system(cli, imported):
    Path("all.csv").write_text(
        "id,good,poor\n" + "".join(f"q{n},Town{n}ville,x\n" for n in range(4))
    )
    cli("import", "all.csv", "--dataset", "exam.jsonl")
    assert dict(qb.leaderboard()[["label", "accuracy"]].values) == {
        "good": 1,
        "mine": 0.25,
        "poor": 0,
    }


def test_a_models_verdicts_are_paid_for_once_and_have_their_own_column(cli, imported, faulty):
    def model(request):
        text = request["messages"][-1]["content"]
        return says("Hmm." if "answer: no" in text else "Yes.")

    faulty.script = [model]
    words = ("evaluate", "mine", "--judge", f"big endpoint={faulty.address}", "--json")
    for _ in range(2):
        assert json.loads(cli(*words).stdout)["accuracy"] == pytest.approx(2 / 3)
    assert len(faulty.requests) == 3
    titles = cli("leaderboard").stdout
    assert "judged by big" in titles and qb.evaluate("mine")["accuracy"] == 0.25


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ('{"correct": false}', 0),
        ("**Correct?** No", 0),
        ("Not correct.", 0),
        ("No. Correct answer: yes", 0),
        ("The candidate is right.", 1),
        ("Correct: no contradiction.", 1),
        ("Both name one town.\nVerdict: yes", 1),
    ],
)
def test_a_models_verdict_in_its_own_words(workspace, faulty, reply, verdict):
    faulty.script = [says(reply)]
    run = qb.run(lambda _: "Rome", ROWS[:1], judge=f"big endpoint={faulty.address}")
    assert run.verdicts == {"q0": verdict}


def test_a_judge_that_gave_no_verdict_leaves_no_run_and_is_asked_again(workspace, faulty):
    faulty.script, judge = [says("Hmm.")], f"big endpoint={faulty.address}"
    with pytest.raises(qb.QABenchError, match="Hmm"):
        qb.run(lambda _: "Rome", ROWS[:2], judge=judge)
    assert not qb.runs().rows
    faulty.script = [says("Yes")]
    assert qb.evaluate(qb.run(lambda _: "Rome", ROWS[:2], judge=judge))["accuracy"] == 1


def test_an_answer_with_no_verdict_fails_the_gate(workspace, faulty):
    faulty.script = [says("Hmm."), says("Yes")]
    run = qb.run(lambda _: "Rome", ROWS[:3], judge=f"big endpoint={faulty.address}")
    complete, floor = qb.check(run, min={"accuracy": 0.9}).checks
    assert floor.passed and "no verdict on 1" in complete.detail and not complete.passed


def test_a_verdict_follows_its_question_and_ends_with_its_key(workspace):
    def marks(*rows):
        exam = [{"question": stem, "answer": key} for stem, key in rows]
        run = qb.run(lambda q: "America" if q.stem == "USA?" else "Yes", exam)
        qb.evaluate(run, verdicts="v.csv")
        return dict(qb.show(run.name)[["stem", "score"]].values)

    ice, fire, usa = ("Is ice cold?", "Yes"), ("Is fire cold?", "No"), ("USA?", "United States")
    marks(ice, fire, usa)
    Path("v.csv").write_text(Path("v.csv").read_text().replace("America,0", "America,1"))
    assert marks(usa, fire, ice) == {"Is ice cold?": 1, "Is fire cold?": 0, "USA?": 1}
    assert marks((ice[0], "No"), fire, usa) == {"Is ice cold?": 0, "Is fire cold?": 0, "USA?": 1}


def test_the_users_verdicts_win(cli, imported):
    cli("evaluate", "mine", "--verdicts", "v.csv")
    rows = list(csv.DictReader(Path("v.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["id"], row["right"]) for row in rows] == [("q0", "1"), ("q1", "0"), ("q2", "0")]
    Path("v.csv").write_text(Path("v.csv").read_text().replace("that one,0", "that one,1"))
    found = json.loads(cli("evaluate", "mine", "--verdicts", "v.csv", "--json").stdout)
    assert (found["accuracy"], found["agreement"]) == (0.5, pytest.approx(2 / 3))
    cli("import", "said.json", "--dataset", "exam.jsonl", "--name", "mine")
    assert "agreed with 66.7% of your 3 verdicts" in " ".join(cli("leaderboard").stdout.split())


FACTS = [{"id": "a", "text": "The flag of Zorblat is green."}, {"id": "b", "text": "Ice is cold."}]
ASKED = [{"question": "What colour is the flag of Zorblat?", "answer": "green"}]


def test_a_reader_behind_an_endpoint_writes_its_answer(workspace, faulty):
    faulty.script = [says("<think>Blue?</think>It is green.")]
    settings = {"endpoint": faulty.address, "model": "m", "retriever": "lucene"}
    run = qb.run("reader", ASKED, index=FACTS, settings=settings)
    assert run.texts == {"1": "It is green."} and FACTS[0]["text"] in str(faulty.requests)


@pytest.mark.parametrize(
    ("system", "settings"),
    [("extractive", {}), ("reader", {"model": "google/flan-t5-small", "retriever": "lucene"})],
)
def test_a_local_model_answers_from_the_passages(workspace, system, settings):
    pytest.importorskip("sentence_transformers")
    assert qb.evaluate(qb.run(system, ASKED, index=FACTS, settings=settings))["EM"] == 1


@pytest.mark.parametrize("name", ["ragas.jsonl", "ragas.csv"])
def test_ragas_answers_import_with_the_passages_that_they_read(cli, name):
    facts = ["The mill; a tall one; stands by the weir.", "The forge stands on the green."]
    frame = pd.DataFrame(
        {
            "user_input": ["Where is the mill?", "Where is the forge?"],
            "reference": ["by the weir", "on the green"],
            "reference_contexts": [facts[:1], facts[1:]],
            "retrieved_contexts": [facts, facts[:1]],
            "response": ["By the weir.", "By the weir."],
            "latency_ms": [120, 140],
        }
    )
    csv_or_json = frame.to_csv() if name.endswith("csv") else frame.to_json(None, orient="records")
    Path(name).write_text(csv_or_json)
    found = json.loads(cli("import", name, "--dataset", name, "--json").stdout)
    assert (found["accuracy"], found["retrieval"]["recall"]) == (0.5, 0.5)
    assert found["retrieval"]["misses"] == {"none": 1} and "systems" not in found


def test_predictions_on_one_line_are_no_table_of_scores(workspace):
    rows = [
        {"id": f"q{n}", "question": f"How many {n}?", "answer": "5,500,000", "evidence": "So many."}
        for n in range(2)
    ]
    Path("said.json").write_text(json.dumps({"q0": "Amazonia", "q1": "5,500,000"}))
    assert qb.evaluate(qb.import_run("said.json", rows))["EM"] == 0.5
