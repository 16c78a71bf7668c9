"""Typed questions, GIFT and Moodle XML. All questions here are model-written."""

import re
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa_bench.errors import QABenchError
from qa_bench.exams.datasets import load_exam
from qa_bench.exams.formats import holds_exam

GAS = ("Which is a gas?", ["iron", "helium", "salt"], ["helium"])
RINGS = ("Which planet has rings?", ["Mars", "Venus", "Saturn"], ["Saturn"])


def seen(exam):
    return [
        (q.stem, [o.text for o in q.options], [o.text for o in exam.right(q)])
        for q in exam.questions
    ]


def parsed(suffix, text):
    with TemporaryDirectory() as folder:
        Path(folder, f"bank{suffix}").write_text(text, "utf-8")
        return seen(load_exam(Path(folder, f"bank{suffix}")))


def typed(head="{stem}", option="{L}) {text}", tail="ANSWER: {R}\n", between="\n"):
    out = []
    for n, (stem, texts, (right,)) in enumerate([GAS, RINGS], 1):
        key = "ABC"[texts.index(right)]
        fields = {"n": n, "stem": stem, "R": key, "r": key.lower(), "right": right}
        options = between.join(
            option.format(L=x, l=x.lower(), text=text, star="*" * (x == key))
            for x, text in zip("ABC", texts, strict=True)
        )
        out += [head.format(**fields), options, *[tail.format(**fields)] * bool(tail)]
    return "\n".join(out) + "\n"


NUMBERED = "{n}. {stem}"
FORMS = {
    "aiken": typed(),
    "no blank lines": typed(tail="ANSWER: {R}"),
    "no-break spaces": typed(tail="Correct answer : {R}").replace(" ", "\xa0"),
    "double spaced": typed().replace("\n", "\n\n"),
    "title": "Year 8, science, term 1\n\nAnswer all questions.\n\n" + typed(),
    "title above a number": "Year 8\nA. Multiple choice\n" + typed(NUMBERED, "  ({l}) {text}"),
    "wrapped": typed(NUMBERED).replace("planet has", "planet\n   has"),
    "number on its own line": typed("Question {n}\n{stem}", "{L}. {text}", "Correct answer: {r}"),
    "labelled stem": typed("Question: {stem}", "{L}: {text}", "Ans. ({r})\n---"),
    "q": typed("Q{n}) {stem}", "{l}.{text}", "Ans - {R}"),
    "text as answer": typed(tail="Answer: {right}.\n"),
    "letter and text": typed(tail="**Answer:** {R}) {right}\n"),
    "letter and reason": typed(tail="The correct answer is {R}. A book says so.\n"),
    "answer below": typed(tail="Answer:\n{R}\n"),
    "explained": typed(tail="Answer: {R}\nExplanation: It is,\nas all know.\n"),
    "explained tightly": typed(tail="Answer: {R}\nFeedback: It is."),
    "explained by option": typed(NUMBERED, tail="Answer: {R}\nExplanation:\nA) no\nB) maybe\n"),
    "remark": typed(tail="Answer: {R}\nA book says so.\n"),
    "numbered reasons": typed(NUMBERED, tail="Answer: {R}\nExplanation:\n1. This\n2. That\n"),
    "markdown": typed("**{n}. {stem}**", "- {L}) {text}", "\n**Answer: {R} is correct**\n"),
    "copied from a page": typed("{stem}\nSelect one:", tail="Feedback\nThe answer is: {right}\n"),
    "answer first": typed("{n}. {stem}\nAnswer: {R}", tail=""),
    "answer ends the line": typed(NUMBERED).replace("\nANSWER", " Answer"),
    "key as a table": typed(NUMBERED, tail="") + "\nKey\nQuestion\tAnswer\n1\tB\n2\tC\n",
    "test generator": typed(NUMBERED, "{l}.\t{text}", "\nANS: {R}\tPTS: 1\tDIF: Easy\n"),
    "star": typed("Title: T\n{n}) {stem}", "{star}{l}. {text}", ""),
    "star after": typed(NUMBERED, "{l}) {text} {star}", ""),
    "correct after": typed(NUMBERED, "{l}) {text}{star}", "").replace("*", " (correct)"),
    "one line of options": typed(NUMBERED, between=" "),
    "all on one line": typed(NUMBERED, "({L}) {text}", between=" ").replace("?\n", "? "),
    "chinese marks": typed("{n}、{stem}", "{L}．{text}", "【答案】{R}\n【解析】略", between="  "),
    "key at the end": typed(NUMBERED, tail="") + "\nAnswer key\n1. B\n2. C\n",
    "key on one line": typed(NUMBERED, tail="") + "Answers: 1-b, 2-c\n",
    "key with texts": typed(NUMBERED, tail="") + "ANSWERS:\n\n1) B - helium\n\n2) Saturn\n",
    "gift": "Which is a gas?{~iron =helium ~salt}\n\nWhich planet has rings? {~Mars~Venus=Saturn}",
    "gift as exported": (
        "// question: 0\n$CATEGORY: $course$/top/Science\n\n::a\\:1::"
        "[html]<p>Which is a gas?</p>{\n"
        "\t~<p>iron</p>#<p>No.</p>\n\t=<p>helium</p>#2 + 2 = 4\n\n\t~%-50%salt\n\t####Well\n}\n"
        "::a2::\nWhich planet has rings?\n{\n~%50%Mars\n~%0%Venus\n~%100%Saturn\n}\n"
    ),
    "moodle": '<?xml version="1.0"?>\n<quiz>'
    + "".join(
        f'<question type="multichoice"><questiontext format="html"><text><![CDATA[<p>{stem}&nbsp;'
        "</p>]]></text></questiontext>"
        + "".join(
            f'<answer fraction="{100 if text in right else -33.3}"><text>&lt;b&gt;{text}&lt;/b&gt;'
            "</text><feedback><text>So.</text></feedback></answer>"
            for text in texts
        )
        + "</question>"
        for stem, texts, right in (GAS, RINGS)
    )
    + "</quiz>",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_exam(form, write, caplog):
    for content in (FORMS[form], FORMS[form].replace("\n", "\r\n").encode("utf-16")):
        path = write(content, "bank.txt")
        assert seen(load_exam(path)) == [GAS, RINGS]
        assert holds_exam(path)
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


@pytest.mark.parametrize(
    ("text", "stem", "options", "right"),
    [
        ("A. thaliana is a\nA. weed\nB. tree\nANSWER: A", "A. thaliana is a", "weed|tree", "weed"),
        ("Who?\nA. John B. Watson\nB. Freud\nANSWER: B", "Who?", "John B. Watson|Freud", "Freud"),
        ("Type?\nA. B\nB. A\nC. AB\nAnswer: A", "Type?", "B|A|AB", "B"),
        ("Type?\nA. B\nB. A\nC. AB\nAnswer: AB", "Type?", "B|A|AB", "AB"),
        ("Pet?\nA) A fern\nB) A dog\nAnswer: A dog", "Pet?", "A fern|A dog", "A dog"),
        ("Two?\na) x\nb) y\nc) z\nAnswers: a, and c", "Two?", "x|y|z", "x|z"),
        ("Two?\na) x\nb) y\nc) z\nAnswer: a) x, c) z", "Two?", "x|y|z", "x|z"),
        ("All?\na) w\nb) x\nc) y\nd) z\nAnswer: A, B, C, D", "All?", "w|x|y|z", "w|x|y|z"),
        ("One?\na) x\nb) y\nc) a, b\nAnswer: c) a, b", "One?", "x|y|a, b", "a, b"),
        ("One?\na) w\tc) y\nb) x\td) z\nKey: c", "One?", "w|x|y|z", "y"),
        ("One?\na) w\nand so\nb) x\nMore\nAnswer: b", "One?", "w and so|x More", "x More"),
        ("Что?\nа) да\nб) нет\nОтвет: б", "Что?", "да|нет", "нет"),
        ("1. See:\n1. P\n2. Q\nTrue?\na) 1\nb) 2\nAns: b", "See:\n1. P\n2. Q\nTrue?", "1|2", "2"),
        ("See:\n1. P\n2. Q\nTrue?\na) 1\nb) 2\nAns: b", "See:\n1. P\n2. Q\nTrue?", "1|2", "2"),
        ("See:\na. P\nb. Q\nTrue?\nA) a\nB) b\nAns: A", "See:\na. P\nb. Q\nTrue?", "a|b", "a"),
        ("Is x^{T}?\nA) char *\nB) *p\nAnswer: A", "Is x^{T}?", "char *|*p", "char *"),
        ("Ice {=floats ~sinks} in water.", "Ice _____ in water.", "floats|sinks", "floats"),
        ("Two? {~%50%x ~%-100%y ~%50%z}", "Two?", "x|y|z", "x|z"),
        ("Law? {\n=E = mc\n~E = m\n}", "Law?", "E = mc|E = m", "E = mc"),
        ("One? {~B) y =A) x}", "One?", "x|y", "x"),
        ("::n:: Ice sinks. {FALSE#No.}", "Ice sinks.", "True|False", "False"),
        ("[html]10<sup>3</sup> is x<y? {=a ~b}", "10³ is x<y?", "a|b", "a"),
    ],
)
def test_what_only_looks_like_a_mark_stays_text(text, stem, options, right, write):
    exam = load_exam(write(text, "bank.txt"))
    assert seen(exam) == [(stem, options.split("|"), right.split("|"))]


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (
            "1. Explain rust.\n\n2. Which is a gas?\na) iron\nb) helium\nc) salt\nAnswer: b\n\n"
            "3. Name a gas.\nAnswer: neon\n4. Of ice:\na) Why?\nb) Draw it.\n\n5. Discuss.\n",
            r"4 of the 5 .*3 with no lettered options \(question 1 on line 1, .*1 in parts",
        ),
        (
            "Explain rust.\n\nWhich is a gas?\na) iron\nb) helium\nc) salt\nKey: b\n\nDraw ice.",
            r"2 of the 3 .*\(line 1, line 9\)",
        ),
        (
            "Why? {}\n\nWhen? {#1822:5}\n\nWho? {=Ada =Bo}\n\nPair. {=a -> b =c -> d}\n\n"
            "Which is a gas? {~iron =helium ~salt}\n\nHm? {~a ~b}",
            "5 of the 6 .*1 essay .*1 numerical .*1 short answer .*1 matching .*no right option",
        ),
        (
            FORMS["moodle"]
            .replace('e="multichoice"', 'e="essay"')
            .replace("essay", "multichoice", 1),
            r"1 of the 2 .*1 essay \(line 2\)",
        ),
    ],
    ids=["typed", "unnumbered", "gift", "moodle"],
)
def test_other_kinds_are_skipped_and_counted(text, note, write, caplog):
    assert seen(load_exam(write(text, "bank.txt"))) == [GAS]
    assert re.search(f"Skipped {note}", caplog.text)


def test_a_number_or_letter_in_a_stem_is_a_mark_only_if_the_others_have_one():
    bank = typed() + "3: 4 is what? (A)\nA) a ratio\nB) a sum\nANSWER: A"
    assert parsed(".txt", bank)[2][0] == "3: 4 is what? (A)"
    filled = parsed(".txt", typed("{n}. {stem}（{R}）", tail=""))
    assert filled == [(f"{stem}( )", *rest) for stem, *rest in (GAS, RINGS)]


def test_names_are_ids_and_a_category_is_the_subject(write):
    exam = load_exam(write(FORMS["gift as exported"], "bank.gift"))
    assert exam.metadata == {"a:1": {"subject": "Science"}, "a2": {"subject": "Science"}}


def test_a_passage_is_the_context_of_its_questions_and_other_long_text_is_named(write, caplog):
    passage = "Read the passage and answer questions 1-2.\nHelium floats."
    text = f"{passage}\n\n{typed(NUMBERED)}3. Third?\nA) x\nB) y\nANSWER: A\n"
    exam = load_exam(write(text, "bank.txt"))
    assert [question.context for question in exam.questions] == [passage, passage, ""]
    load_exam(write("Helium floats. " * 20 + "\n\n" + typed(NUMBERED), "bank.txt"))
    assert "Left out 1 long text" in caplog.text


def test_a_table_whose_cells_look_like_a_bank_is_a_table(write):
    table = 'question,answer\n"Which is a gas?\nA) iron\nB) helium\nC) salt\n",B\n'
    assert seen(load_exam(write(table, "exam.txt"))) == [GAS]
    with pytest.raises(QABenchError, match="--columns"):
        load_exam(write(table.replace("question,", "x,"), "exam.csv"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (typed().replace("ANSWER: C", ""), "line 7: the question has no answer"),
        (typed().replace("ANSWER: C", "ANSWER: E"), 'line 7: the answer "E" is not one of'),
        (typed().replace("ANSWER: C", "ANSWER: C) Mars"), 'line 7: the answer "C. Mars" is not'),
        (typed().replace("B) Venus", "C) Venus"), "line 7: the options are lettered A, C, C"),
        (typed().replace("A) Mars", "*A) Mars"), "line 7: option A is marked as right, but"),
        ("A? {=x ~y}\n\nB? {=x ~y\n\nC? {=x ~y}", "line 3: a brace has no partner"),
        ("::a:: Why? {}", "no multiple-choice questions, only 1 essay"),
        ("Just some words.", "A typed question has options such as"),
        (FORMS["moodle"].replace('"100"', '"all"'), 'line 2: the fraction "all" is not a number'),
        ("<quiz>" + "<a>" * 300, "nests over 256 deep"),
        ('<!DOCTYPE quiz [<!ENTITY a "b">]><quiz>&a;</quiz>', "declares an entity"),
    ],
    ids=range(11),
)
def test_a_flaw_is_named(text, message, write):
    with pytest.raises(QABenchError, match=f"bank.txt.*{message}"):
        load_exam(write(text, "bank.txt"))


def banks(texts):
    question = st.lists(texts, min_size=2, max_size=6, unique_by=str.casefold).flatmap(
        lambda options: st.tuples(
            texts, st.just(options), st.sets(st.sampled_from(range(len(options))), min_size=1)
        )
    )
    return st.lists(question, min_size=1, max_size=4)


def expected(bank):
    return [(stem, texts, [texts[n] for n in sorted(right)]) for stem, texts, right in bank]


WORDS = st.sampled_from(
    ["ice", "3.5", "Vitamin C", "x = 2", "é", "水", "a.m.", "answer key to", "?"]
)


@given(
    banks(st.lists(WORDS, min_size=1, max_size=4).map(" ".join)),
    st.sampled_from(["", "{}. ", "Q{}: ", "({}) ", "Question {}\n"]),
    st.sampled_from(["{}) ", "{}. ", "({}) ", "\t{}.\t", "[{}] "]),
    st.sampled_from(["ABCDEF", "abcdef"]),
    st.sampled_from(["ANSWER: ", "Correct answer - ", "ans:"]),
    st.sampled_from(["\n", "\n\n", " \n"]),
)
def test_a_typed_bank_reads_back(bank, number, mark, letters, answer, end):
    lines = []
    for n, (stem, texts, right) in enumerate(bank, 1):
        lines.append(number.format(n) + stem)
        lines += (mark.format(x) + text for x, text in zip(letters, texts, strict=False))
        lines.append(answer + ", ".join(letters[at] for at in right))
    assert parsed(".txt", end.join(lines)) == expected(bank)


@given(
    banks(st.text("xn~=#{}:\\/\n é", min_size=1, max_size=8).map(lambda text: f"é{text}".strip())),
    st.sampled_from(["", " ", "\n", "\n\t"]),
    st.sampled_from(["", "::name::", "// a {comment\n", "[plain]"]),
    st.sampled_from(["", "#So."]),
)
def test_a_gift_bank_reads_back(bank, gap, head, feedback):
    def escaped(text):
        return re.sub(r"[\\~=#{}:]", r"\\\g<0>", text).replace("\n", "\\n")

    questions = []
    for stem, texts, right in bank:
        yes = "=" if len(right) == 1 else f"~%{100 / len(right):.3f}%"
        marked = ((yes if n in right else "~") + escaped(t) + feedback for n, t in enumerate(texts))
        questions.append(f"{head}{escaped(stem)}{{{gap}{gap.join(marked)}{gap}}}")
    assert parsed(".gift", "\n\n".join(questions)) == expected(bank)


PIECES = [
    "\n",
    "\n",
    "\n",
    " ",
    "A) ",
    "B) ",
    "b. ",
    "*",
    "1. ",
    "2. ",
    "Answer: ",
    "Answers",
    "B",
    "x?",
]
PIECES += [
    "Note",
    "Explanation:",
    "Passage",
    "{",
    "}",
    "~",
    "=",
    "#",
    "%50%",
    "::",
    "\\",
    "[html]",
    "<p>",
]


@pytest.mark.parametrize("suffix", [".txt", ".gift"])
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_any_text_is_read_or_refused(suffix, text):
    with suppress(QABenchError):
        assert all(stem and len(options) > 1 for stem, options, _ in parsed(suffix, text))


@pytest.mark.parametrize("heading", ["Justification", "Why", "Solution"])
def test_an_explanation_before_the_answer_is_no_part_of_an_option(write, heading):
    text = f"1. Which is a gas?\nA. iron\nB. helium\n{heading}: helium is noble.\nAnswer: B\n"
    exam = load_exam(write(text, "bank.txt"))
    assert [option.text for option in exam.right(exam.questions[0])] == ["helium"]


def test_a_list_of_answers_may_be_in_parts(write):
    part = "1. One{0}?\nA. x\nB. y\n2. Two{0}?\nA. x\nB. y\n"
    key = "Answer key\nPart I\n1. A\n2. B\nPart II\n1. B\n2. A\n"
    text = f"Part I\n{part.format(1)}Part II\n{part.format(2)}\n{key}"
    assert ["".join(key) for key in load_exam(write(text, "bank.txt")).key.values()] == list("ABBA")


def test_a_gift_bank_that_always_begins_with_the_right_option_is_shuffled(write):
    exam = load_exam(write("".join(f"Q{n}? {{=yes ~no ~maybe}}\n\n" for n in range(24)), "b.gift"))
    assert {exam.right(question)[0].text for question in exam.questions} == {"yes"}
    assert len(set(exam.key.values())) == 3


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (
            "Ann has a dog. It is Rex. He runs.\n\n1. Who?\nA. Rex\nB. Max\nAnswer: A\n",
            "Left out 1",
        ),
        ("Ann has a dog. " * 9 + "\nquestion,A,B,answer\nWho?,Rex,Max,A\n", "above the header"),
        ("question,A,B,answer,gold\nWho?,Rex,Max,A,B\n", '"gold" differs'),
        ("question,A,B,answer\n" + "".join(f"{n}?,x,y,A\n" for n in range(10)), "always the first"),
    ],
)
def test_what_may_be_misread_gets_a_note(cli, write, text, note):
    assert note in cli("convert", write(text, "exam.txt")).stderr
