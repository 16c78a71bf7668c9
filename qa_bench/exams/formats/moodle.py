"""Moodle XML."""

import re
from pathlib import Path
from typing import Any

from qa_bench.errors import QABenchError
from qa_bench.exams.bank import Bank, shown_text
from qa_bench.exams.draft import Draft, quoted
from qa_bench.exams.files import ExamFile

EXTENSIONS: tuple[str, ...] = (".xml",)

# The last two are plugins' names for a choice of several options.
_CHOICES = ("multichoice", "truefalse", "multichoiceset", "oumultiresponse")
_KINDS = {"shortanswer": "short answer", "multianswer": "cloze"}


def claims(file: ExamFile) -> bool:
    return file.is_xml and bool(re.search(r"<quiz[\s>]", file.start))


def is_only(file: ExamFile) -> bool:
    return True


def drafts(file: ExamFile) -> list[Draft]:
    bank = Bank(file)
    for question in file.xml.iter("question"):
        kind, place = question.get("type", "").lower(), f"line {question.sourceline}"
        if kind == "category":
            bank.enter(question.findtext("category/text", ""))
        elif kind in _CHOICES:
            choices = [(_text(x), _weight(x, file.path)) for x in question.findall("answer")]
            if kind == "truefalse":
                choices = [(text.capitalize(), weight) for text, weight in choices]
            name = question.findtext("idnumber") or question.findtext("name/text", "")
            several = question.findtext("single", "").strip().lower() in ("false", "0")
            stem = _text(question.find("questiontext"))
            single = kind in _CHOICES[:2] and not several
            bank.add_weighted(place, name.strip(), stem, choices, single)
        else:
            bank.skip(place, _KINDS.get(kind, kind or "of no type"))
    return bank.drafts()


def _text(element: Any) -> str:
    from lxml.etree import tostring

    if element is None or (text := element.find("text")) is None:
        return ""
    # In a file that was written by hand, HTML may stand outside CDATA, as elements.
    markup = (text.text or "") + "".join(tostring(child, encoding=str) for child in text)
    return shown_text(markup, "html" if len(text) else element.get("format", ""))


def _weight(answer: Any, path: Path) -> float:
    fraction = answer.get("fraction") or "0"
    try:
        return float(fraction.replace(",", "."))
    except ValueError:
        raise QABenchError(
            f"{path}, line {answer.sourceline}: the fraction {quoted(fraction)} is not a number. "
            "Give a right answer 100 and a wrong one 0."
        ) from None
