"""From a file's drafts to its exam: checks for every format, and what only a whole file shows."""

import html
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from html.entities import html5
from itertools import zip_longest
from pathlib import Path

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Option, Question
from qa_bench.exams.choices import check_count, shuffled
from qa_bench.exams.draft import (
    LONG,
    Draft,
    FlawError,
    LayoutError,
    letter,
    quoted,
    unused_note,
    word_count,
)
from qa_bench.exams.headers import names_evidence
from qa_bench.exams.keys import has_digit, read_key
from qa_bench.exams.merging import with_answering
from qa_bench.files.options import ReadOptions
from qa_bench.progress import log

# What publishers write in place of a key that they hold back.
_WITHHELD = (None, "?", "-1")
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][\da-fA-F]{1,6}|([A-Za-z][A-Za-z\d]*));")
_ABOUT_MARKUP = re.compile(r"\b(x?html|xml|entit(y|ies)|escap\w+)", re.IGNORECASE)
_MARKED = re.compile(r"[(（\[]?([A-Za-z]) ?[.:)）\]．、。：]\s*(\S.*)", re.DOTALL)
_SPACED = re.compile(r"([A-Za-z])\s+(\S.*)", re.DOTALL)
_BRACKETED = re.compile(r"[(（][A-Z][)）]")
_LABEL = re.compile(r"\W*[A-Ha-hА-Д]\W*")
_DROPPED = 'Dropping the letters that options begin with, as in "A." or "(A)".'
_REORDERED = "Some options stand out of order. The key is taken to mean the letters that they bear."
TOO_MANY_FOR_CHANCE = 10
"""Questions whose right option is always the first."""


def assemble(drafts: Iterable[Draft], path: Path | str, options: ReadOptions) -> Exam:
    """An exam with no name yet. Without an id column, questions are numbered from 1."""
    if not (drafts := list(drafts)):
        raise QABenchError(f"{path} holds no questions. Check that it is the right file.")
    if 2 * sum(bool(draft.options) for draft in drafts) < len(drafts):  # a stray "(a) … (b) …"
        for draft in drafts:
            if draft.as_written:
                draft.as_written()
    choices = any(draft.options for draft in drafts)
    _settle_passages(drafts, options)
    _drop_repeated_ids(drafts)
    by_id = _by_id(drafts, path, choices)
    _note_long_text(drafts, options)
    if choices:
        _decode_entities(drafts)
        _drop_marks(drafts)
        _put_in_fair_order(drafts)
    for note in dict.fromkeys(note for draft in drafts for note in draft.notes):
        log.info("%s", note)
    keyed = choices and _is_keyed(drafts, path)
    exam = Exam(
        "",
        "",
        tuple(Question(id_, d.stem, d.options, d.context) for id_, d in by_id.items()),
        dict(zip(by_id, read_key(drafts, path, options), strict=True)) if keyed else None,
        {id_: draft.metadata for id_, draft in by_id.items() if draft.metadata},
        gold={id_: draft.evidence for id_, draft in by_id.items() if draft.evidence},
        references={} if choices else _references(by_id, path),
    )
    _note_first_always_right(exam)
    return with_answering(exam)


def _by_id(drafts: Sequence[Draft], path: Path | str, choices: bool) -> dict[str, Draft]:
    by_id: dict[str, Draft] = {}
    for number, draft in enumerate(drafts, 1):
        if bool(draft.id) != bool(drafts[0].id):
            raise QABenchError(
                f"{path}, {(drafts[0] if draft.id else draft).place}: the question has no id, "
                "though others have. Give it one."
            )
        try:
            _check(draft, choices)
        except FlawError as flaw:
            raise flaw.at(path, draft.place) from None
        if (earlier := by_id.setdefault(id_ := draft.id or str(number), draft)) is not draft:
            raise QABenchError(
                f"{path}, {draft.place}: the id {quoted(id_)} is also on {earlier.place}. Give "
                "each question its own."
            )
    return by_id


def _check(draft: Draft, choices: bool) -> None:
    labels = [option.label for option in draft.options]
    if not draft.stem.strip():
        raise FlawError("the question has no text. Add it, or delete the question.")
    if choices and len(labels) < 2:
        raise FlawError(
            f"the question {quoted(draft.stem)} has {'one option' if labels else 'no options'}, "
            "and needs two or more. Add them, or name their columns with --columns options=…"
        )
    check_count(len(labels))
    if "" in labels:
        raise FlawError("an option has no label. Give each one, such as A or B.")
    if len(set(labels)) < len(labels):
        twice = next(label for label in labels if labels.count(label) > 1)
        raise FlawError(f"two options have the label {quoted(twice)}. Give each its own.")


def _is_keyed(drafts: Sequence[Draft], path: Path | str) -> bool:
    if all(d.answer in _WITHHELD and all(o.text != d.answer for o in d.options) for d in drafts):
        if others := set(drafts[0].metadata) - {"subject"}:
            log.info(
                "%s has no key. If one of %s holds it, add --columns answer=HEADER.",
                path,
                ", ".join(quoted(name) for name in sorted(others)[:8]),
            )
        return False
    _check_answered(drafts, path, "delete the question")
    return True


def _references(drafts: dict[str, Draft], path: Path | str) -> dict[str, tuple[str, ...]]:
    """The written answers. Refuses what is more likely an exam whose options were not found."""
    if answers := {id_: tuple(d.answer) for id_, d in drafts.items() if d.answer is not None}:
        _check_answered(drafts.values(), path, "write [] if it has none")
    given = [(own[0], drafts[id_]) for id_, own in answers.items() if own and not drafts[id_].known]
    named = sum(
        bool(_LABEL.fullmatch(text))
        or (len(d.metadata) > 1 and text in {*d.metadata, *d.metadata.values()})
        for text, d in given
    )
    if 2 * named > len(given):
        raise LayoutError(
            f"{path}: its answers name options, but no column holds any. Name them, as in "
            "--columns 'options=W|X|Y|Z'."
        )
    if not any(answers.values()) and not any(draft.known for draft in drafts.values()):
        return {}
    if none := sum(not own for own in answers.values()):
        log.info("%s of the questions have no answer, and are taken as unanswerable.", f"{none:,}")
    return answers


def _check_answered(drafts: Iterable[Draft], path: Path | str, remedy: str) -> None:
    if place := next((draft.place for draft in drafts if draft.answer is None), None):
        raise QABenchError(
            f"{path}, {place}: the question has no answer, though others have. Add it, or {remedy}."
        )


def _settle_passages(drafts: Sequence[Draft], options: ReadOptions) -> None:
    """A column that is named like a passage may hold only titles or numbers, which are metadata."""
    for header in sorted({draft.context_header for draft in drafts} - {""}):
        own = [draft for draft in drafts if draft.context_header == header]
        if "context" in options.headers() or any(word_count(draft.context) > 2 for draft in own):
            some = f", where {len(own)} of {len(drafts)} questions have one"
            log.info(
                "Taking the reading passage from %s. If it is not one, add --columns context=none.",
                quoted(header) + some * (len(own) < len(drafts)),
            )
            continue
        log.info(
            "%s is too short for reading passages, so no system sees it. If it holds them, name "
            "it with --columns context=HEADER.",
            quoted(header),
        )
        for draft in own:
            draft.context, draft.metadata = "", {**draft.metadata, header: draft.context}


def _drop_repeated_ids(drafts: Sequence[Draft]) -> None:
    """An id that repeats among questions on passages is the passage's, or a number within it."""
    if not all(draft.id and draft.context for draft in drafts):
        return
    questions = {(d.id, d.context, d.stem, d.options) for d in drafts}
    if len({draft.id for draft in drafts}) < len(questions) == len(drafts):
        log.info("The ids repeat from question to question, so the questions are numbered from 1.")
        for draft in drafts:
            draft.id, draft.metadata = None, {"id": draft.id or "", **draft.metadata}


def _note_long_text(drafts: Sequence[Draft], options: ReadOptions) -> None:
    lengths: dict[str, list[int]] = defaultdict(list)
    for draft in drafts[:: 1 + len(drafts) // 1000]:
        for name, text in draft.metadata.items():
            if text != draft.context:
                lengths[name].append(word_count(text))
    names = [
        name
        for name, counts in lengths.items()
        if sum(counts) >= LONG * len(counts) and not names_evidence(name, options)
    ]
    if names:
        log.info("%s", unused_note(names))


def _decode_entities(drafts: Sequence[Draft]) -> None:
    """Only if the file plainly is escaped: a question about HTML may well list "&lt;"."""
    texts = ["\n".join(draft.texts) for draft in drafts if draft.escaped]
    marked = [text for text in texts if "&" in text and _unescape(text) != text]
    if all(_ABOUT_MARKUP.search(text) for text in marked):
        return
    escaped = {_unescape(match[0]) for text in marked for match in _ENTITY.finditer(text)}
    never_bare = escaped & set('<>"') | {"&"}
    if any(not never_bare.isdisjoint(_ENTITY.sub("", text)) for text in texts):
        return
    log.info('Decoding the HTML entities in the questions, such as "&quot;".')
    for draft in drafts:
        draft.stem, draft.context = _unescape(draft.stem), _unescape(draft.context)
        draft.options = tuple(Option(o.label, _unescape(o.text)) for o in draft.options)
        draft.metadata = {name: _unescape(text) for name, text in draft.metadata.items()}
        draft.evidence = tuple(replace(gold, text=_unescape(gold.text)) for gold in draft.evidence)
        if isinstance(draft.answer, str):
            draft.answer = _unescape(draft.answer)
        elif draft.answer:
            draft.answer = tuple(map(_unescape, draft.answer))


def _drop_marks(drafts: Sequence[Draft]) -> None:
    """Drops the "A." or "(A)" that options begin with.

    "A." goes only if most of the file has it: one question may list A. thaliana and B. subtilis.
    """
    marks = [[] if draft.labelled else _marks(draft, _MARKED) for draft in drafts]
    found = [mark[1] for row in marks for mark in row if mark]
    if len(set(found)) < 2:
        return
    # A question that has "A lung" and "B heart" is marked if the others are.
    others = (d for d, row in zip(drafts, marks, strict=True) if row or not _is_spaced(d))
    usual = len(drafts) > 1 and 2 * len(found) > sum(len(draft.options) for draft in others)
    for draft, row in zip(drafts, marks, strict=True):
        if row or (usual and _is_spaced(draft)):
            _unmark(draft, row, usual)


def _note_first_always_right(exam: Exam) -> None:
    """Where the file fixes the labels, the options stay as they are."""
    key = exam.key or {}
    first = (key.get(question.id) == frozenset(question.labels[:1]) for question in exam.questions)
    if len(exam) >= TOO_MANY_FOR_CHANCE and all(first):
        log.warning("Warning: the right option is always the first. Check scores with --rotate.")


def _put_in_fair_order(drafts: Sequence[Draft]) -> None:
    """Options that say for themselves which is right often have that one first."""
    if not all(map(_has_right_first, drafts)):
        return
    log.info("The right option always comes first, so the options are shuffled by their text.")
    for draft in drafts:
        texts, count = [option.text for option in draft.options], len(draft.answer or ())
        draft.options, draft.answer = shuffled(draft.stem, texts[:count], texts[count:])


def _has_right_first(draft: Draft) -> bool:
    right = draft.answer or ()
    return draft.flagged and right == tuple(map(letter, range(len(right))))


def _unescape(text: str) -> str:
    def decoded(match: re.Match[str]) -> str:
        return match[0] if match[1] and f"{match[1]};" not in html5 else html.unescape(match[0])

    return _ENTITY.sub(decoded, text)


def _marks(draft: Draft, form: re.Pattern[str]) -> list[re.Match[str] | None]:
    """Each option's mark, if it is its own letter or all the letters are there, in any order.

    Empty if no option looks marked.
    """
    found = [form.fullmatch(option.text) for option in draft.options]
    if not any(found):
        return []
    letters = [match[1].upper() if match else "" for match in found]
    if sorted(letters) == list(map(letter, range(len(found)))):
        return found
    return [
        match if mark in (option.label, letter(position)) else None
        for position, (match, mark, option) in enumerate(
            zip(found, letters, draft.options, strict=True)
        )
    ]


def _is_spaced(draft: Draft) -> bool:
    return not draft.labelled and all(_marks(draft, _SPACED) or [None])


def _unmark(draft: Draft, marks: list[re.Match[str] | None], usual: bool) -> None:
    if usual or (all(marks) and len({m[0][0] in "(（" for m in marks if m}) > 1):
        loose = [a or b for a, b in zip_longest(marks, _marks(draft, _SPACED))]
        marks = loose if all(loose) else marks
    elif _BRACKETED.search(draft.stem):
        return
    else:
        # "(A) and (B)" speaks of other options, and "(D)-glucose" is a name.
        marks = [
            m if m and _BRACKETED.findall(m[0]) == [m[0][:3]] and m[2][0] not in "-–" else None
            for m in marks
        ]
    texts = [m[2] if m else option.text for m, option in zip(marks, draft.options, strict=True)]
    if any(marks):
        draft.notes += (_DROPPED,)
    if all(marks) and not has_digit(draft) and not draft.known:
        in_order = [m[2] for m in sorted(filter(None, marks), key=lambda m: m[1].upper())]
        draft.notes += (_REORDERED,) * (in_order != texts)
        texts = in_order
    draft.options = tuple(Option(o.label, x) for o, x in zip(draft.options, texts, strict=True))
