"""Which column holds a system's answers. The table may hold the key too, which would score 100%."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam
from qa_bench.exams.draft import Draft, quoted
from qa_bench.exams.headers import word
from qa_bench.exams.keys import read_key
from qa_bench.files.options import ReadOptions
from qa_bench.files.writing import unguard
from qa_bench.imports.log import check_take
from qa_bench.imports.matching import ById
from qa_bench.imports.sheet import Sheet, draft_answers
from qa_bench.progress import log

_READINGS = (
    *(ReadOptions(answer_as="label", answer_base=base) for base in (0, 1)),
    ReadOptions(answer_as="text"),
)
_NEAR_KEY = 0.9
"""A column that agrees this well may be the key as it was before a correction."""
_TRIED = 50
"""How many cells show whether a column holds answers at all."""


class _Role(IntEnum):
    """What a header suggests, the likeliest to be a system's answers first."""

    PREDICTION = 0
    SYSTEM = 1
    UNKNOWN = 2
    KEY = 3
    OTHER = 4


# The first pattern that is found in a header gives its role.
_ROLES = (
    (
        _Role.OTHER,
        r"^(unnamed\d*|index|row|)$|(score|conf(idence)?|prob(s|abilit(y|ies))?|logits?|acc(uracy)?"
        r"|match|hit|points|rank|epoch|seed|time|latency|seconds|tokens|count|difficulty|level"
        r"|grade|(?<!answer)(?<!option)(?<!choice)id)$|^is|(pred(iction)?|model|llm)(is)?correct$",
    ),
    (_Role.PREDICTION, "pred"),
    (
        _Role.KEY,
        "correct|right|gold|tru(e|th)|target|reference|expected|actual|solution|key|^gt$"
        "|distractor|wrong",
    ),
    (
        _Role.SYSTEM,
        "(model|llm|system|student|my|extracted|parsed|generated).*(answer|option|letter|label)"
        "|answer(model|llm|system|student)|(response|output|guess|choice|chosen|selected)",
    ),
)
_OPTION = re.compile(r"(option|choice|answer|ending|op)?([a-z]|\d+)")


@dataclass(frozen=True)
class _Column:
    position: int
    name: str
    role: _Role
    readable: bool
    numeric: bool
    agreement: float
    """The share of its cells that give the key."""

    @property
    def is_key(self) -> bool:
        return self.agreement == 1


def answers_column(sheet: Sheet, path: Path, exam: Exam, take: str | None) -> int:
    """A column that equals the key is the key. Among the rest the name decides, or we ask."""
    names = {name: i for i, name in enumerate(sheet.names) if i != sheet.id}
    if take is not None:
        return names[
            check_take(next((n for n in names if word(n) == word(take)), take), names, path)
        ]
    drafts = draft_answers(sheet.lines(sheet.id), path, ById(exam, trec=False))
    others = [i for i in range(len(sheet.names)) if i != sheet.id]
    columns = [_column(sheet, position, drafts, exam) for position in others]
    chosen = _chosen(columns, keyed=bool(exam.key))
    if chosen is None:
        likely = sorted(columns, key=lambda column: not column.readable)
        keys = " and ".join(quoted(column.name) for column in columns if column.is_key)
        raise QABenchError(
            f"{path} does not show which column holds the system's answers"
            f"{f', and the key is in {keys}' if keys else ''}. Name it with --take, as one of: "
            f"{', '.join(quoted(column.name) for column in likely[:12])}."
        )
    if len(others) > 1:
        name = quoted(chosen.name)
        log.info("Taking the answers in %s from %s. If that is wrong, add --take.", path, name)
    if chosen.agreement and (chosen.role is _Role.KEY or (chosen.is_key and not others[1:])):
        log.warning(
            "Warning: the answers in %s equal the key on %.0f%% of its rows. Check that it holds "
            "a system's answers, and not the key.",
            *(path, 100 * chosen.agreement),
        )
    return chosen.position


def _chosen(columns: list[_Column], keyed: bool) -> _Column | None:
    if len(columns) == 1:
        # Kaggle's submissions call their one column "correctAnswer".
        (only,) = columns
        refused = only.role is _Role.OTHER or (only.role is _Role.KEY and only.is_key)
        return None if refused else only
    keys = [column for column in columns if column.is_key]
    rivals = [c for c in columns if c.role < _Role.KEY and (c.readable or c.role < _Role.UNKNOWN)]
    role = min((column.role for column in rivals), default=_Role.OTHER)
    best = [column for column in rivals if column.role is role]
    # A system may be perfect, if its name says that it is one and the key is accounted for.
    if role is not _Role.PREDICTION and not (role is _Role.SYSTEM and keys[1:] and not best[1:]):
        best = [column for column in best if not column.is_key]
    best = [column for column in best if column.readable] or best
    if len(best) != 1:
        return None
    if not keys and best[0].agreement and role is not _Role.PREDICTION:
        others = (c for c in columns if c is not best[0] and c.role < _Role.KEY)
        if any(column.readable or role is _Role.UNKNOWN for column in others):
            return None
    if role is _Role.UNKNOWN:
        # Digits beside a key of letters may count anything, and with no key "answer" may be it.
        odd = best[0].numeric and any(not key.numeric for key in keys)
        blind = not keyed and all(column.role is not _Role.KEY for column in columns)
        if odd or (blind and sum(column.role is _Role.UNKNOWN for column in columns) > 1):
            return None
    return best[0]


def _column(sheet: Sheet, position: int, drafts: list[Draft], exam: Exam) -> _Column:
    name = sheet.names[position]
    cells = (unguard(cells[position]) for _, cells in sheet.rows)
    filled = [replace(d, answer=cell) for d, cell in zip(drafts, cells, strict=True) if cell]
    tried = filled[:: len(filled) // _TRIED + 1]
    meanings = [[_read(draft, reading) for reading in _READINGS] for draft in tried]
    readable = 2 * sum(map(any, meanings)) >= len(tried) > 0
    numeric = all(re.fullmatch(r"[\d\W]+", str(draft.answer)) for draft in tried)
    role = next((role for role, says in _ROLES if re.search(says, word(name))), _Role.UNKNOWN)
    # A system's name may end as a measure's does, but a measure is not a column of letters.
    if not any(sheet.names) or (role is _Role.OTHER and readable and not numeric):
        role = _Role.UNKNOWN
    if _OPTION.fullmatch(word(name)) and tried and all(as_text for *_, as_text in meanings):
        role = _Role.OTHER
    key = exam.key or {}
    agreement = max(_agreement(filled, key, reading) for reading in _READINGS)
    return _Column(position, name, role, readable, numeric, agreement)


def _agreement(filled: list[Draft], key: Mapping[str, frozenset[str]], how: ReadOptions) -> float:
    """0 as soon as it is far from the key."""
    wrong = 0
    for draft in filled if key else ():
        wrong += _read(draft, how) != key[draft.id or ""]
        if 1 - wrong / len(filled) < _NEAR_KEY:
            return 0
    return 1 - wrong / len(filled) if filled and key else 0


def _read(draft: Draft, reading: ReadOptions) -> frozenset[str] | None:
    try:
        return read_key([draft], "", reading)[0]
    except QABenchError:
        return None
