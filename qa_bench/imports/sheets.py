"""Answers by question id, in a sheet or a TREC file: those of systems, or a key."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property, partial
from itertools import chain
from operator import itemgetter
from pathlib import Path
from urllib.parse import unquote

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam
from qa_bench.exams import trec
from qa_bench.exams.datasets import load_exam
from qa_bench.exams.draft import Draft, FlawError, quoted
from qa_bench.exams.files import read_lines
from qa_bench.exams.formats import holds_exam
from qa_bench.exams.headers import find_column, word
from qa_bench.exams.keys import read_key
from qa_bench.exams.sheets import read_sheet, truth
from qa_bench.files.delimited import Row
from qa_bench.files.options import NO_OPTIONS, ReadOptions
from qa_bench.files.text import storable
from qa_bench.files.writing import unguard
from qa_bench.imports.answers import Answers, ById, ByText, meanings, relabelling, taken_first
from qa_bench.imports.tables import Header, Table, is_workbook, read_tables
from qa_bench.imports.written import written_answers, written_header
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
    """Those of a TREC run, or of each system in a sheet. One with no name takes the file's."""
    if (text := _trec_lines(path, options)) and (exam.task != "text" or exam.gold):
        if take:
            raise QABenchError(f"{path} holds just one run. Leave out --take.")
        systems = [_trec_run(text, path, exam)]
    else:
        systems = _sheet_answers(path, exam, options, take)
    stem = storable(Path(path.name.removesuffix(".gz")).stem)
    return [replace(answers, system=answers.system or stem) for answers in systems]


def _sheet_answers(path: Path, exam: Exam, options: ReadOptions, take: str | None) -> list[Answers]:
    if exam.task == "choice":
        find = partial(_header, options=NO_OPTIONS)
    else:
        find = partial(written_header, ids=ById(exam, unguard))
    tables = read_tables(path, exam, options.encoding, find)
    if take and (named := [t for t in tables if t.system and word(t.system) == word(take)]):
        tables, take = named, None
    if exam.task == "choice":
        systems = _chosen_answers(tables, path, exam, options, take)
    else:
        systems = written_answers(tables, path, exam, take)
    for table in tables:
        source = f"{path}, for {quoted(table.system)}," if table.system else str(path)
        _note_missing(source, exam, {question.id for _, question, _ in table.rows})
    return systems


def _note_missing(source: str, exam: Exam, answered: Collection[str]) -> None:
    if missing := [question.id for question in exam.questions if question.id not in answered]:
        message = "%s lacks %d of the %d questions, such as %s. Missing questions count as wrong."
        log.warning(message, source, len(missing), len(exam), quoted(missing[0]))


def read_key_file(path: Path, exam: Exam, options: ReadOptions) -> Key:
    """The key for every question of `exam`. The file may cover more, as after `--limit`."""
    lines = []
    with suppress(QABenchError):  # it may be no sheet
        lines = read_sheet(path)
    for line in (line for line in lines if truth(line, "drop", path)):
        raise QABenchError(
            f"{path}, {line.place}: a key cannot drop a question. Give this sheet to "
            "`qa-bench items --key`."
        )
    if not path.is_file() or holds_exam(path, options):
        split = None if path.is_file() else exam.split or None
        key = _key_of_copy(load_exam(path, split, options), path, exam)
    elif text := _trec_lines(path, options):
        known = ById(exam, unquote).get
        entries = [entry for entry in trec.judgements(text, path) if known(entry.id)]
        grades = _listed(entries, path, exam, passages=False).items()
        key = {id_: frozenset(x for x in own if own[x] > 0) for id_, own in grades}
    else:
        key = _key_of_sheet(path, exam, options)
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


def _key_of_sheet(path: Path, exam: Exam, options: ReadOptions) -> Key:
    find = partial(_header, options=options)
    tables = read_tables(path, exam, options.encoding, find, whole=False)
    columns = [c for table in tables for c in _columns(table) if c.number == table.header.key]
    if not columns:
        raise QABenchError(f"{path} has no column of answers. Name it: --columns answer=HEADER.")
    key, *others = (column.picks(path, options) for column in columns)
    if any(other != key for other in others):
        raise QABenchError(f"{path} holds different keys: {_names(columns)}. Save one as a file.")
    return key


def _trec_lines(path: Path, options: ReadOptions) -> list[str] | None:
    """None if it is no TREC file. Under our own header, an id may look like anything."""
    text = [] if is_workbook(path) else read_lines(path, options.encoding)
    return text if text and text[0].strip() != "id,answer" and trec.form_of(text) else None


def _trec_run(text: list[str], path: Path, exam: Exam) -> Answers:
    entries = trec.run_entries(text, path, {question.id for question in exam.questions})
    system = storable(unquote(entries[0].system))
    dropped = ById(exam, unquote).passed_over(dict.fromkeys(e.id for e in entries), path)
    # If none is left, the error is to name the first of them.
    entries = [entry for entry in entries if entry.id not in dropped] or entries
    passages = _ranks_passages(entries, exam)
    listed = _listed(entries, path, exam, passages)
    _note_missing(str(path), exam, listed)
    if not passages:
        return Answers(system, [listed])
    hits = {id_: [(doc, float(x)) for doc, x in own.items()] for id_, own in listed.items()}
    for ranking in hits.values():
        # In trec_eval's order: by score, and then by id, both from the highest.
        ranking.sort(key=itemgetter(1, 0), reverse=True)
    return Answers(system, hits=hits)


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
    table: Table
    number: int

    @property
    def name(self) -> str:
        return self.table.header.names[self.number]

    @cached_property
    def filled(self) -> list[int]:
        return [n for n, (_, _, cells) in enumerate(self.table.rows) if cells[self.number]]

    def draft(self, row: int) -> Draft:
        """An answer beside its question's options, so that it is read as an exam's key is."""
        place, question, cells = self.table.rows[row]
        answer = unguard(cells[self.number])
        return Draft(place, question.id, question.stem, question.options, answer)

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


def _columns(table: Table) -> list[_Column]:
    """Those beside the ids. One with no header counts only if none has any."""
    columns = [_Column(table, n) for n in range(len(table.header.names)) if n != table.header.id]
    return [column for column in columns if column.name] or columns


def _chosen_answers(
    tables: list[Table], path: Path, exam: Exam, options: ReadOptions, take: str | None
) -> list[Answers]:
    by_table = list(map(_columns, tables))
    columns = list(chain(*by_table))
    if take is None:
        chosen = [_systems(own, exam.key or {}) for own in by_table]
    else:
        chosen = [[c for c in own if c.table.is_taken(c.name, take)][:1] for own in by_table]
    if not (systems := list(chain(*chosen))):
        taken_first(take, [column.table.title(column.name) for column in columns], path)
        likely = sorted(columns, key=lambda column: not column.readable)
        raise QABenchError(
            f"{path} does not show which column holds a system's answers, and not the key. Name "
            f"it with --take, as one of: {_names(likely)}."
        )
    if take is None and (left := [column for column in columns if column not in systems]):
        message = "Taking the answers in %s from %s, and not %s. If that is wrong, add --take."
        log.info(message, path, _names(systems), _names(left))
    return [_answers(c, path, exam, options, alone=len(own) == 1) for own in chosen for c in own]


def _systems(columns: list[_Column], key: Key) -> list[_Column]:
    """The columns that hold a system's answers. The key, which would score 100%, is never one."""
    letters = r"\W*[A-Za-z](\W+[A-Za-z])*\W*"
    kept = [c for c in columns if c.looks(letters) or not _NOT_ANSWERS.fullmatch(word(c.name))]
    if len(columns) == 1:
        # Kaggle's submissions call their one column "correctAnswer". A sheet may hold the key.
        keys = [c for c in kept if c.says_key or (c.table.system and not c.says_prediction)]
        return [c for c in kept if not (c in keys and c.agrees(key, 1))]
    doubted = [c for c in kept if c.says_either] * (len(kept) > 1)
    keys = [c for c in kept if c.says_key]
    keys += [c for c in doubted if not key or c.agrees(key, _NEAR_KEY)]
    # A system may be perfect, if its name says that it is one or the key is accounted for.
    keys = keys or [c for c in kept if "pred" not in word(c.name) and c.agrees(key, 1)]
    rest = [c for c in kept if c not in keys]
    if said := [c for c in rest if c.says_prediction]:
        return [c for c in said if c.readable] or said[:1]
    systems = [c for c in rest if c.readable]
    if any(c.readable and c.looks(letters) for c in kept):
        # Digits beside letters may count anything.
        return [c for c in systems if "pred" in word(c.name) or not c.looks(r"[\d\W]+")]
    return systems


def _answers(column: _Column, path: Path, exam: Exam, options: ReadOptions, alone: bool) -> Answers:
    if not column.filled:
        raise QABenchError(f"{path} answers no question. Check that it is the right file.")
    # Predictions are labels by custom, whatever the flags say of the exam's own key.
    if all(any(o.label == d.answer for o in d.options) for d in column.tried):
        options = replace(options, answer_as="label", answer_base=None)
    picks = column.picks(path, options)
    scores = {q.id: dict.fromkeys(picks.get(q.id, ()), 1.0) for _, q, _ in column.table.rows}
    key, caveats = exam.key or {}, []
    if len(picks) >= _TOO_GOOD and picks.items() <= key.items():
        caveats.append("Every answer equals the key. Check that the file is not the key.")
    elif column.says_key and column.agrees(key, _NEAR_KEY):
        caveats.append("Nearly every answer equals the key. Check that the file is not the key.")
    nameless = alone and (column.says_prediction or column.says_either or column.says_key)
    name = column.table.title("" if nameless else column.name)
    return Answers(name, [scores], ranked=False, column=name, caveats=caveats)


def _names(columns: Sequence[_Column]) -> str:
    more = f" and {len(columns) - 12} more" * (len(columns) > 12)
    return ", ".join(quoted(column.table.title(column.name)) for column in columns[:12]) + more


def _header(head: Sequence[Row], options: ReadOptions) -> Header | None:
    """The first row that names ids and answers, or else the first that names ids."""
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
        if id_ is None:
            continue
        stem = next((n for n, cell in enumerate(cells) if word(cell) in _STEM and n != id_), None)
        if answer is not None:
            return Header(row, cells, id_, stem, answer)
        # A column may be named after its system, but "No" may also be a title or an answer.
        if sum(map(bool, cells)) > (1 if id_ == 0 else 2):
            bare = bare or Header(row, cells, id_, stem)
    return bare
