"""What another tool's file says, and finding an exam's questions from what it calls them."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Question
from qa_bench.exams.draft import Draft, FlawError, quoted
from qa_bench.exams.keys import plain, read_key
from qa_bench.files.options import ReadOptions
from qa_bench.progress import log

Listed = Mapping[str, Mapping[str, float | Decimal]]
"""The scores that a file lists, by question id and then by option. None is a refusal."""

_READINGS = (ReadOptions(answer_as="label"), ReadOptions(answer_as="text"))
_COUNTED = re.compile(r"(.*?)(?<!\d)(\d{1,9})(?:\.0)?", re.S)


@dataclass(frozen=True)
class Answers:
    """One system's."""

    system: str
    epochs: Sequence[Listed] = ({},)
    """One, unless a log asked its questions several times."""
    ranked: bool = True
    """False for bare answers."""
    column: str = ""
    """Its header, if that names the system."""
    settings: Mapping[str, str] = field(default_factory=dict)
    caveats: Sequence[str] = ()
    hits: Mapping[str, list[tuple[str, float]]] = field(default_factory=dict)
    """Rankings of passages."""
    texts: Mapping[str, str] = field(default_factory=dict)
    """Written answers."""
    evidence: Mapping[str, Any] = field(default_factory=dict)
    """The passages that it read for them."""


@dataclass(frozen=True, slots=True)
class Sample:
    """One question in a log's own words and labels, and how it was answered."""

    place: str
    question: Question
    texts: Sequence[str]
    """Wherever else an exam's stem or reading passage may stand."""
    scores: Mapping[str, float]
    """Empty where the reply gave no answer."""
    right: frozenset[str] | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)
    epoch: int = 1


@dataclass(frozen=True)
class Log:
    """What an evaluation tool logged about one task, whichever tool it was."""

    path: Path
    tool: str
    task: str
    model: str
    samples: Sequence[Sample]
    ranked: bool
    accuracy: float | None
    """As the tool reports it."""
    size: int
    """The questions in the task's whole dataset; 0 if the log does not say."""
    figures: Sequence[str]
    """The names that the log offers to `--take`, the one that was taken first."""
    caveats: Sequence[str] = ()


def taken_first(take: str | None, offered: Sequence[str], path: Path) -> list[str]:
    """The names that a file offers to `--take`, starting with the one to take."""
    if take is not None and take not in offered:
        known = ", ".join(map(quoted, offered))
        raise QABenchError(f"{path} has no {quoted(take)} to --take. Choose from: {known}.")
    return sorted(offered, key=lambda name: name != take)


def named_by(text: str, question: Question) -> frozenset[str]:
    """The labels that an extracted answer names, by letter or by text; none if it is neither."""
    if not (text := text.strip()) or text in question.labels:
        return frozenset([text] if text else [])
    draft = Draft("", None, "", question.options, text, labelled=True)
    return next(filter(None, meanings(draft, _READINGS[text.isdecimal() :])), frozenset())


def meanings(draft: Draft, readings: Sequence[ReadOptions]) -> list[frozenset[str]]:
    """The labels that its answer names, for each way of reading it; none where it cannot."""
    found = []
    for reading in readings:
        try:
            found += read_key([draft], "", reading)
        except QABenchError:
            found.append(frozenset())
    return found


def are_sets(exam: Exam, epochs: Sequence[Listed]) -> bool:
    """Whether bare answers are sets rather than one pick. A stray double key does not make them."""
    key = (exam.key or {}) if exam.answering != "one" else {}
    return any(len(picks) > 1 for listed in (*epochs, key) for picks in listed.values())


class ById:
    """Ids as they are, or as `unescape` gives them back from our own TREC and CSV files."""

    def __init__(self, exam: Exam, unescape: Callable[[str], str]) -> None:
        self._exam, self._unescape = exam, unescape
        self._questions = {" ".join(q.id.split()): q for q in exam.questions}
        self._questions |= {q.id: q for q in exam.questions}

    def get(self, id_: str) -> Question | None:
        ours = self._unescape(id_)
        if ours in self._questions:
            return self._questions[ours]
        # pandas writes the id 12 as 12.0 once its column has had a gap.
        spellings = (id_, " ".join(ours.split()), id_.removesuffix(".0"))
        return next(filter(None, map(self._questions.get, spellings)), None)

    @cached_property
    def by_stem(self) -> dict[str, Question]:
        return {plain(question.stem): question for question in self._exam.questions}

    def question(self, id_: str, stem: str = "") -> Question:
        """A `stem` beside the id shows up a sheet that was sorted after its rows were numbered."""
        if question := self.get(id_):
            other = self.by_stem.get(plain(stem)) if stem not in ("", question.stem) else None
            if other and plain(other.stem) != plain(question.stem):
                raise FlawError(
                    f"the id is {quoted(id_)}, but that question has the id {quoted(other.id)} in "
                    f"{self._exam.title}. Correct the ids."
                )
            return question
        raise FlawError(
            f"{self._exam.title} has no question {quoted(id_)}; its ids are such as "
            f"{quoted(self._exam.questions[0].id)}. Check --dataset and --split. If questions "
            "were dropped and the rest kept their ids, delete the rows of those that were."
        )

    def passed_over(self, ids: Collection[str], path: Path, *, whole: bool = True) -> set[str]:
        """A file's ids that the exam lacks, if it is safe to say that those were dropped from it.

        A file that also lacks a question may be of another split, or be counted from 0.
        """
        exam, others = self._exam, {id_ for id_ in ids if not self.get(id_)}
        if not others or not whole or exam.is_shortened:
            return others
        answered = {question.id for question in map(self.get, ids) if question}
        if len(answered) < len(exam) or _counts_on(others, answered):
            return set()
        # Among numbered ids, a bare word is a header that we do not know, or a total.
        if (words := {id_ for id_ in ids if not re.search(r"\d", id_)}) and words <= others:
            return set()
        note_dropped(path, exam, [id_ for id_ in dict.fromkeys(ids) if id_ in others])
        return others

    def label(self, question: Question, written: str) -> str | None:
        spellings = (self._unescape(written), written, written.upper(), written.lower())
        return next((label for label in spellings if label in question.labels), None)


class ByStem(ById):
    """For a sheet that has questions in place of ids."""

    def get(self, id_: str) -> Question | None:
        return self.by_stem.get(plain(id_))


def _counts_on(others: set[str], ours: set[str]) -> bool:
    """Whether other ids mostly go on from the exam's last, rather than fill gaps among its own.

    So do those of a larger split, and those of an exam that was numbered before it lost rows.
    """
    last, gaps, past = dict(_counted(ours)), 0, []
    for series, number in _counted(others):
        if 0 < number < last.get(series, 0):
            gaps += 1
        elif series in last and number in (0, last[series] + 1):
            last[series] = max(number, last[series])
            past.append(series)
    # An exam with no ids is numbered anew whenever it is read. Others may lose their last few.
    by_row = any(series[-1:] in ("", "/") for series in past)
    return len(past) > max(gaps, 0 if by_row else 1 + len(ours) // 10)


def _counted(ids: set[str]) -> list[tuple[str, int]]:
    """In order, those that end in a number: "q12" as ("q", 12)."""
    return sorted((match[1], int(match[2])) for match in map(_COUNTED.fullmatch, ids) if match)


def note_dropped(path: Path, exam: Exam, names: Sequence[str]) -> None:
    message = "%s also answers %d question(s) that %s lacks, such as %s. They are left out."
    log.warning(message, path, len(names), exam.title, quoted(names[0]))


class ByText:
    """Questions by their stem, options and reading passage, whatever their ids and order."""

    def __init__(self, exam: Exam) -> None:
        self._stems = {plain(question.stem) for question in exam.questions}
        self._index: dict[tuple[object, str], list[Question]] = defaultdict(list)
        for question in exam.questions:
            stem, options = plain(question.stem), _options(question)
            # A whole exam may share its options, so one word of the stem narrows the search for a
            # stem inside a longer text. The outer words may be joined to that text.
            self._index[options, stem].append(question)
            inner = max(stem.split()[1:-1], key=len, default="")
            self._index[options, f" {inner}"].append(question)

    def has_stem(self, texts: Collection[str]) -> bool:
        return any(plain(text) in self._stems for text in texts)

    def twins(self, question: Question, texts: Sequence[str] = ()) -> list[Question]:
        """The same question in the exam, likeliest first. Its stem may stand among `texts`."""
        options = _options(question)
        wanted = dict.fromkeys(map(plain, [question.stem, question.context, *texts]))
        whole = "\n".join(wanted)
        found = [twin for text in wanted for twin in self._index.get((options, text), ())]
        if not found and texts:
            words = dict.fromkeys(["", *whole.split()])
            near = (twin for word in words for twin in self._index.get((options, f" {word}"), ()))
            # Examples come before the question.
            found = _best(
                [twin for twin in near if plain(twin.stem) in whole],
                lambda twin: (whole.rfind(stem := plain(twin.stem)) + len(stem), len(stem)),
            )
        found = _best(found, lambda twin: plain(twin.context) in whole and len(twin.context))
        order = [option.text for option in question.options]
        return sorted(
            found, key=lambda q: (q.id != question.id, [o.text for o in q.options] != order)
        )


def _options(question: Question) -> tuple[str, ...]:
    return tuple(sorted(plain(option.text) for option in question.options))


def _best(questions: list[Question], fit: Callable[[Question], Any]) -> list[Question]:
    best = max(map(fit, questions), default=None)
    return [question for question in questions if fit(question) == best]


def relabelling(question: Question, twin: Question) -> dict[str, str]:
    """For each of the question's labels, its twin's label for the same option."""
    labels = pair_options(twin, [option.text for option in question.options]) or ()
    return dict(zip(question.labels, labels, strict=True))


def pair_options(question: Question, texts: Sequence[str]) -> list[str] | None:
    """For each text, the label of the option that says it; None unless they pair off exactly."""
    if len(texts) != len(question.options):
        return None
    # Exact text first, for options such as "Tt" and "TT" that differ only in case.
    for spelling in (str.strip, plain):
        ours = sorted(question.options, key=lambda option: spelling(option.text))
        theirs = sorted(range(len(texts)), key=lambda i: spelling(texts[i]))
        if [spelling(option.text) for option in ours] == [spelling(texts[i]) for i in theirs]:
            return [label for _, label in sorted(zip(theirs, (o.label for o in ours), strict=True))]
    return None
