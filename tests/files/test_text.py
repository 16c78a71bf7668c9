"""Bytes to text, in the encodings that people save in."""

import gzip
import logging

import pytest

import qa_bench as qb

HEADER = "id,question,answerA,answerB,correctAnswer\n"
WESTERN = [
    "5 µm at 25°C",
    "Newton’s Größe",
    "Il cielo è blu",
    "£5",
    "3 × 4 ± 1",
    "Ampère",
    "BM25 à",
]
STEMS = [
    *((stem, "cp1252") for stem in WESTERN),
    ("Какой орган качает кровь по всему телу?", "cp1251"),
    ("Какой орган качает кровь по всему телу?", "koi8-r"),
    ("Który narząd tłoczy krew? Wątroba śledziona czy płuca?", "cp1250"),
    ("Który narząd tłoczy krew? Wątroba śledziona czy płuca?", "iso8859-2"),
    ("Ποιο όργανο αντλεί το αίμα στο σώμα", "cp1253"),
    ("水の化学式は何ですか", "cp932"),
    ("水的化学式是什么？", "gb18030"),
    ("水的化學式是什麼？", "big5"),
    ("물의 화학식은 무엇입니까?", "cp949"),
    *(("∮∂²ψ⊗∑√≠ 🧪 水", name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32")),
]


def save(folder, stem, encoding, plain_rows=0):
    rows = (f"p{n},Which gas do plants take in {n}?,air,CO2,B\n" for n in range(plain_rows))
    path = folder / "quiz.csv"
    path.write_bytes(f"{HEADER}{''.join(rows)}q,{stem},yes,no,A\n".encode(encoding))
    return path


@pytest.mark.parametrize(("stem", "encoding"), STEMS)
def test_an_exam_reads_rightly_and_a_guess_other_than_utf_is_announced(
    stem, encoding, tmp_path, caplog
):
    caplog.set_level(logging.INFO, "qa_bench")
    assert qb.load_exam(save(tmp_path, stem, encoding)).questions[0].stem == stem
    assert ("add --encoding" in caplog.text) != encoding.startswith("utf")


@pytest.mark.parametrize(("stem", "encoding"), [STEMS[2], STEMS[3], STEMS[7], STEMS[-5]])
def test_the_only_accent_may_lie_far_into_the_file(stem, encoding, tmp_path):
    assert qb.load_exam(save(tmp_path, stem, encoding, 6000)).questions[-1].stem == stem


def test_the_flag_overrides_the_guess(tmp_path):
    path = save(tmp_path, "Привет", "cp866")
    assert (
        qb.load_exam(path, reading=qb.ReadOptions(encoding="cp866")).questions[0].stem == "Привет"
    )


@pytest.mark.parametrize(
    ("content", "encoding", "message"),
    [
        ("café".encode("cp1252"), "utf-8", "is not utf-8 text"),
        (bytes(range(256)), None, "--encoding"),
        (gzip.compress(HEADER.encode())[:-12], None, "gzip file is damaged"),
    ],
    ids=["wrong flag", "binary", "cut short"],
)
def test_what_is_not_text_gets_a_message(content, encoding, message, tmp_path):
    (tmp_path / "quiz.csv").write_bytes(content)
    with pytest.raises(qb.QABenchError, match=message):
        qb.load_exam(tmp_path / "quiz.csv", reading=qb.ReadOptions(encoding=encoding))
