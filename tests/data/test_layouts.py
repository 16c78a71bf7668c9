"""Each layout that people have, against an exam written out by hand."""

import gzip
import json

import pytest

from qa_bench.errors import QABenchError
from qa_bench.exams.datasets import load_exam
from qa_bench.exams.formats import holds_exam
from qa_bench.files.options import ReadOptions

STEMS = ["Which is a gas at 25°C?", "What do bees collect, mostly?"]
TEXTS = [["helium", "iron", "salt", "café ice"], ["sand", "glass", "nectar", "coal"]]
EXPECTED = [(STEMS[0], TEXTS[0], ["helium"]), (STEMS[1], TEXTS[1], ["nectar"])]
ROWS = list(zip(["q1", "q2"], STEMS, TEXTS, "AC", strict=True))


def table(header, row, separator=","):
    rows = [header] * bool(header) + [row(*fields) for fields in ROWS]
    return "".join(separator.join(f'"{c}"' if "," in c else c for c in r) + "\n" for r in rows)


def lines(record):
    return "".join(json.dumps(record(*fields)) + "\n" for fields in ROWS)


def inline(texts, form="({}) {}", labels="ABCD"):
    return " ".join(form.format(*pair) for pair in zip(labels, texts, strict=True))


def choices(texts):
    return [{"text": text, "label": label} for label, text in zip("ABCD", texts, strict=True)]


def hub(texts):
    return {"text": texts, "label": list("ABCD")}


ANSWERS = ["answerA", "answerB", "answerC", "answerD"]
CLEAN = table(["id", "question", *ANSWERS, "correctAnswer"], lambda i, s, t, k: [i, s, *t, k])
LAYOUTS = {
    "ijcnlp": CLEAN,
    "kaggle": table(
        ["id", "question", "correctAnswer", *ANSWERS], lambda i, s, t, k: [i, s, k, *t], "\t"
    ),
    "ai2 tsv": table(
        ["ID", "Question Stem", "Choices", "Complete Question", "Answer Key"],
        lambda i, s, t, k: [i, s, inline(t), f"{s} {inline(t)}", k],
        "\t",
    ),
    "ai2 csv": table(
        ["questionID", "AnswerKey", "question"], lambda i, s, t, k: [i, k, f"{s} {inline(t)}"]
    ),
    "ai2 csv, numbered": table(
        ["AnswerKey", "question"],
        lambda i, s, t, k: [str("ABCD".index(k) + 1), f"{s} {inline(t, labels='1234')}"],
    ),
    "mmlu": table([], lambda i, s, t, k: [s, *t, k]),
    "teacher": table(
        ["#", "Question", "Option 1", "Option 2", "Option 3", "Option 4", "Correct answer"],
        lambda i, s, t, k: [i, s, *t, t["ABCD".index(k)]],
    ),
    "a) in one cell": table(
        ["question", "options", "key"], lambda i, s, t, k: [s, inline(t, "{}) {}", "abcd"), k]
    ),
    "bars": table(["question", "options", "key"], lambda i, s, t, k: [s, " | ".join(t), k]),
    "pandas": table(["", "question", "choices", "answer"], lambda i, s, t, k: [i, s, str(t), k]),
    "chinese headers": table(["题目", *"ABCD", "答案"], lambda i, s, t, k: [s, *t, k]),
    "arc": lines(
        lambda i, s, t, k: {"id": i, "question": {"stem": s, "choices": choices(t)}, "answerKey": k}
    ),
    "hub arc": lines(lambda i, s, t, k: {"question": s, "choices": hub(t), "answerKey": k}),
    "hub openbookqa": lines(
        lambda i, s, t, k: {"question_stem": s, "choices": hub(t), "answerKey": k}
    ),
    "hub mmlu": lines(
        lambda i, s, t, k: {"question": s, "subject": "x", "choices": t, "answer": "ABCD".index(k)}
    ),
    "options by label": lines(
        lambda i, s, t, k: {"question": s, "options": dict(zip("ABCD", t, strict=True)), "key": k}
    ),
    "wrapped list": json.dumps(
        {"questions": [{"question": s, "options": t, "answer": k} for _, s, t, k in ROWS]}, indent=1
    ),
}
SAVED = {
    "semicolons": CLEAN.replace(",", ";").replace("collect;", "collect,").encode(),
    "tabs": CLEAN.replace(",", "\t").replace("collect\t", "collect,").encode(),
    "mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big end": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "headers": CLEAN.replace("answer", " ANSWER ").replace("correctA", "Correct_a").encode(),
    "titles": f'sep=,\nQuestions\n"Year 7" quiz, 2 May,,,\n\n{CLEAN}'.encode(),
    "empty rows": CLEAN.replace("\n", "\n,,,,,,\n\n").encode(),
    "joined": CLEAN.replace("\nq2", f"\n\ufeff{CLEAN.splitlines()[0]}\nq2").encode(),
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
}


def meaning(exam):
    return [
        (q.stem, [o.text for o in q.options], [o.text for o in exam.right(q)])
        for q in exam.questions
    ]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_is_told_from_the_content(layout, write):
    path = write(LAYOUTS[layout], "no-extension")
    assert meaning(load_exam(path)) == EXPECTED
    assert holds_exam(path)


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_really_saved_reads_as_the_clean_one(form, write):
    exam = load_exam(write(SAVED[form]))
    assert meaning(exam) == EXPECTED
    assert [q.id for q in exam.questions] == ["q1", "q2"]


@pytest.mark.parametrize("form", ["csv", "json"])
def test_options_that_look_like_values_stay_text(form, write):
    texts = ["None", "NA", "null", "007", "1/2", "1e3"]
    content = {
        "csv": f"question,a,b,c,d,e,f,answer\nWhich?,{','.join(texts)},d\n",
        "json": '{"question":"Which?","options":["None","NA","null","007","1/2",1e3],"answer":"d"}',
    }
    assert meaning(load_exam(write(content[form]))) == [("Which?", texts, ["007"])]


def test_two_to_26_options_in_one_file(write):
    letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    header = ",".join(f"Option {letter}" for letter in letters)
    rows = f'Long?,{",".join(letters.lower())},S\n"Two\nlines?",yes,no{"," * 24},B\n'
    exam = load_exam(write(f"Question,{header},Answer\n{rows}"))
    assert meaning(exam) == [
        ("Long?", list(letters.lower()), ["s"]),
        ("Two\nlines?", ["yes", "no"], ["no"]),
    ]
    assert [q.id for q in exam.questions] == ["1", "2"]


def test_a_blank_option_keeps_its_place(write):
    exam = load_exam(write("question,A,B,C,D,answer\nWhich?,w,,y,z,4\n"))
    assert (exam.questions[0].labels, exam.key) == (("A", "C", "D"), {"1": {"D"}})


@pytest.mark.parametrize(
    ("cell", "stem", "texts"),
    [
        ("Why? (A) x (B) y (C) both (A) and (B)", "Why?", ["x", "y", "both (A) and (B)"]),
        ("Area (A) is (A) m (B) n", "Area (A) is", ["m", "n"]),
        ("(1) a (2) b (3) c (4) d A. 1 B. 2 C. 3", "(1) a (2) b (3) c (4) d", ["1", "2", "3"]),
    ],
)
def test_marks_inside_the_text_do_not_split_it(cell, stem, texts, write):
    assert meaning(load_exam(write(f"question\tanswer key\n{cell}\tA\n")))[0][:2] == (stem, texts)


def test_a_script_s_tsv_keeps_its_quotation_marks(write):
    exam = load_exam(write('question\tA\tB\tanswer\n"Inertia" means\t"rest\tmass\tB\n'))
    assert meaning(exam) == [('"Inertia" means', ['"rest', "mass"], ["mass"])]


def test_other_columns_are_metadata(write):
    exam = load_exam(write("Subject,question,A,B,answer, School  Year\nphysics,Why?,x,y,A,7\n"))
    assert exam.metadata == {"1": {"subject": "physics", "school year": "7"}}


def test_sciq_is_shuffled_by_its_text_and_its_support_is_only_metadata(write):
    records = [
        {"question": f"Why {n}?", "distractor3": "c", "distractor1": "a", "distractor2": "b"}
        | {"correct_answer": "right", "support": "The answer is right."}
        for n in range(400)
    ]
    exam = load_exam(write(json.dumps(records)))
    assert all(right == ["right"] and len(texts) == 4 for _, texts, right in meaning(exam))
    assert all(70 < list(exam.key.values()).count({label}) < 130 for label in "ABCD")
    assert "The answer" not in repr(exam.questions)
    assert exam.metadata["1"] == {"support": "The answer is right."}
    turned = json.dumps(records[::-1], sort_keys=True)
    assert meaning(load_exam(write(turned)))[::-1] == meaning(exam)


def test_columns_maps_unusual_headers(write):
    path = write(
        table(["Nr.", "Frage, kurz", *"WXYZ", "Lösung"], lambda i, s, t, k: [i, s, *t, t[0]])
    )
    with pytest.raises(QABenchError, match=r'line 1: no column holds.*"Lösung".*--columns'):
        load_exam(path)
    options = ReadOptions(("stem=frage, kurz,options=W|X|Y|Z", "answer=Lösung"))
    exam = load_exam(path, options=options)
    assert (exam.questions[1].stem, exam.key) == (STEMS[1], {"q1": {"W"}, "q2": {"W"}})
    with pytest.raises(QABenchError, match='--columns names "Farge"'):
        load_exam(path, options=ReadOptions(("stem=Farge",)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("q2", "q1"), 'line 3: the id "q1" is also on line 2'),
        (CLEAN.replace("q2", ""), "line 3: the question has no id"),
        (CLEAN.replace('"', ""), "line 3: the row has 8 cells and the header has 7"),
        (CLEAN.replace("salt,", ""), "line 2: the row has 6 of the header's 7 cells"),
        (CLEAN.replace('mostly?"', "mostly?"), "line 3: a quotation mark is not closed"),
        (CLEAN.replace("answerC", "answerE"), "line 1: .* follows a gap"),
        (CLEAN.replace("id,", "question,"), 'line 1: columns 1 and 2 are both "question"'),
        (CLEAN.replace("iron,salt,café ice", ",,"), "line 2: .* has one option"),
        (CLEAN.splitlines()[0], "holds no questions"),
        ("", "holds no questions"),
        ("1,Why?,x,y,z,A\n2,How?,x,y,z,B\n", "With no header, each row must be a question"),
        (LAYOUTS["arc"].replace('"A"}\n', '"A"\n'), "line 1: this is not valid JSON"),
        (LAYOUTS["arc"] + "[1]", "line 3: this is not a question"),
        (LAYOUTS["arc"].replace('"B"', '"A"'), 'line 1: two options have the label "A"'),
        (f"[{LAYOUTS['arc']}", "no closing ]"),
        ("# my exam\n" + LAYOUTS["arc"], "line 1: this is not valid JSON"),
        (b"\xd0\xcf\x11\xe0", "old or encrypted Office file"),
    ],
    ids=lambda value: value[:25] if len(value) < 70 and isinstance(value, str) else "",
)
def test_a_flaw_is_named_with_its_file_and_line(content, message, write):
    name = "exam.jsonl" if "answerKey" in str(content) else "exam.csv"
    with pytest.raises(QABenchError, match=f"{name}.*{message}"):
        load_exam(write(content, name))


@pytest.mark.parametrize(
    "content",
    [
        '{"id": "d1", "contents": "Bees collect nectar."}\n',
        "id\ttext\nd1\tBees collect nectar.\n",
        '"A bee is an insect"\n"Iron, tin, zinc, and lead are metals"\n',
        "id,answer\nq1,A\n",
        "<?xml version='1.0'?><html></html>",
        b"\x00\xff\x00",
    ],
)
def test_a_corpus_is_not_taken_for_an_exam(content, write):
    assert not holds_exam(write(content))


def texts_of(exam):
    return [[option.text for option in question.options] for question in exam.questions]


@pytest.mark.parametrize("header", ["#", "Q#", "Q. No.", "Question #", "S.No", "Sr. No.", "№"])
def test_a_column_of_question_numbers_gives_the_ids(header, write):
    exam = load_exam(write(f"{header},Question,Option #1,Option #2,Answer #\n7,Why?,x,y,2\n"))
    assert exam.key == {"7": {"2"}}


@pytest.mark.parametrize("header", ["Opton C", "C", "Choice c"])
def test_a_last_option_under_another_kind_of_header_is_not_dropped(header, write):
    path = write(f"Question,Option A,Option B,{header},Answer\nWhy?,x,y,z,A\n")
    with pytest.raises(QABenchError, match=f'"{header}" looks like an option'):
        load_exam(path)
    named = ReadOptions(columns=(f"options=Option A|Option B|{header}",))
    assert texts_of(load_exam(path, options=named)) == [["x", "y", "z"]]


@pytest.mark.parametrize("stem", ["Why?", "The gas that plants take in from the air is"])
def test_a_topic_before_a_headerless_stem_is_not_the_stem(stem, write):
    with pytest.raises(QABenchError, match="With no header, each row must be a question"):
        load_exam(write(f"Biology,{stem},w,x,y,z,A\nPhysics,{stem},w,x,y,z,B\n"))


@pytest.mark.parametrize("form", ["{}. {}", "({}) {}", "{}){}", "{}、{}"])
def test_options_that_all_repeat_their_letter_lose_it(form, write):
    marked = table(
        ["question", *"ABCD", "answer"],
        lambda _, stem, texts, key: [stem, *map(form.format, "ABCD", texts), key],
    )
    assert texts_of(load_exam(write(marked))) == TEXTS


def test_one_question_s_initials_are_not_letters(write):
    rows = "question,A,B,answer\nA plant?,A. thaliana,B. subtilis,A\n"
    for content in (rows, rows + "Why?,x,y,B\n"):
        assert texts_of(load_exam(write(content)))[0] == ["A. thaliana", "B. subtilis"]


def test_the_file_s_own_separator_divides_each_cell_of_options(write):
    path = write('question,options,answer\nWhy?,"P(A|B); two\nlines",A\nHow?,x; y,B\n')
    assert texts_of(load_exam(path)) == [["P(A|B)", "two\nlines"], ["x", "y"]]


@pytest.mark.parametrize(
    "cell",
    [
        """['ice'\n "it's array(1)"]""",
        """[{'label': 'A', 'text': 'ice'}, {'label': 'B', 'text': "it's array(1)"}]""",
        """{"A": "ice", "B": "it's array(1)"}""",
        """{'text': array(['ice', "it's array(1)"],\n dtype=object), """
        """'label': array(['A', 'B'], dtype='<U1')}""",
    ],
)
def test_options_as_pandas_and_datasets_write_them_to_csv(cell, write):
    escaped = cell.replace('"', '""')
    exam = load_exam(write(f'question,choices,answerKey\nWhy?,"{escaped}",B\n'))
    assert (texts_of(exam), exam.key) == ([["ice", "it's array(1)"]], {"1": {"B"}})
