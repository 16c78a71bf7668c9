"""Moodle XML."""

from pathlib import Path
from xml.etree.ElementTree import Element

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam
from qa_bench.exams.assembly import assemble
from qa_bench.exams.banks.bank import Bank
from qa_bench.exams.banks.rich_text import shown_text
from qa_bench.exams.draft import quoted
from qa_bench.exams.xml_tree import read_xml
from qa_bench.files.options import ReadOptions

# The last two are plugins' names for a choice of several options.
_CHOICES = ("multichoice", "truefalse", "multichoiceset", "oumultiresponse")
_KINDS = {"shortanswer": "short answer", "multianswer": "cloze"}


def holds_exam(path: Path, options: ReadOptions) -> bool:
    return True


def read_exam(path: Path, options: ReadOptions) -> Exam:
    bank = Bank(path)
    for question in read_xml(path, options.encoding).iter("question"):
        kind, place = question.get("type", "").lower(), question.attrib["place"]
        if kind == "category":
            bank.enter(question.findtext("category/text", ""))
        elif kind in _CHOICES:
            choices = [
                (_text(answer), _weight(answer, path)) for answer in question.findall("answer")
            ]
            if kind == "truefalse":
                choices = [(text.capitalize(), weight) for text, weight in choices]
            name = question.findtext("idnumber") or question.findtext("name/text", "")
            bank.add_weighted(place, name.strip(), _text(question.find("questiontext")), choices)
        else:
            bank.skip(place, _KINDS.get(kind, kind or "of no type"))
    return assemble(bank.drafts(), path, options)


def _text(element: Element | None) -> str:
    if element is None or (text := element.find("text")) is None:
        return ""
    # In a file that was written by hand, HTML may stand outside CDATA, as elements.
    return shown_text(_markup(text), "html" if len(text) else element.get("format", ""))


def _markup(element: Element) -> str:
    inner = (f"<{c.tag}>{_markup(c)}</{c.tag}>{c.tail or ''}" for c in element)
    return (element.text or "") + "".join(inner)


def _weight(answer: Element, path: Path) -> float:
    fraction = answer.get("fraction") or "0"
    try:
        return float(fraction.replace(",", "."))
    except ValueError:
        raise QABenchError(
            f"{path}, {answer.attrib['place']}: the fraction {quoted(fraction)} is not a number. "
            "Give a right answer 100 and a wrong one 0."
        ) from None
