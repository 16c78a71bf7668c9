"""What a file's answers mean. One reading is chosen for the whole file."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Option
from qa_bench.exams.draft import POSITIONS, Draft, quoted
from qa_bench.exams.files import read_lines
from qa_bench.files.options import ReadOptions
from qa_bench.progress import log

Labels = frozenset[str]
Reading = Callable[[Draft], Labels | None]
"""A question's right labels, or None if its answer cannot be read this way."""

_NAMED = re.compile(r"\b(?:answer|option|choice)[\s_]*(?=[a-z]\b|\d)", re.IGNORECASE)
_BETWEEN = re.compile(r"(?<=[\s,;)])(?:and|or)(?=[\s(])|[\s,;|/&+、()\[\]'\"]+", re.IGNORECASE)
_MARK = re.compile(r"([^\W\d_]{1,26})[.:]?|(\d{1,4})(?:\.0*)?")
_LOOK_ALIKE = dict(zip("АВСЕΑΒΕABCE", "ABCEABEАВСЕ", strict=True))
MARKED_TEXT = re.compile(r"[(（]?(\w)[.:)）．、]\s*(\S.*)", re.DOTALL)
"""A label and its text, as in "B) oxygen"."""


class UnknownBaseError(QABenchError):
    """A key of digits fits counting from 0 and from 1."""


def read_key(drafts: Sequence[Draft], path: Path | str, options: ReadOptions) -> list[Labels]:
    """Each question's right labels. Every draft must have an answer."""
    readings: dict[str, Reading] = {}
    if options.answer_as != "text":
        readings |= _label_readings(drafts, options.answer_base)
        # A Cyrillic В may be the third letter, or the B that it looks like.
        plain = (d.options[0].label.isascii() and "".join(_items(d)).isascii() for d in drafts)
        if not (all(plain) or (drafts[0].known and drafts[0].labelled)):
            readings["look-alike"] = _by_look
    if options.answer_as != "label":
        readings["text"] = _by_text
    keys = {name: key for name, read in readings.items() if (key := _whole_key(drafts, read))}
    if not keys:
        raise _misfit(drafts, path, readings, options)
    counted = options.answer_base is not None and any(map(has_digit, drafts))
    if len(keys) > 1 and (drafts[0].known or counted):
        keys.pop("text", None)
    if (custom := f"from {drafts[0].base}") in keys:
        keys = {custom: keys[custom]}
    for draft, *meanings in zip(drafts, *keys.values(), strict=True) if len(keys) > 1 else ():
        if len(set(meanings)) > 1:
            raise _ambiguity(draft, path, dict(zip(keys, meanings, strict=True)))
    key = next(iter(keys.values()))
    for draft, labels in zip(drafts, key, strict=True):
        if draft.slots and (empty := labels - {option.label for option in draft.options}):
            raise _empty_option(draft, path, min(empty))
    return key


def with_labels(exam: Exam, path: Path, options: ReadOptions) -> Exam:
    """The exam with the key that is in a file of its own, an answer to a line, as PIQA's is."""
    lines = enumerate(map(str.strip, read_lines(path, options.encoding)), 1)
    if len(answers := [(number, line) for number, line in lines if line]) != len(exam):
        raise QABenchError(
            f"{path} has {len(answers)} answers, and {exam.name} has {len(exam)} questions. Give "
            "it a line for each, or move it to another folder."
        )
    log.info("Taking the key from %s.", path)
    drafts = [
        Draft(f"line {number}", q.id, q.stem, q.options, answer, known=True, indexed=True)
        for q, (number, answer) in zip(exam.questions, answers, strict=True)
    ]
    ids = (question.id for question in exam.questions)
    return replace(exam, key=dict(zip(ids, read_key(drafts, path, options), strict=True)))


def is_readable(draft: Draft) -> bool:
    """Whether the answer names options in any way at all."""
    return any(_by_label(draft, base) for base in (None, 0, 1)) or bool(_by_text(draft))


def plain(text: str) -> str:
    """Text without the differences that typing it twice brings: case, spacing, a full stop."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split()).removesuffix(".")


def _label_readings(drafts: Sequence[Draft], base: int | None) -> dict[str, Reading]:
    if base is not None:
        return {f"from {base}": partial(_by_label, base=base)}
    if all(_follows_labels(draft) for draft in drafts):
        return {"label": partial(_by_label, base=None)}
    # A 0 rules out counting from 1, and the highest option number rules out counting from 0.
    return {f"from {base}": partial(_by_label, base=base) for base in (1, 0)}


def _follows_labels(draft: Draft) -> bool:
    """Whether the answer needs no counting: it has no digit, or the labels are digits too."""
    first = draft.options[0].label
    if draft.indexed and not draft.labelled and first != "0":
        named = first.isdecimal() and any(map(_NAMED.match, _items(draft)))
        return named or not has_digit(draft)
    return first.isdecimal() or not has_digit(draft)


def has_digit(draft: Draft) -> bool:
    answer = draft.answer
    if isinstance(answer, tuple) and {option.label for option in draft.options}.issuperset(answer):
        return not draft.labelled and any(item.isdecimal() for item in answer)
    return any(mark.isdecimal() for item in _items(draft) for mark in _marks(item))


def _whole_key(drafts: Sequence[Draft], read: Reading) -> list[Labels] | None:
    key = []
    for draft in drafts:
        if (labels := read(draft)) is None:
            return None
        key.append(labels)
    return key


def _items(draft: Draft) -> tuple[str, ...]:
    return (draft.answer,) if isinstance(draft.answer, str) else draft.answer or ()


def _by_label(draft: Draft, base: int | None) -> Labels | None:
    labels = [option.label for option in draft.options]
    if base is None and (items := _items(draft)) and set(labels).issuperset(items):
        return _label_set(items)
    found: list[str | None] = []
    for item in _items(draft):
        if item in labels and (draft.labelled or base is None or not item.isdecimal()):
            found.append(item)
        elif repeated := _label_with_text(item, draft):
            found.append(repeated)
        else:
            marks = _marks(item) or ("",)
            found += (label for mark in marks for label in _labels(mark, draft, labels, base))
    # A gap among the options is a slip to report, and must not decide how the file counts.
    held = draft.slots[: draft.slots.index(labels[-1]) + 1] if draft.slots and labels else labels
    return frozenset(filter(None, found)) if set(found) <= set(held) else None


def _by_look(draft: Draft) -> Labels | None:
    own = {option.label for option in draft.options}
    letters = [x for item in _items(draft) for mark in _marks(item) for x in mark.upper()]
    found = frozenset(x if x in own else _LOOK_ALIKE.get(x, "") for x in letters)
    return found if found and found <= own else None


_label_set = lru_cache(maxsize=4096)(frozenset[str])


@lru_cache(maxsize=4096)
def _marks(answer: str) -> tuple[str, ...]:
    """The letters or digits in "(b)", "B.", "A, C" or "2.0"; nothing, if it holds more."""
    words = _BETWEEN.split(_NAMED.sub("", unicodedata.normalize("NFKC", answer)))
    matches = [_MARK.fullmatch(word) for word in words if word]
    return tuple(m[1] or str(int(m[2])) for m in matches if m) if all(matches) else ()


def _labels(mark: str, draft: Draft, labels: list[str], base: int | None) -> list[str | None]:
    slots = draft.slots or labels or [""]
    by_name = {label.upper(): label for label in draft.slots or labels}
    if mark.isdecimal() and base is not None and not (draft.labelled and slots[0].isdecimal()):
        position = int(mark) - base
        return [slots[position] if 0 <= position < len(slots) else None]
    if mark.upper() in by_name or not mark.isalpha():
        return [by_name.get(mark.upper())]
    # "AC" and "ac" are two letters, but "cab" is a word.
    if len(set(mark)) < len(mark) or not (mark.isupper() or list(mark) == sorted(mark.lower())):
        return [None]
    # Where the labels are digits, or of another alphabet, a letter gives a position.
    if any(label in POSITIONS and label.isascii() == mark.isascii() for label in slots):
        return [by_name.get(character) for character in mark.upper()]
    return [dict(enumerate(slots)).get(POSITIONS.get(character, -1)) for character in mark]


def _label_with_text(answer: str, draft: Draft) -> str | None:
    """The label in "B) oxygen", if that is what option B says."""
    if match := MARKED_TEXT.fullmatch(answer):
        for option in draft.options:
            if option.label.upper() == match[1].upper() and plain(option.text) == plain(match[2]):
                return option.label
    return None


def _by_text(draft: Draft) -> Labels | None:
    found = [_saying(item, draft) for item in _items(draft)]
    if isinstance(draft.answer, str) and not found[0]:
        parts = re.split(r"[;|\n]", draft.answer, maxsplit=len(draft.options))
        found = [_saying(part.strip(), draft) for part in parts]
    return frozenset().union(*found) if all(found) else None


def _saying(text: str, draft: Draft) -> list[str]:
    """The options with this text. Case matters only if it has to, as with "Tt" and "TT"."""
    if exact := [option.label for option in draft.options if option.text == text]:
        return exact
    wanted = plain(text)
    near = [option for option in draft.options if plain(option.text) == wanted]
    return [option.label for option in near] if len({o.text for o in near}) == 1 else []


def _misfit(
    drafts: Sequence[Draft], path: Path | str, readings: dict[str, Reading], options: ReadOptions
) -> QABenchError:
    """The first answer that spoils the reading which fits the most."""
    misfits = {name: [d for d in drafts if read(d) is None] for name, read in readings.items()}
    name = min(misfits, key=lambda name: len(misfits[name]))
    draft = misfits[name][0]
    whole = replace(draft, options=tuple(Option(label, "") for label in draft.slots), slots=())
    if draft.slots and name != "text" and (labels := readings[name](whole)):
        return _empty_option(draft, path, max(labels))
    answer = ", ".join(_items(draft))
    start = f"{path}, {draft.place}: the answer {quoted(answer)} is not"
    fix = "Correct it."
    if any(read(draft) is not None for read in readings.values()):
        fix = "Write all of the file's answers in one way."
    elif len(misfits[name]) == len(drafts) > 1 and not has_digit(draft):
        fix = "Correct it. If the options are only the wrong ones, add --columns distractors=…"
    if name == "text":
        return QABenchError(f"{start} the text of any of its options. {fix}")
    if name.startswith("from") and not _follows_labels(draft):
        base = int(name[-1])
        last = len(draft.slots or draft.options) - 1 + base
        return QABenchError(
            f"{start} an option's number, counting from {base} to {last}. Correct it, or say "
            "where the numbers start with --answer-base."
        )
    if answer.isdecimal() and not draft.labelled and options.answer_base is None:
        fix = "Correct it, or say where the numbers start with --answer-base."
    known = ", ".join(quoted(option.label)[1:-1] for option in draft.options[:26])
    return QABenchError(f"{start} one of {known}. {fix}")


def _empty_option(draft: Draft, path: Path | str, label: str) -> QABenchError:
    return QABenchError(
        f"{path}, {draft.place}: the answer {quoted(', '.join(_items(draft)))} points at option "
        f"{label}, which is empty. Fill it in, or correct the answer."
    )


def _ambiguity(draft: Draft, path: Path | str, meanings: dict[str, Labels]) -> QABenchError:
    start = f"{path}, {draft.place}: the answer {quoted(', '.join(_items(draft)))} could be"
    if "text" in meanings:
        return QABenchError(
            f"{start} an option's label or number, or the text of another option, and both "
            "readings fit the whole file. Add --answer-as label or --answer-as text."
        )
    if "look-alike" in meanings:
        return QABenchError(
            f"{start} counted in its own alphabet, or be the label that it looks like. Write the "
            "key in the letters that the options have."
        )
    return UnknownBaseError(
        f"{start} option {', '.join(sorted(meanings['from 1']))} or "
        f"{', '.join(sorted(meanings['from 0']))}, as no answer in the file shows whether the "
        "numbers start at 1 or at 0. Add --answer-base 1 or --answer-base 0."
    )
