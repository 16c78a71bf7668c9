"""The limits on what a file may hold."""

import gzip
import json
import tracemalloc

import pytest

from qa_bench import QABenchError, load_exam
from qa_bench.files.limits import MAX_CELL, MAX_LINE

ENGLISH = "id,question,answerA,answerB,correctAnswer\n1,Which gas do plants take in?,air,CO2,B\n"


@pytest.fixture
def write(tmp_path):
    def write(content, name="exam.txt"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


def test_json_cannot_bring_in_what_utf_8_cannot_store(write):
    record = {"question": "a\ud800b\0", "options": ["🧪", "y"], "\udc00": ["\udc00"]}
    exam = load_exam(write(json.dumps(record)))
    assert exam.questions[0].stem == "a\ufffdb\ufffd"
    assert "🧪".encode() in json.dumps(list(exam.records()), ensure_ascii=False).encode()


def test_a_gzip_bomb_is_refused_in_little_memory(write):
    path = write(gzip.compress((b"a," + b"b" * 97 + b"\n") * 100_000) * 1000, "exam.csv.gz")
    tracemalloc.start()
    with pytest.raises(QABenchError, match="unpacks to over 100 MB"):
        load_exam(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000_000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: "x" * (MAX_LINE + 1), "line 1: the line is over the limit"),
        (lambda: f"{ENGLISH}2,{'x' * (MAX_CELL + 1)},a,b,A\n", "line 3: .* over the limit"),
        (lambda: json.dumps({"question": "?", "options": ["x"] * 1001}), "1,001 options"),
        (lambda: '{"a":' * 40 + "1" + "}" * 40, "nests over 32"),
        (lambda: "[" * 1_000_000, "nests over 32"),
        (lambda: "a," * 3000, "over 2,000 columns"),
    ],
    ids=["line", "cell", "options", "nesting", "deep nesting", "columns"],
)
def test_past_a_limit(content, message, write):
    with pytest.raises(QABenchError, match=message):
        load_exam(write(content()))
