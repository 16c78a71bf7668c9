import pytest

from qa_bench.errors import QABenchError
from qa_bench.exams.datasets import load_exam, load_training


def xml(*grades, doctype="<!DOCTYPE xml [<!ELEMENT xml ANY>]>", body="Which?"):
    threads = "".join(
        f'<OrgQuestion ORGQ_ID="Q1"><OrgQSubject>Bank</OrgQSubject><OrgQBody>{body}</OrgQBody>'
        f'<Thread><RelQuestion RELQ_ID="R{rank}" RELQ_RANKING_ORDER="{rank}" '
        f'RELQ_RELEVANCE2ORGQ="{grade}"><RelQSubject>Tea &amp; {rank}</RelQSubject><RelQBody/>'
        f"</RelQuestion><RelComment><RelCText>said {rank}</RelCText></RelComment></Thread>"
        "</OrgQuestion>\n"
        for rank, grade in zip((10, 2, 7), grades, strict=True)
    )
    return f'<?xml version="1.0" encoding="utf-8"?>\n{doctype}\n<xml>\n{threads}</xml>\n'


def test_related_questions_are_options_in_the_search_engine_s_order(write):
    exam = load_exam(write(xml("PerfectMatch", "Irrelevant", "Relevant"), "a.xml"))
    (question,) = exam.questions
    assert (question.id, question.stem, question.labels) == (
        "Q1",
        "Bank Which?",
        ("R2", "R7", "R10"),
    )
    assert question.options[0].text == "Tea & 2"
    assert exam.key == {"Q1": {"R7", "R10"}}
    assert exam.text == ("said 10", "said 2", "said 7")


def test_a_question_may_have_no_relevant_candidate(write):
    assert load_exam(write(xml(*["Irrelevant"] * 3), "a.xml")).key == {"Q1": set()}


def test_the_test_key_comes_from_the_subtask_s_own_file(write):
    path = write(xml(*"???"), "test-input.xml")
    write("Q1\tR2_C1\t1\t1\ttrue\n", "test.xml.subtaskA.relevancy")
    assert load_exam(path).key is None
    lines = "Q1\tR2\t2\t0.5\tfalse\nQ1\tR7\t7\t0.14\ttrue\n"
    write(lines, "test.xml.subtaskB.relevancy")
    with pytest.raises(QABenchError, match='no line for "R10"'):
        load_exam(path)
    write(lines + "Q1\tR10\t10\t0.1\tfalse\n", "test.xml.subtaskB.relevancy")
    assert load_exam(path).key == {"Q1": {"R7"}}


@pytest.mark.parametrize("entity", ['SYSTEM "secret.txt"', '"ha ha"'])
def test_no_entity_is_expanded(entity, write):
    write("hidden", "secret.txt")
    content = xml(*"???", doctype=f"<!DOCTYPE xml [<!ENTITY e {entity}>]>", body="&e;")
    with pytest.raises(QABenchError, match="the XML declares an entity"):
        load_exam(write(content, "a.xml"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (xml("Relevant", "Good", "Relevant"), 'line 5: the relevance "Good"'),
        (xml(*"???", body="a & b"), "line 4: this is not valid XML"),
        (xml(*"???", body="<a>" * 100_000), "line 4: the XML nests over 256"),
        ('<?xml version="1.0"?><quiz/>', "no OrgQuestion"),
    ],
    ids=["grade", "syntax", "nesting", "other"],
)
def test_flaws(content, message, write):
    with pytest.raises(QABenchError, match=message):
        load_exam(write(content, "a.xml"))


@pytest.mark.parametrize(("split", "official"), [("dev", 0.7135), ("test", 0.7475)])
def test_the_search_engine_s_order_has_the_official_map(split, official, real_data):
    exam = load_exam(real_data / "semeval-2016", split)
    total = 0
    for question in exam.questions:
        ranks = [n for n, label in enumerate(question.labels, 1) if label in exam.key[question.id]]
        total += sum(found / rank for found, rank in enumerate(ranks, 1)) / max(len(ranks), 1)
    assert round(total / len(exam), 4) == official
    assert exam.answering == "ranking"


def test_training_brings_the_comments(real_data):
    assert 5000 < len(load_training(real_data / "semeval-2016").text) <= 6700
