"""Encodings, and the limits on what a file may hold."""

import gzip
import json
import logging
import tracemalloc

import pytest

from qa_bench.errors import QABenchError
from qa_bench.exams.datasets import load_exam
from qa_bench.exams.files import read_lines
from qa_bench.files.limits import MAX_CELL, MAX_LINE


def read_text(path, encoding=None):
    return "".join(read_lines(path, encoding))


ENGLISH = "id,question,answerA,answerB,correctAnswer\n1,Which gas do plants take in?,air,CO2,B\n"


@pytest.mark.parametrize("padding", [1, 20_000])
@pytest.mark.parametrize(
    ("line", "encoding", "announced"),
    [
        ("2,A cell is 5 µm wide at 25°C,yes,no,A", "cp1252", "Windows-1252"),
        ("2,Which is Newton’s law?,Ångström,Größe,A", "cp1252", "Windows-1252"),
        ("2,水的化学式是什么？,氢,氧,A", "gb18030", "GB18030"),
        ("2,∮∂²ψ⊗∑√≠?,🧪,±×÷,A", "utf-8", None),
        ("2,水的化学式是什么？,🧪,氧,A", "utf-16", None),
    ],
)
def test_a_guess_other_than_utf_is_announced(line, encoding, announced, padding, write, caplog):
    text = f"{ENGLISH * padding}{line}\n{ENGLISH}"
    with caplog.at_level(logging.INFO, "qa_bench"):
        assert read_text(write(text.encode(encoding))) == text
    assert f"as {announced}" in caplog.text if announced else not caplog.text


def test_the_flag_overrides_the_guess(write):
    assert read_text(write("Привет".encode("koi8-r")), "koi8-r") == "Привет"
    assert read_text(write("a".encode("utf-8-sig")), "UTF8") == "a"


@pytest.mark.parametrize(
    ("content", "encoding", "message"),
    [
        ("café".encode("cp1252"), "utf-8", "is not utf-8 text"),
        (b"\x81\x20\x8d\x20\xff", None, "--encoding"),
        (ENGLISH.encode("utf-16-le"), None, "--encoding utf-16-le"),
        (gzip.compress(ENGLISH.encode())[:-12], None, "gzip file is damaged"),
    ],
    ids=["wrong flag", "binary", "no mark", "cut short"],
)
def test_what_is_not_text_gets_a_message(content, encoding, message, write):
    with pytest.raises(QABenchError, match=message):
        read_text(write(content), encoding)


def test_json_cannot_bring_in_what_utf_8_cannot_store(write):
    record = {"question": "a\ud800b\0", "options": ["🧪", "y"], "\udc00": ["\udc00"]}
    exam = load_exam(write(json.dumps(record)))
    assert exam.questions[0].stem == "a\ufffdb\ufffd"
    assert "🧪".encode() in json.dumps(list(exam.records()), ensure_ascii=False).encode()


def test_a_gzip_bomb_is_refused_in_little_memory(write):
    path = write(gzip.compress(b"a,b\n" * 2_500_000) * 1000, "exam.csv.gz")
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
