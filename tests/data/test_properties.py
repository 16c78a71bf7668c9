"""Any exam survives writing and reading; a damaged file gives a message, never a traceback."""

import csv
import gzip
import io
import json
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Option, Question
from qa_bench.exams.datasets import load_exam
from qa_bench.exams.formats import holds_exam
from qa_bench.exams.formats.json_records import canonical_lines

AWKWARD = st.sampled_from(["None", "007", "1e3", "B", "2", '"', "a,b;c|d", "(A) x", "x\ny", "🧪"])
ANY = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8) | AWKWARD
# Tables trim their cells, and a workbook cannot hold control characters.
CELL = st.text(st.characters(categories=["L", "N", "P", "Sm", "Zs"]), max_size=8) | AWKWARD
CELL = CELL.map(str.strip).filter(lambda text: text and not text.startswith(("=", "#")))


@st.composite
def exams(draw, text, free):
    """With `free`, labels are any text and a question may have no right option."""
    questions, key = [], {}
    for id_ in draw(st.lists(text.filter(bool), min_size=1, max_size=4, unique=True)):
        labels = "ABCDE"[: draw(st.integers(2, 5))]
        if free:
            labels = draw(st.lists(text.filter(bool), min_size=2, max_size=4, unique=True))
        options = tuple(Option(label, draw(text)) for label in labels)
        questions.append(Question(id_, draw(text.filter(str.strip)), options))
        key[id_] = draw(st.frozensets(st.sampled_from(labels), min_size=not free))
    metadata = {id_: {"topic": draw(text)} for id_ in key}
    return Exam("exam", "", tuple(questions), key if draw(st.booleans()) else None, metadata)


def rows(exam):
    yield ["id", "question", *(f"answer{x}" for x in "ABCDE"), "correctAnswer", "topic"]
    for q in exam.questions:
        texts = [option.text for option in q.options] + [""] * (5 - len(q.options))
        answer = ",".join(option.label for option in exam.right(q))
        yield [q.id, q.stem, *texts, answer, exam.metadata[q.id]["topic"]]


def as_delimited(exam, separator=",", encoding="utf-8"):
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows(rows(exam))
    return out.getvalue().encode(encoding)


def as_xlsx(exam):
    book, out = Workbook(), io.BytesIO()
    for row in rows(exam):
        book.active.append(row)
    book.save(out)
    return out.getvalue()


def as_parquet(exam):
    out = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(list(exam.records())), out)
    return out.getvalue()


def as_arrow(exam):
    table, out = pa.Table.from_pylist(list(exam.records())), io.BytesIO()
    with pa.ipc.new_stream(out, table.schema) as writer:
        writer.write_table(table)
    return out.getvalue()


FORMS = {
    "canonical": lambda exam: "".join(canonical_lines(exam)).encode(),
    "json list": lambda exam: json.dumps(list(exam.records()), indent=1).encode(),
    "csv": as_delimited,
    "tsv in utf-16": lambda exam: as_delimited(exam, "\t", "utf-16"),
    "gzip with semicolons": lambda exam: gzip.compress(as_delimited(exam, ";"), mtime=0),
    "xlsx": as_xlsx,
    "parquet": as_parquet,
    "arrow": as_arrow,
}
SAMPLE = Exam(
    "exam",
    "",
    tuple(Question(f"q{n}", "Café?", (Option("A", "x"), Option("B", "y"))) for n in (1, 2)),
    {"q1": {"A"}, "q2": {"B"}},
    {"q1": {"topic": "a"}, "q2": {"topic": "b"}},
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | AWKWARD,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["text", "label", "stem", "choices"]), inner)
    ),
    max_leaves=6,
)


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=30)
@given(data=st.data())
def test_any_exam_survives(form, write, data):
    free = form in ("canonical", "json list", "parquet", "arrow")
    exam = data.draw(exams(ANY if free else CELL, free))
    assert replace(load_exam(write(FORMS[form](exam), "exam")), name="exam") == exam


def reads_or_refuses(path):
    assert holds_exam(path) in (True, False)
    try:
        exam = load_exam(path)
    except QABenchError as error:
        assert str(path) in str(error)
    else:
        path.write_bytes(FORMS["canonical"](exam))
        assert load_exam(path) == exam


@pytest.mark.parametrize("form", FORMS)
@given(at=st.floats(0, 1), cut=st.sampled_from([0, 1, 9, 10**6]), patch=st.binary(max_size=3))
def test_a_damaged_file_gives_no_traceback(form, write, at, cut, patch):
    whole = FORMS[form](SAMPLE)
    start = int(at * len(whole))
    reads_or_refuses(write(whole[:start] + patch + whole[start + cut :], "exam"))


@settings(max_examples=150)
@given(
    st.fixed_dictionaries(
        {"question": st.just("Why?") | JSON, "choices": st.just(["x", "y"]) | JSON},
        optional=dict.fromkeys(["id", "answer", "metadata", "options", "distractor1"], JSON),
    )
)
def test_json_of_any_shape_gives_no_traceback(write, record):
    reads_or_refuses(write(json.dumps(record), "exam.json"))
