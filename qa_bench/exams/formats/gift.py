"""Moodle's GIFT: `::name:: Which is a gas? {~iron =helium}`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from qa_bench.errors import QABenchError
from qa_bench.exams.bank import Bank, shown_text
from qa_bench.exams.draft import Draft
from qa_bench.exams.files import ExamFile
from qa_bench.exams.formats.table import is_bank
from qa_bench.files.text import extension

EXTENSIONS: tuple[str, ...] = (".gift",)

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
_CHOICE = re.compile(r"([~=])\s*(?:%(-?\d+(?:[.,]\d*)?)%)?([^#]*)")
# From the strictest: people leave the = of "E = mc²" unescaped, which need not start an option.
_BETWEEN = [re.compile(f"{gap}(?=[~=])") for gap in (r"\n[ \t]*+", r"\s", "(?!^)")]
_CATEGORY = "$CATEGORY:"


def claims(file: ExamFile) -> bool:
    named = extension(file.path) in EXTENSIONS
    return is_bank(file, lambda start: named or bool(_SIGN.search("".join(start))))


def is_only(file: ExamFile) -> bool:
    """Whether it is a bank, and not a text in which some formula or code looks like GIFT."""
    whole = "".join(file.lines)
    return 2_000 * len(_SIGN.findall(whole)) > len(whole)


def drafts(file: ExamFile) -> list[Draft]:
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
    stem = _shown(f"{before}_____{after}" if after.strip() else before, format_)
    if (truth := answers.partition("#")[0].strip().upper()) in ("T", "TRUE", "F", "FALSE"):
        bank.add_true_false(place, name, stem, truth[0] == "T")
    elif not answers or answers[0] == "#":
        bank.skip(place, "numerical" if answers else "essay")
    elif "~" not in answers:
        bank.skip(place, "matching" if "->" in answers else "short answer")
    else:
        choices = [(_shown(text, format_), weight) for text, weight in _choices(answers)]
        bank.add_weighted(place, name, stem, choices, single="=" in answers)


def _choices(answers: str) -> list[tuple[str, float]]:
    """Each option's text, without its feedback, and its credit in percent."""
    for between in _BETWEEN:
        parts = between.split(answers if answers[0] in "~=" else f"~{answers}")
        choices = [
            (match[3], float(match[2].replace(",", ".")) if match[2] else 100 * (match[1] == "="))
            for match in map(_CHOICE.match, parts)
            if match
        ]
        if any(weight > 0 for _, weight in choices) and not any("~" in p[1:] for p in parts):
            break
    return choices


def _shown(text: str, format_: str) -> str:
    if given := _FORMAT.match(text):
        text, format_ = text[given.end() :], given[1]
    return shown_text(text.translate(_RESTORED), format_)
