"""When two pieces of an exam count as the same text."""

import re
import unicodedata

from qa_bench.audit.findings import Finding, Flag
from qa_bench.exam import Exam, Question

_HAN = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_HAN}]|\d+(?:[.,]\d+)*|[^\W\d_{_HAN}]+")
# Case tells Co from CO and mW from MW, and it is all that tells genotypes such as AaBb apart.
_CASELESS = re.compile(r"\b(?!(?:([a-z])\1)+\b)(?:[^\W\d_]{3,}\b|an?(?= [a-z]{3}))", re.IGNORECASE)


def words(text: str) -> list[str]:
    """Lower-case words and numbers. Each Chinese character is a word."""
    return _WORD.findall(folded(text))


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def plain(text: str) -> str:
    """Text without the differences that cannot matter: spacing, a last full stop, words' case."""
    spaced = " ".join(unicodedata.normalize("NFC", text).split())
    spaced = spaced.removesuffix(".").removesuffix("。")
    return spaced if spaced.islower() else _CASELESS.sub(lambda word: word[0].lower(), spaced)


def answer_text(exam: Exam, question: Question) -> str:
    return " / ".join(option.text for option in exam.right(question))


def flag(finding: Finding, exam: Exam, question: Question, **detail: object) -> Flag:
    about = {"id": question.id, "stem": question.stem, "answer": answer_text(exam, question)}
    return Flag.model_validate({"finding": finding, **about, **detail})
