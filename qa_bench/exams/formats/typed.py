"""Typed questions: a stem, lettered options and an answer. Aiken is the strictest such form."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from qa_bench.exam import Option
from qa_bench.exams.bank import Bank
from qa_bench.exams.choices import split_stem
from qa_bench.exams.draft import Answer, Draft, FlawError, letter, quoted
from qa_bench.exams.files import ExamFile
from qa_bench.exams.formats.table import is_bank
from qa_bench.exams.formats.typed_lines import (
    KEY_HEADING,
    NOTE,
    Entry,
    Marked,
    answer_in,
    labels_of,
    number_in,
    option_in,
    parts,
    plain_lines,
    side_by_side,
    take_lists,
    without_stars,
)
from qa_bench.progress import log

_Line = tuple[int, str]
"""An index among the file's lines, and the stripped text there."""

_ASKS = re.compile(r"[?？]|___|[(（]\s*+[)）]")
_KEY_IN_STEM = re.compile(r"[(（] *([A-H]{1,8}) *[)）]")
_TASK = re.compile(r"(explain|describe|discuss|state|calculate|define|name|give|draw)\b", re.I)
_MATCHES = re.compile(r"(\w ?[-–=:]>? ?\w\b[,; ]*){2,}")
_TRUTH = {"true": True, "t": True, "false": False, "f": False}
_PASSAGE = re.compile(
    r"\bread (the|this)( following)? (passage|text|extract|story|poem|article|paragraph|scenario)"
    r"|^(reading )?passage\b|\bquestions \d+ ?(-|–|to|and|through) ?\d+ (refer|are based)|阅读",
    re.IGNORECASE | re.MULTILINE,
)
_RANGE = re.compile(r"\bquestions ([0-9]{1,5}) ?(?:-|–|to|and|through) ?([0-9]{1,5})", re.I)
_LONG = 200
_SENTENCES = re.compile(r"(?:\w{2}[.!?]\s|[。！？]).*(?:\w{2}[.!?]\s|[。！？])", re.DOTALL)
_REMARK = re.compile(r"[A-Z][^\W\d]+(?: [^\W\d]+){0,2} ?: \S")


@dataclass
class _Item:
    """A question of any kind. `above` is the text before it that is not its own."""

    stem: list[_Line]
    options: list[Marked] = field(default_factory=list)
    option_lines: list[_Line] = field(default_factory=list)
    answer: str | None = None
    answer_first: bool = False
    number: int | None = None
    above: list[_Line] = field(default_factory=list)

    @property
    def awaits_answer(self) -> bool:
        return bool(self.options) and self.answer is None

    @property
    def line(self) -> int:
        return next((index for index, text in self.stem + self.option_lines if text), 0)


@dataclass
class _Text:
    """The lines since the last option or answer, and what is among them."""

    lines: list[_Line] = field(default_factory=list)
    filled: bool = False
    numbered: bool = False
    apart: bool = False
    """Whether there is text after a blank line."""
    asks: bool = False
    """Whether there is text other than notes."""

    def add(self, index: int, line: str) -> None:
        if line:
            self.filled = True
            self.numbered |= bool(number_in(line))
            self.apart |= bool(self.lines) and not self.lines[-1][1]
            self.asks |= not NOTE.match(line)
        self.lines.append((index, line))


def claims(file: ExamFile) -> bool:
    return is_bank(file, _has_signs)


def _has_signs(text: Sequence[str]) -> bool:
    """Whether there are lettered options, and answers or something that asks."""
    lines = [part for line in plain_lines(text) for part in parts(line)]
    options = [option for option in map(option_in, lines) if option]
    answered = any(answer_in(line) is not None or KEY_HEADING.fullmatch(line) for line in lines)
    if answered and any(split_stem(line[:2000])[1] for line in lines):
        return True
    keyed = answered or any(option.starred for option in without_stars(options))
    asks = sum(bool(_ASKS.search(line)) for line in lines)
    firsts = sum(option.position == 0 for option in options)
    return firsts > 0 and (keyed or 2 * asks >= firsts)


def is_only(file: ExamFile) -> bool:
    """Whether it is a bank with its key, and not a chapter with some exercises."""
    lines = plain_lines(file.lines)
    keyed = any(answer_in(x) is not None or ((o := option_in(x)) and o.starred) for x in lines)
    signs = (option_in, answer_in, number_in, NOTE.match, _ASKS.search)
    marked = sum(len(line) for line in lines if any(sign(line) for sign in signs))
    return keyed and 2 * marked > sum(map(len, lines))


def drafts(file: ExamFile) -> list[Draft]:
    path, lines = file.path, plain_lines(file.lines)
    entries = take_lists(lines)
    items = list(_questions(list(_blocks(lines))))
    _give_answers(items, entries)
    keyed = any(item.answer or any(o.starred for o in item.options) for item in items)
    keyed = keyed or _take_keys_from_stems(items)
    bank, context, last = Bank(file), "", None
    unused: list[int] = []
    for item in items:
        above, place = _joined(item.above), f"line {item.line + 1}"
        place = place if item.number is None else f"question {item.number} on {place}"
        if _PASSAGE.search(above) and len(above.split("\n")) > 1:
            context, last = above, int(span[2]) if (span := _RANGE.search(above)) else None
        elif above or (last and item.number and item.number > last):
            context = ""
            if len(above) > _LONG or _PASSAGE.search(above) or _SENTENCES.search(above):
                unused.append(next(index for index, line in item.above if line))
        try:
            if item.stem or item.options:
                _add(bank, item, place, context, keyed)
        except FlawError as flaw:
            raise flaw.at(path, place) from None
    if unused:
        log.warning(
            "Left out %d long text(s) in %s that belong to no question; the first is at line %d. "
            'If it is a reading passage, put the line "Read the passage." above it, and do not '
            "number its paragraphs.",
            len(unused),
            path,
            unused[0] + 1,
        )
    return bank.drafts()


def _blocks(lines: list[str]) -> Iterator[_Item]:
    """Each run of options or answer line, with all the text before it as its stem."""
    block, below, explained = _Item([]), _Text(), False
    for index, line in ((n, part) for n, whole in enumerate(lines) for part in parts(whole)):
        option, answer = option_in(line), answer_in(line)
        is_open = (block.awaits_answer or block.answer_first) and not (
            below.numbered or below.apart
        )
        if block.answer == "" and 0 < len(line) < 80 and not number_in(line) and not below.lines:
            block.answer = line
        elif option and is_open and _continues(block.options, option):
            _extend_option(block, below.lines)
            block.options.append(option)
            block.option_lines += [*below.lines, (index, line)]
        elif option and option.position == 0:
            if block.answer and not block.options and not below.filled:
                block.options, block.answer_first = [option], True
            elif block.awaits_answer and _was_text(block, below, option):
                block.stem += block.option_lines + below.lines
                block = _Item(block.stem, [option], [(index, line)])
            else:
                yield _closed(block, below.lines)
                block = _Item(below.lines, [option], [(index, line)])
        elif answer is not None and block.awaits_answer and not below.numbered:
            _extend_option(block, below.lines)
            block.answer, explained = answer, bool(NOTE.match(line))
        elif answer and explained and block.answer and not below.filled:
            block.answer, explained = answer, False  # "Solution: …" was its explanation
        elif answer is not None and below.asks:
            yield _closed(block, below.lines)
            block = _Item(below.lines, answer=answer)
        else:
            if answer is None or NOTE.match(line):
                below.add(index, line)
            continue
        below = _Text()
    yield _closed(block, below.lines)
    yield _Item(below.lines)


def _continues(options: list[Marked], option: Marked) -> bool:
    """A letter that is repeated or a little too far on is a slip to report, and not text."""
    step = option.position - options[-1].position
    return option.position > 0 and (step == 1 or (option.style == options[0].style and step < 5))


def _was_text(block: _Item, below: _Text, option: Marked) -> bool:
    """Whether lettered lines were a heading, a name such as A. Smith, or a list in a stem."""
    if len(_spread(block.options)) == 1:
        return not block.options[0].starred
    other_style = option.style != block.options[0].style
    return not below.numbered and (other_style or not below.filled)


def _extend_option(block: _Item, lines: list[_Line]) -> None:
    """Add lines to the last option, up to a note or a blank line."""
    words = [block.options[-1].text]
    for _, line in lines:
        if NOTE.match(line) or (any(words) and (not line or _REMARK.match(line))):
            break
        words.append(line)
    block.options[-1] = block.options[-1]._replace(text=" ".join(filter(None, words)))


def _closed(block: _Item, below: list[_Line]) -> _Item:
    """With no answer line to end the last option, it runs on while lines begin in lower case."""
    if block.awaits_answer:
        count = next((n for n, (_, x) in enumerate(below) if not x[:1].islower()), len(below))
        if count == len(below) and below and _ASKS.search(below[-1][1]):
            count = 0
        _extend_option(block, below[:count])
        del below[:count]
    return block


def _questions(blocks: list[_Item]) -> Iterator[_Item]:
    """Divide the text before each block into notes, headings, open questions and its stem."""
    firsts = [next((n[0] for _, x in b.stem if (n := number_in(x))), None) for b in blocks]
    starts_of = [_starts(b.stem, n) for b, n in zip(blocks, [*firsts[1:], None], strict=True)]
    with_options = [bool(s) for s, block in zip(starts_of, blocks, strict=True) if block.options]
    # Where few stems begin with a number, it is their own, as in "3: 4 is a ratio".
    is_numbered = 2 * sum(with_options) >= len(with_options)
    for at, (block, starts) in enumerate(zip(blocks, starts_of, strict=True)):
        if not starts or not is_numbered:
            yield from _unnumbered(block, blocks[at - 1] if at > 1 else None)
            continue
        above = _without_notes(block.stem[: starts[0]], stem_is_apart=True)
        lines = block.stem
        for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
            item = block if end == len(lines) else _Item([])
            item.number, rest = number_in(lines[start][1]) or (None, "")
            own = [(lines[start][0], rest), *lines[start + 1 : end]]
            # A passage may stand between an open question and the next one.
            cues = (n for n, (_, x) in enumerate(own) if n and _PASSAGE.search(x))
            cut = len(own) if item is block else next(cues, len(own))
            item.above, item.stem, above = above, own[:cut], own[cut:]
            yield item


def _unnumbered(block: _Item, previous: _Item | None) -> Iterator[_Item]:
    """A stem with no number begins after the file's title, headings, remarks and any passage."""
    is_question = bool(block.options) or block.answer is not None
    lines = _without_notes(block.stem, stem_is_apart=not is_question)
    paragraphs = [list(run) for filled, run in groupby(lines, lambda x: bool(x[1])) if filled]
    if not paragraphs and block.answer:
        paragraphs = [[line for line in block.stem if line[1]][-1:]]
    # An explanation may go through the options again.
    if not paragraphs and not block.answer and previous and previous.answer:
        return
    after_answer = block.stem[0] if block.stem and previous and previous.answer else None
    block.stem, in_passage = [], False
    for paragraph in paragraphs[: len(paragraphs) - is_question]:
        text = _joined(paragraph)
        in_passage |= bool(_PASSAGE.search(text))
        is_heading = len(text) < 80 and text[-1] not in ".?!:;,。？！："
        is_title = previous is None and len(text) <= _LONG
        if block.stem:
            block.stem += paragraph
        elif not in_passage and _TASK.match(text) and text[-1] != ":":
            yield _Item(paragraph)
        elif (
            in_passage or is_heading or is_title or paragraph[0] == after_answer or not is_question
        ):
            block.above += paragraph
        else:
            block.stem += paragraph
    block.stem += paragraphs[-1] if paragraphs and is_question else []
    yield block


def _starts(lines: list[_Line], following: int | None) -> list[int]:
    """Where numbered questions begin, given the next block's first number.

    A list from 1 at the end is part of the stem, unless the questions go on from its last number.
    """
    numbered = [(at, found[0]) for at, (_, x) in enumerate(lines) if (found := number_in(x))]
    size = numbered[-1][1] if numbered else 0
    if 1 < size <= len(numbered) and [n for _, n in numbered[-size:]] == [*range(1, size + 1)]:
        start = numbered[-size][0]
        introduced = start > 0 and bool(lines[start - 1][1])
        if len(numbered) > size or (following != size + 1 and (introduced or following == 1)):
            del numbered[-size:]
    # A wrapped line may begin with a year.
    starts = [at for at, number in numbered if number < 1000 or number - numbered[0][1] < 100]
    # An explanation may number its points.
    outside = {index for index, _ in _without_notes(lines, stem_is_apart=True)}
    if starts and lines[starts[0]][0] not in outside and numbered[0][1] == 1:
        return [at for at in starts if lines[at][0] in outside or at == starts[-1]]
    return starts


def _without_notes(lines: list[_Line], stem_is_apart: bool) -> list[_Line]:
    """Less explanations and the like. One runs to a blank line, unless the stem would go too."""
    last = max((at for at, (_, line) in enumerate(lines) if line), default=0)
    gap = max((at for at in range(last) if not lines[at][1]), default=0)
    kept, in_note = [], False
    for at, (index, line) in enumerate(lines):
        runs_on = in_note and (stem_is_apart or at < gap) and not _PASSAGE.search(line)
        in_note = bool(line) and (runs_on or bool(NOTE.match(line)))
        if not in_note:
            kept.append((index, line))
    return kept


def _take_keys_from_stems(items: list[_Item]) -> bool:
    """Where each stem has its blank filled in, as in "Ice is ( B )", empty it."""
    asked = [item for item in items if item.options]
    found = [_KEY_IN_STEM.findall(_joined(item.stem)) for item in asked]
    if len(asked) < 2 or any(len(keys) != 1 for keys in found):
        return False
    for item, (key,) in zip(asked, found, strict=True):
        item.stem = [(index, _KEY_IN_STEM.sub("( )", line)) for index, line in item.stem]
        item.answer = key
    return True


def _give_answers(items: list[_Item], entries: list[Entry]) -> None:
    """An entry answers the earliest question above it that has its number and no answer yet."""
    waiting: dict[int | None, list[_Item]] = {}
    for item in reversed(items):
        if not item.answer:
            waiting.setdefault(item.number, []).append(item)
    for entry in entries:
        if (queue := waiting.get(entry.number)) and queue[-1].line < entry.line:
            queue.pop().answer = entry.answer


def _spread(lines: list[Marked]) -> list[Marked]:
    """The options in order, where several may share a line."""
    taken, found = {option.position for option in lines}, []
    narrow = 1 not in taken
    for line in lines:
        found += side_by_side(line, taken, narrow)
    return sorted(found, key=lambda option: option.position)


def _add(bank: Bank, item: _Item, place: str, context: str, keyed: bool) -> None:
    stem = re.sub(r"(?i)^(question|q) ?[:：]\s*", "", _joined(item.stem))
    name, answer = "" if item.number is None else str(item.number), item.answer or ""
    marked = _spread(item.options)
    marked = marked if answer else without_stars(marked)
    options = tuple(Option(letter(option.position), option.text) for option in marked)
    if len(options) < 2:
        stem, options = split_stem(f"{stem}\n{_joined(item.option_lines)}".strip())
        marked = []
    if not options and (truth := _TRUTH.get(answer.lower().rstrip("."))) is not None:
        bank.add_true_false(place, name, stem, truth)
    elif not options or (not options[0].label.isalpha() and len(answer) != 1):
        bank.skip(place, "with no lettered options")
    elif _MATCHES.fullmatch(answer) and isinstance(labels_of(answer, options), str):
        bank.skip(place, "matching")
    elif (key := _key(answer, marked, options)) is None and keyed and _are_tasks(options):
        bank.skip(place, "in parts")
    elif [option.position for option in marked] != [*range(len(marked))]:
        letters = ", ".join(option.label for option in options[:30])
        raise FlawError(f"the options are lettered {letters}. Letter them in order, from A.")
    else:
        bank.add(Draft(place, name, stem, options, key, context=context).without_blanks())


def _key(answer: str, marked: list[Marked], options: Sequence[Option]) -> Answer:
    starred = tuple(letter(option.position) for option in marked if option.starred)
    # A star before every option is a bullet.
    starred = starred if len(starred) < len(marked) else ()
    given = labels_of(answer, options) if answer else None
    if given and starred and set(given) != set(starred):
        raise FlawError(
            f"option {', '.join(starred)} is marked as right, but the answer is {quoted(answer)}. "
            "Correct one of them."
        )
    return given or starred or None


def _are_tasks(options: Sequence[Option]) -> bool:
    """Whether these are the parts of an open question, as in "(a) Explain why. [2 marks]"."""
    return all(_TASK.match(o.text) or o.text.endswith(("?", "]", "marks)")) for o in options)


def _joined(lines: Sequence[_Line]) -> str:
    """Lines as one text. A break before a lower-case word only wraps a sentence."""
    text = "\n".join(line for _, line in lines if line)
    return re.sub(r"(?<=[\w,])\n(?=[a-zà-ÿа-я]+\b(?![.)(]))", " ", text)
