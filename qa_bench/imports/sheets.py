"""Answers by question id, in a sheet or a TREC file: those of systems, or a key."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Question
from qa_bench.exams import trec
from qa_bench.exams.datasets import load_exam
from qa_bench.exams.draft import Draft, FlawError, quoted
from qa_bench.exams.files import read_lines
from qa_bench.exams.formats import holds_exam
from qa_bench.exams.headers import find_column, word
from qa_bench.exams.keys import read_key
from qa_bench.exams.sheets import read_sheet, sheet_rows, truth
from qa_bench.files.delimited import HEAD, Row
from qa_bench.files.options import NO_OPTIONS, ReadOptions
from qa_bench.files.text import WORKBOOK, kind_of, storable
from qa_bench.files.writing import opening, unguard
from qa_bench.imports.answers import Answers, ById, ByText, meanings, relabelling, taken_first
from qa_bench.imports.written import read_written
from qa_bench.progress import log

Key = Mapping[str, frozenset[str]]

# Whole headers only: in a table that has none, "immune response" is an answer.
_PREDICTED = re.compile(
    r"(model|system|student|my|answer)?pred(ict(ion|ed))?s?(answer|label|option|choice|letter)?"
    r"|(model|llm|system|student|my|chosen|selected|extracted|parsed|generated)"
    r"(answer|option|choice|letter|label|output|response)"
    r"|response|output|guess|choice|chosen|selected"
)
_KEY_WORD = re.compile(
    r"(in)?correct|right|gold|tru(e|th)|target|reference|expected|actual|solution|key|gt"
    r"|distractor|wrong"
)
_NOT_ANSWERS = re.compile(
    r"unnamed\d*|index|row|(option|choice|answer|ending|op)?([a-z]|\d+)|is.*"
    r"|.*(score|conf(idence)?|prob(s|abilit(y|ies))?|logits?|acc(uracy)?|match|hit|points|rank"
    r"|epoch|seed|time|latency|seconds|tokens|count|difficulty|level|grade|correct"
    r"|(?<!answer)(?<!option)(?<!choice)id)"
)
"""Measures and options' texts. A system's name may end as these do, but then it gives letters."""
_READINGS = (
    *(ReadOptions(answer_as="label", answer_base=base) for base in (0, 1)),
    ReadOptions(answer_as="text"),
)
_STEM = ("question", "stem")
_NEAR_KEY = 0.9
"""A column that agrees this well may be the key as it was before a correction."""
_TRIED = 50
"""How many cells show what a column holds."""
_TOO_GOOD = 20
"""So many answers, none of them wrong, are more likely the key than a system's."""


def read_answers(path: Path, exam: Exam, options: ReadOptions, take: str | None) -> list[Answers]:
    """Those of a TREC run, or of each system in a sheet."""
    stem = storable(Path(path.name.removesuffix(".gz")).stem)
    text, ids = _text(path, options), {question.id for question in exam.questions}
    if text and _is_trec(text) and (exam.task != "text" or exam.gold):
        if take:
            raise QABenchError(f"{path} holds just one run. Leave out --take.")
        entries = trec.run_entries(text, path, ids)
        passages = _ranks_passages(entries, exam)
        system = storable(unquote(entries[0].system)) or stem
        return [Answers(system, [_listed(entries, path, exam, passages)], passages=passages)]
    if exam.task != "choice":
        return read_written(path, exam, options, take, stem)
    columns, _ = _read_sheet(path, exam, NO_OPTIONS, whole=not exam.is_shortened)
    if take is None:
        systems = _systems(columns, path, exam.key or {})
    else:
        take = next((column.name for column in columns if word(column.name) == word(take)), take)
        taken_first(take, [column.name for column in columns], path)
        systems = [next(column for column in columns if column.name == take)]
    return [_answers(column, path, exam, options, stem, len(systems)) for column in systems]


def read_key_file(path: Path, exam: Exam, options: ReadOptions) -> Key:
    """The key for every question of `exam`. The file may cover more, as after `--limit`."""
    if b"drop" in opening(path).partition(b"\n")[0].lower().replace(b";", b",").strip().split(b","):
        for line in (line for line in read_sheet(path) if truth(line, "drop", path)):
            raise QABenchError(
                f"{path}, {line.place}: a key cannot drop a question. Give this sheet to "
                "`qa-bench items --key`."
            )
    if not path.is_file() or holds_exam(path, options):
        split = None if path.is_file() else exam.split or None
        key = _key_of_copy(load_exam(path, split, options), path, exam)
    elif (text := _text(path, options)) and _is_trec(text):
        known = ById(exam, unquote).get
        entries = [entry for entry in trec.judgements(text, path) if known(entry.id)]
        grades = _listed(entries, path, exam, passages=False).items()
        key = {id_: frozenset(x for x in own if own[x] > 0) for id_, own in grades}
    elif column := _read_sheet(path, exam, options, whole=False)[1]:
        key = column.picks(path, options)
    else:
        raise QABenchError(f"{path} has no column of answers. Name it: --columns answer=HEADER.")
    if missing := [question.id for question in exam.questions if question.id not in key]:
        raise QABenchError(
            f"{path} has no answer for {len(missing)} of the run's {len(exam)} questions, such as "
            f"{quoted(missing[0])}. Give the key of the same exam and split."
        )
    return key


def _key_of_copy(keyed: Exam, path: Path, exam: Exam) -> Key:
    """Matched by text, since a copy with the answers may number or order things otherwise."""
    if keyed.key is None:
        raise QABenchError(f"{path} has questions but no answers. Give --key a file with the key.")
    by_text, key = ByText(keyed), {}
    for question in exam.questions:
        for twin in by_text.twins(question)[:1]:
            pairs = relabelling(question, twin).items()
            key[question.id] = frozenset(a for a, b in pairs if b in keyed.key[twin.id])
    return key


def _is_trec(text: list[str]) -> bool:
    """Under our own header, an id may look like anything."""
    return text[0].strip() != "id,answer" and bool(trec.form_of(text))


def _ranks_passages(entries: Sequence[trec.Entry], exam: Exam) -> bool:
    """Passages may be numbered as options are, but then most of their numbers are too high."""
    ids = ById(exam, unquote)
    tried = entries[:: len(entries) // _TRIED + 1]
    options = sum(bool((q := ids.get(e.id)) and ids.label(q, e.label)) for e in tried)
    return exam.task != "choice" or (bool(exam.gold) and 2 * options < len(tried))


def _listed(
    entries: Sequence[trec.Entry], path: Path, exam: Exam, passages: bool
) -> dict[str, dict[str, Decimal]]:
    ids = ById(exam, unquote)
    listed: dict[str, dict[str, Decimal]] = {}
    for entry in entries:
        try:
            question = ids.question(entry.id)
            label = entry.label if passages else ids.label(question, entry.label)
            if label is None:
                raise FlawError(
                    f"question {quoted(question.id)} has no option {quoted(entry.label)}. Its "
                    f"labels are {quoted(', '.join(question.labels))}. A ranking of passages "
                    "needs their judgements, as --evidence."
                )
            if label in listed.setdefault(question.id, {}):
                raise FlawError(
                    f"{quoted(label)} is listed twice for {quoted(question.id)}. Keep one line "
                    "for it, and one run in each file."
                )
        except FlawError as flaw:
            raise flaw.at(path, entry.place) from None
        listed[question.id][label] = entry.value
    return listed


@dataclass(eq=False)
class _Column:
    """Its name is blank in a sheet with no header."""

    name: str
    rows: Sequence[tuple[str, Question]]
    """The place of each row, and its question."""
    cells: Sequence[str]

    @cached_property
    def filled(self) -> list[int]:
        return [row for row, cell in enumerate(self.cells) if cell]

    def draft(self, row: int) -> Draft:
        """An answer beside its question's options, so that it is read as an exam's key is."""
        place, question = self.rows[row]
        return Draft(place, question.id, question.stem, question.options, unguard(self.cells[row]))

    def picks(self, path: Path, options: ReadOptions) -> Key:
        drafts = list(map(self.draft, self.filled))
        labels = read_key(drafts, path, options) if drafts else []
        return {draft.id or "": own for draft, own in zip(drafts, labels, strict=True)}

    @cached_property
    def tried(self) -> list[Draft]:
        return list(map(self.draft, self.filled[:: len(self.filled) // _TRIED + 1]))

    @cached_property
    def readable(self) -> bool:
        return 2 * sum(any(meanings(d, _READINGS)) for d in self.tried) >= len(self.tried) > 0

    def looks(self, pattern: str) -> bool:
        """Whether most of its cells are of this form."""
        alike = [draft for draft in self.tried if re.fullmatch(pattern, str(draft.answer))]
        return 2 * len(alike) > len(self.tried)

    def agrees(self, key: Key, share: float) -> bool:
        """Whether this share of its answers, read in some one way, are the key's."""
        one = share < 1 and len(self.filled) >= 5  # a short exam has a correction too
        spare = [max((1 - share) * len(self.filled), one) + 1e-9] * len(_READINGS)
        for draft in map(self.draft, self.filled if key else ()):
            wrong = (labels != key[draft.id or ""] for labels in meanings(draft, _READINGS))
            if max(spare := [left - lost for left, lost in zip(spare, wrong, strict=True)]) < 0:
                return False
        return bool(key and self.filled)

    @property
    def says_prediction(self) -> bool:
        return bool(_PREDICTED.fullmatch(word(self.name)))

    @property
    def says_key(self) -> bool:
        words = [each.lower() for each in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", self.name)]
        return any(map(_KEY_WORD.fullmatch, words)) and "pred" not in word(self.name)

    @property
    def says_either(self) -> bool:
        """Whether its header, such as "answer", would suit both a key and a system."""
        usual = find_column([self.name], "answer", NO_OPTIONS) is not None
        return usual or word(self.name) in ("", "output", "answertext")


def _systems(columns: list[_Column], path: Path, key: Key) -> list[_Column]:
    """The columns that hold a system's answers. The key, which would score 100%, is never one."""
    letters = r"\W*[A-Za-z](\W+[A-Za-z])*\W*"
    kept = [c for c in columns if c.looks(letters) or not _NOT_ANSWERS.fullmatch(word(c.name))]
    if len(columns) == 1:
        # Kaggle's submissions call their one column "correctAnswer".
        systems = [c for c in kept if not (c.says_key and c.agrees(key, 1))]
    else:
        doubted = [c for c in kept if c.says_either] * (len(kept) > 1)
        keys = [c for c in kept if c.says_key]
        keys += [c for c in doubted if not key or c.agrees(key, _NEAR_KEY)]
        # A system may be perfect, if its name says that it is one or the key is accounted for.
        keys = keys or [c for c in kept if "pred" not in word(c.name) and c.agrees(key, 1)]
        rest = [c for c in kept if c not in keys]
        said = [c for c in rest if c.says_prediction]
        systems = [c for c in said if c.readable] or said[:1] or [c for c in rest if c.readable]
        if not said and any(c.readable and c.looks(letters) for c in kept):
            # Digits beside letters may count anything.
            systems = [c for c in systems if "pred" in word(c.name) or not c.looks(r"[\d\W]+")]
    if not systems:
        likely = sorted(columns, key=lambda column: not column.readable)
        raise QABenchError(
            f"{path} does not show which column holds a system's answers, and not the key. Name "
            f"it with --take, as one of: {_names(likely)}."
        )
    if left := [column for column in columns if column not in systems]:
        message = "Taking the answers in %s from %s, and not %s. If that is wrong, add --take."
        log.info(message, path, _names(systems), _names(left))
    return systems


def _answers(
    column: _Column, path: Path, exam: Exam, options: ReadOptions, stem: str, among: int
) -> Answers:
    if not column.filled:
        raise QABenchError(f"{path} answers no question. Check that it is the right file.")
    # Predictions are labels by custom, whatever the flags say of the exam's own key.
    if all(any(o.label == d.answer for o in d.options) for d in column.tried):
        options = replace(options, answer_as="label", answer_base=None)
    picks = column.picks(path, options)
    scores = {q.id: dict.fromkeys(picks.get(q.id, ()), 1.0) for _, q in column.rows}
    key, caveats = exam.key or {}, []
    if len(picks) >= _TOO_GOOD and picks.items() <= key.items():
        caveats.append("Every answer equals the key. Check that the file is not the key.")
    elif column.says_key and column.agrees(key, _NEAR_KEY):
        caveats.append("Nearly every answer equals the key. Check that the file is not the key.")
    nameless = among == 1 and (column.says_prediction or column.says_either or column.says_key)
    header = "" if nameless else column.name
    return Answers(header or stem, [scores], ranked=False, column=header, caveats=caveats)


def _names(columns: Sequence[_Column]) -> str:
    more = f" and {len(columns) - 12} more" * (len(columns) > 12)
    return ", ".join(quoted(column.name) for column in columns[:12]) + more


def _text(path: Path, options: ReadOptions) -> list[str] | None:
    """None for a workbook."""
    return (
        None if path.is_file() and kind_of(path) == WORKBOOK else read_lines(path, options.encoding)
    )


def _read_sheet(
    path: Path, exam: Exam, options: ReadOptions, *, whole: bool
) -> tuple[list[_Column], _Column | None]:
    """The columns beside the ids, and the one that a key would be in.

    Unless the `whole` sheet is to be on the exam, the rows of other questions are passed over.
    """
    rows = sheet_rows(path, options.encoding, lambda head: (_header(head, options) or [None])[0])
    found = _header(rows[:HEAD], options)
    if not found and (not rows or len(rows[0][1]) != 2):
        raise QABenchError(
            f"{path} is in no form that qa-bench knows. Give a TREC file, a table with the "
            "columns id and answer, or a log of lm-evaluation-harness or Inspect."
        )
    start, id_, key = found or (-1, 0, 1)
    names, ids = rows[start][1] if found else ["", ""], ById(exam, unguard)
    placed: dict[str, tuple[str, Question]] = {}
    body, asked_in = [], next((n for n, x in enumerate(names) if word(x) in _STEM), None)
    for place, cells in rows[start + 1 :]:
        cells = cells + [""] * (len(names) - len(cells))
        if cells == names or not (whole or ids.get(cells[id_])):
            continue
        try:
            if any(cells[len(names) :]):
                raise FlawError(
                    f"the row has {len(cells)} cells, not {len(names)}. Put double quotes around "
                    "any cell that holds the separator."
                )
            stem = "" if asked_in is None else cells[asked_in]
            if (question := ids.question(cells[id_], stem)).id in placed:
                earlier = placed[question.id][0]
                raise FlawError(f"the id {quoted(cells[id_])} is also on {earlier}. Keep one.")
        except FlawError as flaw:
            raise flaw.at(path, place) from None
        placed[question.id] = place, question
        body.append(cells)
    asked = list(placed.values())
    columns = {n: _Column(name, asked, [row[n] for row in body]) for n, name in enumerate(names)}
    del columns[id_]
    others = [column for column in columns.values() if column.name or not found]
    return others or list(columns.values()), None if key is None else columns.get(key)


def _header(head: Sequence[Row], options: ReadOptions) -> tuple[int, int, int | None] | None:
    """The header's row, its id column and, if one is named so, its answer column."""
    bare = None
    for row, (_, cells) in enumerate(head):
        try:
            id_, answer = (find_column(cells, role, options) for role in ("id", "answer"))
        except FlawError:
            continue
        if answer is None:
            answer = next((i for i, c in enumerate(cells) if _PREDICTED.fullmatch(word(c))), None)
        if id_ is None and answer and (len(cells) == 2 or not cells[0]):
            id_ = 0
        if id_ is not None and answer is not None:
            return row, id_, answer
        # A column may be named after its system, but "No" may also be a title or an answer.
        if id_ is not None and sum(map(bool, cells)) > (1 if id_ == 0 else 2):
            bare = bare or (row, id_, None)
    return bare
