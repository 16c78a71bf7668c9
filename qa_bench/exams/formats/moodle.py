"""Moodle's two formats: its XML, and GIFT, as in `::name:: Which is a gas? {~iron =helium}`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from qa_bench.errors import QABenchError
from qa_bench.exams.bank import PICTURE, Bank
from qa_bench.exams.draft import Draft, quoted
from qa_bench.exams.files import ExamFile
from qa_bench.exams.formats.table import is_bank
from qa_bench.files.markup import html_text
from qa_bench.files.text import extension

_TAG = re.compile(r"</[a-z]\w*>|<(br|img)\b", re.IGNORECASE)
# The last two are plugins' names for a choice of several options.
_CHOICES = ("multichoice", "truefalse", "multichoiceset", "oumultiresponse")
_KINDS = {"shortanswer": "short answer", "multianswer": "cloze"}

# While a question is taken apart, a lone surrogate stands for each escaped character. No decoded
# text holds one.
_ESCAPES = {character: chr(0xD800 + n) for n, character in enumerate("\\~=#{}:n")}
_RESTORED = {ord(hidden): "\n" if c == "n" else c for c, hidden in _ESCAPES.items()}
_ESCAPE = re.compile(r"\\([\\~=#{}:n])")
_SIGN = re.compile(
    r"^[ \t]*+(\$CATEGORY:|::[^:\n]++::[^{}]{0,2000}+\{\s*+[~=#}TF])"
    r"|(?<![\\^_])\{\s*+(=[^{}~]++~|~[^{}=%]++[=%]|~\s*+%)"
    r"|[.?]\s?\{(T|F|TRUE|FALSE)\}[ \t]*+$",
    re.MULTILINE,
)
_NAME = re.compile(r"::(.*?)::", re.DOTALL)
_FORMAT = re.compile(r"\s*\[(html|moodle|plain|markdown)\]")
_OPTION = re.compile(r"([~=])\s*(?:%(-?\d+(?:[.,]\d*)?)%)?([^#]*)")
# From the strictest: people leave the = of "E = mc²" unescaped, which need not start an option.
_BETWEEN = [re.compile(f"{gap}(?=[~=])") for gap in (r"\n[ \t]*+", r"\s", "(?!^)")]
_CATEGORY = "$CATEGORY:"


def is_xml(file: ExamFile) -> bool:
    return file.is_xml and bool(re.search(r"<quiz[\s>]", file.start))


def xml_drafts(file: ExamFile) -> list[Draft]:
    bank = Bank(file)
    for question in file.xml.iter("question"):
        kind, place = question.get("type", "").lower(), f"line {question.sourceline}"
        if kind == "category":
            bank.enter(question.findtext("category/text", ""))
        elif kind in _CHOICES:
            choices = [(_xml_text(x), _weight(x, file.path)) for x in question.findall("answer")]
            if kind == "truefalse":
                choices = [(text.capitalize(), weight) for text, weight in choices]
            name = question.findtext("idnumber") or question.findtext("name/text", "")
            several = question.findtext("single", "").strip().lower() in ("false", "0")
            stem = _xml_text(question.find("questiontext"))
            single = kind in _CHOICES[:2] and not several
            bank.add_weighted(place, name.strip(), stem, choices, single)
        else:
            bank.skip(place, _KINDS.get(kind, kind or "of no type"))
    return bank.drafts()


def _xml_text(element: Any) -> str:
    from lxml.etree import tostring

    if element is None or (text := element.find("text")) is None:
        return ""
    # In a file that was written by hand, HTML may stand outside CDATA, as elements.
    markup = (text.text or "") + "".join(tostring(child, encoding=str) for child in text)
    return _shown_text(markup, "html" if len(text) else element.get("format", ""))


def _weight(answer: Any, path: Path) -> float:
    fraction = answer.get("fraction") or "0"
    try:
        return float(fraction.replace(",", "."))
    except ValueError:
        raise QABenchError(
            f"{path}, line {answer.sourceline}: the fraction {quoted(fraction)} is not a number. "
            "Give a right answer 100 and a wrong one 0."
        ) from None


def is_gift(file: ExamFile) -> bool:
    named = extension(file.path) == ".gift"
    return is_bank(file, lambda start: named or bool(_SIGN.search("".join(start))))


def is_only_gift(file: ExamFile) -> bool:
    """Whether it is a bank, and not a text in which some formula or code looks like GIFT."""
    whole = "".join(file.lines)
    return 2_000 * len(_SIGN.findall(whole)) > len(whole)


def gift_drafts(file: ExamFile) -> list[Draft]:
    bank = Bank(file)
    for number, question in _questions(file.lines, file.path):
        if question.startswith(_CATEGORY):
            bank.enter(question.removeprefix(_CATEGORY).translate(_RESTORED))
        else:
            _add(bank, f"line {number}", question)
    return bank.drafts()


def _questions(text: Sequence[str], path: Path) -> Iterator[tuple[int, str]]:
    """Blank lines divide questions. One inside braces, or one that is missing, does no harm."""
    held: list[tuple[int, str]] = []
    opened = closed = 0

    def take(count: int) -> Iterator[tuple[int, str]]:
        if count:
            yield held[0][0], "\n".join(line for _, line in held[:count])
            del held[:count]

    for number, typed in enumerate([*text, ""], 1):
        line = _ESCAPE.sub(lambda match: _ESCAPES[match[1]], typed.strip())
        if line.startswith("//"):
            continue
        only_name = len(held) == 1 and _NAME.fullmatch(held[0][1])
        if not opened and (line.startswith(("::", _CATEGORY)) or not (line or only_name)):
            yield from take(len(held))
            closed = 0
        elif not opened and "{" in line:
            yield from take(closed)
            closed = 0
        if line:
            held.append((number, line))
        if line.startswith(_CATEGORY):
            yield from take(len(held))
            continue
        for brace in re.findall("[{}]", line):
            if (brace == "{") == bool(opened):
                raise _unpaired(path, opened or number)
            opened, closed = (number, closed) if brace == "{" else (0, len(held))
    if opened:
        raise _unpaired(path, opened)


def _unpaired(path: Path, number: int) -> QABenchError:
    return QABenchError(
        f"{path}, line {number}: a brace has no partner. Put the answers between {{ and }}, and "
        "write \\{ or \\} for a brace in the text."
    )


def _add(bank: Bank, place: str, question: str) -> None:
    name = ""
    if named := _NAME.match(question):
        name, question = named[1].translate(_RESTORED).strip(), question[named.end() :]
    before, *rest = re.split("[{}]", question)
    if len(rest) != 2:
        bank.skip(place, "with several pairs of braces" if rest else "description")
        return
    answers, after = rest[0].partition("####")[0].strip(), rest[1]
    format_ = given[1] if (given := _FORMAT.match(before)) else ""
    stem = _gift_text(f"{before}_____{after}" if after.strip() else before, format_)
    if (truth := answers.partition("#")[0].strip().upper()) in ("T", "TRUE", "F", "FALSE"):
        bank.add_true_false(place, name, stem, truth[0] == "T")
    elif not answers or answers[0] == "#":
        bank.skip(place, "numerical" if answers else "essay")
    elif "~" not in answers:
        bank.skip(place, "matching" if "->" in answers else "short answer")
    else:
        choices = [(_gift_text(text, format_), weight) for text, weight in _choices(answers)]
        bank.add_weighted(place, name, stem, choices, single="=" in answers)


def _choices(answers: str) -> list[tuple[str, float]]:
    """Each option's text, without its feedback, and its credit in percent."""
    for between in _BETWEEN:
        parts = between.split(answers if answers[0] in "~=" else f"~{answers}")
        choices = [
            (match[3], float(match[2].replace(",", ".")) if match[2] else 100 * (match[1] == "="))
            for match in map(_OPTION.match, parts)
            if match
        ]
        if any(weight > 0 for _, weight in choices) and not any("~" in p[1:] for p in parts):
            break
    return choices


def _gift_text(text: str, format_: str) -> str:
    if given := _FORMAT.match(text):
        text, format_ = text[given.end() :], given[1]
    return _shown_text(text.translate(_RESTORED), format_)


def _shown_text(text: str, format_: str) -> str:
    """Moodle's default format may hold HTML too, but there a lone <p> is likelier to be meant."""
    text = text.strip()
    if format_ != "html" and (format_.startswith("plain") or not _TAG.search(text)):
        return text
    return html_text(text, PICTURE) or text * (not re.search(r"</\w+>", text))
