"""What a typed line is, by how it begins: a numbered question, an option, an answer or a note."""

import re
from typing import NamedTuple

_ALPHABETS = ("abcdefghijklmnopqrstuvwxyz", "абвгдежзик", "αβγδεζηθ", "ａｂｃｄｅｆｇｈ")
POSITIONS = {x: n for letters in _ALPHABETS for case in (letters, letters.upper())
             for n, x in enumerate(case)}  # fmt: skip
LETTER = f"[{''.join(POSITIONS)}]"
_STAR = "[*✓✔]"
_MARK = (
    rf"(?P<star>{_STAR} ?)?(?:(?i:option) )?(?P<open>[(\[（]?)(?P<letter>{LETTER})"
    # Not the "A." of "A.D." or "a.m.".
    r"(?P<close>\.\)|\.(?![^\W\d_]\.)| ?[)\]）．、:：]| [-–—](?=\s)|\t)"
)
_OPTION = re.compile(rf"(?:[-•] )?{_MARK}")
_LATER_OPTION = re.compile(rf"(?<!\s)(?P<gap>\s++){_MARK}")
_STARRED = re.compile(
    rf"^{_STAR}(?=[^*]++$)|(?:\s\*|[✓✔]|[(\[]correct(?: answer)?[)\]])$", re.IGNORECASE
)
_NUMBERED = re.compile(
    r"(?:(?:question|q)\.? ?(?:no\.? ?|#)?([0-9]{1,5})(?: ?[.):：–-]|\s|$)"
    r"|[(（]?([0-9]{1,5})"
    r"(?:\.\)|\.(?![0-9])| ?[)）．、]|[:：](?![0-9])| [-–](?= (?-i:[A-Z]))|\t))\s*",
    re.IGNORECASE,
)
_ANSWER_WORD = (
    r"(?:the )?(?:(?:correct|right|best) )?(?:answers?|ans|answer\(s\)|answer key)"
    r"|correct(?: options?| choices?)?|key|solution|(?:正确|参考|标准)?答案"
    r"|(?:правильный )?ответ|respuesta(?: correcta)?|resposta|risposta|(?:bonne )?réponse"
    r"|(?:richtige )?antwort|lösung"
)
_ANSWER = re.compile(
    rf"[^\w\s]{{0,3}} ?(?:{_ANSWER_WORD})(?![^\W\d_])(?: is| are)?\**"
    rf"(?:\.?\s*+(?:[:：=】]-?|[-–—.](?=\s))|\.?\s*+(?=[(\[]?{LETTER}(?:[).\]]|$)))(.*)",
    re.IGNORECASE,
)
_ANSWER_AT_END = re.compile(
    rf"(?<=\s)(?:correct )?(?:answer|ans|答案) ?[:：] ?\(?{LETTER}\)?$", re.I
)
# Rules, and the buttons of a quiz that was copied from its page.
_FURNITURE = re.compile(r"[-=_*~#—]{3,}|select one( or more)?:|feedback|(view|show) answer", re.I)
_MARKDOWN = re.compile(r"^#{1,6} (?=\W*(?:\d|Q))|^\*\*([^*]+)\*\*")
KEY_HEADING = re.compile(
    rf"\W{{0,9}}(?:{_ANSWER_WORD}|solutions|mark scheme|answer sheet"
    r"|(?:question|q|no)\W{1,9}(?:correct )?answer)(?!\w)[\W_]*+(?=\d|$)",
    re.I,
)
NOTE = re.compile(
    r"[@~] |\W{0,3}(?:explanation|rationale|reason|(?:general )?feedback|solution|hint|comment|ref"
    r"|reference|source|title|type|topic|section|objective|learning objective|difficulty|diff?"
    r"|level|points?|pts|marks?|page|page ref|tags?|obj|top|nat|msc|key|解析|解答)\** ?[:：】]",
    re.IGNORECASE,
)


class Marked(NamedTuple):
    """An option as it was typed. `style` is its mark with "a" or "A" for the letter."""

    position: int
    style: str
    text: str
    starred: bool


def tidy(line: str) -> str:
    """A line without the Markdown around its start; empty if it says nothing."""
    line = line.replace("\xa0", " ").strip()
    return "" if _FURNITURE.fullmatch(line) else _MARKDOWN.sub(r"\1", line)


def parts(line: str) -> list[str]:
    """The line, and apart from it an answer that ends it."""
    match = answer_in(line) is None and not NOTE.match(line) and _ANSWER_AT_END.search(line)
    return [line[: match.start()].strip(), match[0]] if match else [line]


def option_in(line: str) -> Marked | None:
    match = _OPTION.match(line)
    return _marked(match, line[match.end() :]) if match else None


def side_by_side(option: Marked, taken: set[int], narrow: bool) -> list[Marked]:
    """An option, and those that follow it on its line. `taken` gains their positions.

    They stand after a tab or two spaces or, if `narrow`, after one space and in order.
    """
    found, start = [option], 0
    for match in _LATER_OPTION.finditer(option.text):
        later = _marked(match, "")
        follows = narrow and later.position == found[-1].position + 1
        wide = match["gap"] != " " and later.position > found[-1].position
        if later.style == option.style and later.position not in taken and (follows or wide):
            taken.add(later.position)
            found[-1] = found[-1]._replace(text=option.text[start : match.start()].strip())
            found.append(later)
            start = match.end()
    found[-1] = found[-1]._replace(text=option.text[start:].strip())
    return found


def without_stars(options: list[Marked]) -> list[Marked]:
    """With a mark in the text, as in "helium (correct)", read as one before the letter is."""
    bare = [_STARRED.sub("", option.text).strip() for option in options]
    return [
        option._replace(text=text, starred=True) if text and text != option.text else option
        for option, text in zip(options, bare, strict=True)
    ]


def number_in(line: str) -> tuple[int, str] | None:
    """A question's number, and the rest of its line."""
    match = _NUMBERED.match(line)
    return (int(match[1] or match[2]), line[match.end() :]) if match else None


def answer_in(line: str) -> str | None:
    match = _ANSWER.fullmatch(line)
    return match[1].removeprefix("**").removesuffix("**").strip() if match else None


def _marked(match: re.Match[str], text: str) -> Marked:
    style = match["open"] + "aA"[match["letter"].isupper()] + match["close"].strip()
    return Marked(POSITIONS[match["letter"]], style, text.strip(), bool(match["star"]))
