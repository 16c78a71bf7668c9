"""What a typed line is: a numbered question, an option, an answer, a note, or a list of answers."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qa_bench.exam import Option
from qa_bench.exams.draft import LETTER, POSITIONS, Answer, letter
from qa_bench.exams.keys import plain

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
_MARKDOWN = re.compile(r"^#{1,6} (?=\W*(?:\d|Q)|.*\?\W*$)|^\*\*([^*]+)\*\*")
_BOX = re.compile(r"(?:[-*+•] +)?(?:\[([ xX*✓✔]?)\]|([☐☑☒])) +(.*)")
_FOLDED = re.compile(r"<details\b[^<>]*+>((?:(?!<details\b).)*?)</details>", re.I | re.S)
_SUMMARY = re.compile(r"<summary\b[^<>]*+>((?:(?!<summary\b).)*?)</summary>", re.I | re.S)
_WRAPPING = re.compile(r"</?(?:p|b|i|br|em|strong|div|h\d)\b[^<>]*+>|^\s*+(?:#+|>) ", re.I)
_SPOILER = re.compile(rf"\b(?:{_ANSWER_WORD}|explanation|hint|reveal|spoiler)", re.I)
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
_ONE = rf"(?:(?i:option|choice) )?[(\[（]?{LETTER}(?![^\W_])[)\]）]?"
_LIST = (
    rf"{_ONE}(?:(?: ?[,;&/+，、] ?(?:and )?| and |(?<![)\]）]) |(?<=[)\]）]) (?=\()){_ONE}){{0,25}}"
)
# Whatever follows the letters is set off from them, which tells "A, because" from "A dog".
_LETTERS = re.compile(
    rf"({_LIST})(?:$|(?<=[)\]）])|[.:,．。，、：]|\s*+[-–—(（]|\t|\s\s"
    r"| [A-Z]{3}:| (?:is (?:the )?(?:correct|right)|because)\b)"
)
_PART = re.compile(r"(part|section|unit|chapter) \w{1,5}\b", re.IGNORECASE)
_FIRST = re.compile(rf"({_ONE})[\s.:–—-]++(.+)")
_FURTHER = re.compile(r"(?:[,;]| and) \(?([a-z])[.)] ")
_PAIR = re.compile(rf"[Qq]?([0-9]{{1,5}})[\s.):：．、=–-]*+({_LIST}|[A-H]{{2,8}}\b)[\s.,;|，；]*+")


class Marked(NamedTuple):
    """An option as it was typed. `style` is its mark with "a" or "A" for the letter."""

    position: int
    style: str
    text: str
    starred: bool


def plain_lines(text: Sequence[str]) -> list[str]:
    """The lines in their places, without Markdown or feedback. One that says nothing is empty."""
    lines = _FOLDED.sub(_unfolded, "\n".join(line.rstrip("\r\n") for line in text)).split("\n")
    return [_tidy(line) for line in _lettered_boxes(list(_without_feedback(lines)))]


def _tidy(line: str) -> str:
    line = line.replace("\xa0", " ").strip()
    return "" if _FURNITURE.fullmatch(line) else _MARKDOWN.sub(r"\1", line)


def _unfolded(block: re.Match[str]) -> str:
    """Of a <details> block, only the answer that it hides, unless it holds whole questions."""
    summary = _SUMMARY.search(block[1])
    title = _WRAPPING.sub("", summary[1]).strip() if summary else ""
    whole = _SUMMARY.sub(lambda match: "\n" * match[0].count("\n"), block[1]).split("\n")
    lines = [_tidy(_WRAPPING.sub("", line)) for line in whole]
    filled = list(filter(None, lines))
    if not _SPOILER.search(title) and any(map(option_in, filled[1:])) and "?" in "".join(filled):
        return "\n".join(whole)
    if KEY_HEADING.fullmatch(title) and filled and _entries(filled[0], 0, 0, strict=True):
        return "Answers " + "\n".join(lines)
    answers = [line for line in (title, *filled) if answer_in(line) and not NOTE.match(line)]
    if not answers and filled and re.search(rf"(?i)\b(?:{_ANSWER_WORD})", title):
        answers = [f"Answer: {filled[0]}"]
    # The block may begin on an option's own line.
    return ("\n" if len(lines) > 1 else " ") + "".join(answers[:1]) + "\n" * (len(lines) - 2)


def _without_feedback(lines: list[str]) -> Iterator[str]:
    """text2qti's begins with "...", or with + or - for a question, and runs on while indented."""
    dotted = any(line.startswith(("... ", "… ", "+ ")) for line in lines)
    starred = dotted and any(re.match(r"\*[a-zA-Z][.)] |\[\*\] ", line) for line in lines)
    marks, inside, above = ("... ", "… ", "+ ", "- ") if starred else ("... ", "… "), False, ""
    for line in lines:
        begins = line.startswith(marks) and (starred or inside or bool(option_in(above.strip())))
        runs_on = inside and not line[:1].strip() and not number_in(line.strip())
        inside = (begins or runs_on) and not (_BOX.match(line) or option_in(line.strip()))
        above = line
        yield "" if inside else line


def _lettered_boxes(lines: list[str]) -> Iterator[str]:
    """A run of "- [ ] iron" and "- [x] helium", as "A) iron" and "*B) helium"."""
    position, fenced = 0, False
    # A to-do list has boxes too.
    asks = any("?" in line or number_in(_tidy(line)) for line in lines)
    for line in lines:
        fenced ^= line.lstrip().startswith("```")
        if asks and not fenced and (box := _BOX.match(line.strip())):
            mark = "" if option_in(box[3]) else f"{letter(position)}) "
            line = "*" * bool((box[1] or box[2] or "").strip(" ☐")) + mark + box[3]
            position += 1
        elif line[:1].strip() and not fenced and not line.startswith("```"):
            position = 0
        yield line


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


class Entry(NamedTuple):
    line: int
    """Its index among the file's lines."""
    number: int
    answer: str


def labels_of(answer: str, options: Sequence[Option]) -> Answer:
    """The labels that an answer gives or, if that is not plain, the answer as it is."""
    by_text = _saying(answer, options)
    if re.fullmatch(rf"{_LIST}\.?", answer) and set(_labels(answer)) <= {o.label for o in options}:
        return _labels(answer)
    if len(by_text) == 1:
        return by_text
    if re.fullmatch(r"[A-Z]{2,8}\.?", answer) and len(set(answer)) == len(answer):
        return tuple(answer.rstrip("."))
    if (first := _FIRST.match(answer)) and (named := _saying(first[2].strip("() "), options)):
        # "A) zinc" contradicts itself if zinc is C.
        return _labels(first[1]) if _labels(first[1])[0] in named else answer
    if not (match := _LETTERS.match(answer)):
        return answer
    # "A) tin, C) zinc" gives two.
    rest = plain(answer[match.end() :][:2000])
    further = [(m[1].upper(), rest[m.end() :]) for m in _FURTHER.finditer(rest)]
    texts = {option.label: plain(option.text) for option in options}
    return (*_labels(match[1]), *(x for x, text in further if text.startswith(texts.get(x, "\0"))))


def _saying(text: str, options: Sequence[Option]) -> tuple[str, ...]:
    exact = tuple(option.label for option in options if option.text == text)
    return exact or tuple(o.label for o in options if plain(o.text.strip("()")) == plain(text))


def take_lists(lines: list[str]) -> list[Entry]:
    """The entries of each list under a heading such as "Answers". Its lines are blanked."""
    found: list[Entry] = []
    for start, heading in enumerate(map(KEY_HEADING.match, lines)):
        if not heading:
            continue
        entries, end = _entries(lines[start][heading.end() :], start, 0, strict=True), start + 1
        at, last = end, entries[-1].number if entries else 0
        while at < len(lines) and (entries or not lines[start][heading.end() :]):
            line, at = lines[at], at + 1
            if _PART.match(line):
                last = 0
            elif line and not NOTE.match(line):
                if not (more := _entries(line, at - 1, last, strict=not last)):
                    break
                entries, end, last = entries + more, at, more[-1].number
            elif line and not entries:
                break
            elif last:
                end = at
        if entries:
            lines[start:end] = [""] * (end - start)
            found += entries
    return found


def _entries(line: str, index: int, last: int, strict: bool) -> list[Entry]:
    """A line such as "1. B" or "1-B, 2-C". Unless `strict`, the answer may be words."""
    found, at = [], 0
    while pair := _PAIR.match(line, at):
        found.append(Entry(index, int(pair[1]), pair[2]))
        at = pair.end()
    if at < len(line):
        number, answer = number_in(line) or (0, "")
        asks = "?" in answer or (strict and not _LETTERS.match(answer))
        found = [Entry(index, number, answer)] if answer and not asks else []
    return found if found and found[0].number > last else []


def _labels(letters: str) -> tuple[str, ...]:
    found = re.findall(rf"(?<![^\W_]){LETTER}(?![^\W_])", letters)
    return tuple(letter(POSITIONS[x]) for x in found)
