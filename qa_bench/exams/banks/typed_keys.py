"""Typed answers: what one says, and the list of them that may follow the questions."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from qa_bench.exam import Option
from qa_bench.exams.banks.marks import KEY_HEADING, LETTER, NOTE, POSITIONS, number_in
from qa_bench.exams.draft import Answer, letter
from qa_bench.exams.keys import plain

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
