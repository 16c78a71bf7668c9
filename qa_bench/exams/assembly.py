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
from qa_bench.exams.draft import LONG, Draft, FlawError, letter, quoted, unused_note, word_count
from qa_bench.exams.headers import names_evidence
from qa_bench.exams.keys import has_digit, read_key
from qa_bench.exams.merging import with_answering
from qa_bench.exams.written import written_exam
from qa_bench.files.options import ReadOptions
from qa_bench.progress import log

# What publishers write in place of a key that they hold back.
_WITHHELD = (None, "?", "-1")
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][\da-fA-F]{1,6}|([A-Za-z][A-Za-z\d]*));")
_ABOUT_MARKUP = re.compile(r"\b(x?html|xml|entit(y|ies)|escap\w+)", re.IGNORECASE)
_MARKED = re.compile(r"[(（\[]?([A-Za-z]) ?[.:)）\]．、。：]\s*(\S.*)", re.DOTALL)
_SPACED = re.compile(r"([A-Za-z])\s+(\S.*)", re.DOTALL)
_BRACKETED = re.compile(r"[(（][A-Z][)）]")
_REORDERED = "Some options stand out of order. The key is taken to mean the letters that they bear."
TOO_MANY_FOR_CHANCE = 10
"""Questions whose right option is always the first."""


def assemble(drafts: Iterable[Draft], path: Path | str, options: ReadOptions) -> Exam:
    """An exam with no name yet. Without an id column, questions are numbered from 1."""
    drafts = list(drafts)
    if 2 * sum(bool(draft.options) for draft in drafts) < len(drafts):  # a stray "(a) … (b) …"
        drafts = [draft.whole() if draft.whole else draft for draft in drafts]
    drafts = _with_own_ids(_with_passages(drafts, options))
    by_id: dict[str, Draft] = {}
    choices = any(draft.options for draft in drafts)
    for number, draft in enumerate(drafts, 1):
        id_ = draft.id or str(number)
        first = next(iter(by_id.values()), draft)
        if bool(draft.id) != bool(first.id):
            raise QABenchError(
                f"{path}, {(first if draft.id else draft).place}: the question has no id, though "
                "others have. Give it one."
            )
        try:
            _check(draft, id_, by_id.get(id_), choices)
        except FlawError as flaw:
            raise flaw.at(path, draft.place) from None
        by_id[id_] = draft
    if not drafts:
        raise QABenchError(f"{path} holds no questions. Check that it is the right file.")
    _note_long_text(drafts, options)
    drafts = _in_fair_order(_without_marks(_unescaped(drafts))) if choices else drafts
    for note in dict.fromkeys(note for draft in drafts for note in draft.notes):
        log.info("%s", note)
    if not choices:
        return written_exam(by_id, path)
    keyed = _is_keyed(drafts, path)
    exam = Exam(
        "",
        "",
        tuple(
            Question(id_, d.stem, d.options, d.context)
            for id_, d in zip(by_id, drafts, strict=True)
        ),
        dict(zip(by_id, read_key(drafts, path, options), strict=True)) if keyed else None,
        {id_: draft.metadata for id_, draft in by_id.items() if draft.metadata},
        gold={id_: draft.evidence for id_, draft in by_id.items() if draft.evidence},
    )
    _note_first_always_right(exam)
    return with_answering(exam)


def _check(draft: Draft, id_: str, earlier: Draft | None, choices: bool) -> None:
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
    if earlier:
        raise FlawError(
            f"the id {quoted(id_)} is also on {earlier.place}. Give each question its own."
        )


def _is_keyed(drafts: Sequence[Draft], path: Path | str) -> bool:
    if all(d.answer in _WITHHELD and all(o.text != d.answer for o in d.options) for d in drafts):
        if others := set(drafts[0].metadata) - {"subject"}:
            log.info(
                "%s has no key. If one of %s holds it, add --columns answer=HEADER.",
                path,
                ", ".join(quoted(name) for name in sorted(others)[:8]),
            )
        return False
    for draft in drafts:
        if draft.answer is None:
            raise QABenchError(
                f"{path}, {draft.place}: the question has no answer, though others have. Add it, "
                "or delete the question."
            )
    return True


def _with_passages(drafts: Sequence[Draft], options: ReadOptions) -> list[Draft]:
    """A column that is named like a passage may hold only titles or numbers, which are metadata."""
    named = "context" in options.headers()
    used = {d.context_header for d in drafts if named or (d.context and word_count(d.context) > 2)}
    for header in sorted({draft.context_header for draft in drafts} - {""}):
        if header not in used:
            log.info(
                "%s is too short for reading passages, so no system sees it. If it holds them, "
                "name it with --columns context=HEADER.",
                quoted(header),
            )
            continue
        count = sum(draft.context_header == header for draft in drafts)
        log.info(
            "Taking the reading passage from %s%s. If it is not one, add --columns context=none.",
            quoted(header),
            f", where {count} of {len(drafts)} questions have one" * (count < len(drafts)),
        )
    return [
        replace(d, context="", metadata={**d.metadata, d.context_header: d.context})
        if d.context_header and d.context_header not in used
        else d
        for d in drafts
    ]


def _with_own_ids(drafts: Sequence[Draft]) -> Sequence[Draft]:
    """An id that repeats among questions on passages is the passage's, or a number within it."""
    ids = [draft.id for draft in drafts]
    if not all(draft.id and draft.context for draft in drafts) or len(set(ids)) == len(ids):
        return drafts
    if len({(d.id, d.context, d.stem, d.options) for d in drafts}) < len(drafts):
        return drafts
    log.info("The ids repeat from question to question, so the questions are numbered from 1.")
    return [replace(d, id=None, metadata={"id": d.id or "", **d.metadata}) for d in drafts]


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


def _unescaped(drafts: Sequence[Draft]) -> Sequence[Draft]:
    """Only if the file plainly is escaped: a question about HTML may well list "&lt;"."""
    texts = ["\n".join(_texts(draft)) for draft in drafts if draft.escaped]
    marked = [text for text in texts if "&" in text and _unescape(text) != text]
    if all(_ABOUT_MARKUP.search(text) for text in marked):
        return drafts
    escaped = {_unescape(match[0]) for text in marked for match in _ENTITY.finditer(text)}
    never_bare = escaped & set('<>"') | {"&"}
    if any(not never_bare.isdisjoint(_ENTITY.sub("", text)) for text in texts):
        return drafts
    log.info('Decoding the HTML entities in the questions, such as "&quot;".')
    return [
        replace(
            d,
            stem=_unescape(d.stem),
            options=tuple(Option(o.label, _unescape(o.text)) for o in d.options),
            answer=_unescape(d.answer)
            if isinstance(d.answer, str)
            else d.answer and tuple(map(_unescape, d.answer)),
            metadata={name: _unescape(text) for name, text in d.metadata.items()},
            context=_unescape(d.context),
            evidence=tuple(replace(gold, text=_unescape(gold.text)) for gold in d.evidence),
        )
        for d in drafts
    ]


def _without_marks(drafts: Sequence[Draft]) -> Sequence[Draft]:
    """Options without the "A." or "(A)" that they begin with.

    "A." goes only if most of the file has it: one question may list A. thaliana and B. subtilis.
    """
    marks = [[] if draft.labelled else _marks(draft, _MARKED) for draft in drafts]
    found = [mark[1] for row in marks for mark in row if mark]
    if len(set(found)) < 2:
        return drafts
    # A question that has "A lung" and "B heart" is marked if the others are.
    others = (d for d, row in zip(drafts, marks, strict=True) if row or not _is_spaced(d))
    usual = len(drafts) > 1 and 2 * len(found) > sum(len(draft.options) for draft in others)
    bare = [
        _unmarked(draft, row, usual) if row or (usual and _is_spaced(draft)) else draft
        for draft, row in zip(drafts, marks, strict=True)
    ]
    if bare != list(drafts):
        log.info('Dropping the letters that options begin with, as in "A." or "(A)".')
    return bare


def _note_first_always_right(exam: Exam) -> None:
    """Where the file fixes the labels, the options stay as they are."""
    key = exam.key or {}
    first = (key.get(question.id) == frozenset(question.labels[:1]) for question in exam.questions)
    if len(exam) >= TOO_MANY_FOR_CHANCE and all(first):
        log.warning("Warning: the right option is always the first. Check scores with --rotate.")


def _in_fair_order(drafts: Sequence[Draft]) -> Sequence[Draft]:
    """Options that say for themselves which is right often have that one first."""
    rights = [draft.answer or () for draft in drafts]
    if not all(
        draft.flagged and right == tuple(map(letter, range(len(right))))
        for draft, right in zip(drafts, rights, strict=True)
    ):
        return drafts
    log.info("The right option always comes first, so the options are shuffled by their text.")
    fair = []
    for draft, right in zip(drafts, rights, strict=True):
        texts = [option.text for option in draft.options]
        options, answer = shuffled(draft.stem, texts[: len(right)], texts[len(right) :])
        fair.append(replace(draft, options=options, answer=answer))
    return fair


def _texts(draft: Draft) -> list[str]:
    return [draft.stem, draft.context, *[option.text for option in draft.options]]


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


def _unmarked(draft: Draft, marks: list[re.Match[str] | None], usual: bool) -> Draft:
    if usual or (all(marks) and len({m[0][0] in "(（" for m in marks if m}) > 1):
        loose = [a or b for a, b in zip_longest(marks, _marks(draft, _SPACED))]
        marks = loose if all(loose) else marks
    elif _BRACKETED.search(draft.stem):
        return draft
    else:
        # "(A) and (B)" speaks of other options, and "(D)-glucose" is a name.
        marks = [
            m if m and _BRACKETED.findall(m[0]) == [m[0][:3]] and m[2][0] not in "-–" else None
            for m in marks
        ]
    texts = [m[2] if m else option.text for m, option in zip(marks, draft.options, strict=True)]
    notes = draft.notes
    if all(marks) and not has_digit(draft) and not draft.known:
        in_order = [m[2] for m in sorted(filter(None, marks), key=lambda m: m[1].upper())]
        texts, notes = in_order, notes + (_REORDERED,) * (in_order != texts)
    options = (Option(o.label, text) for o, text in zip(draft.options, texts, strict=True))
    return replace(draft, options=tuple(options), notes=notes)
