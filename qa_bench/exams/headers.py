"""Which column, or which field of a record, plays which part."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, product, takewhile

from qa_bench.exams.draft import ALPHABETS, FlawError, letter, quoted
from qa_bench.files.options import OPTIONAL_ROLES, ReadOptions

_COMPOUND_ANSWERS = product(
    ("correct", "right", "gold", "true"),
    ("answer", "option", "choice", "label"),
    ("", "key", "letter", "no", "num", "number", "index", "idx", "id", "text"),
)
_SCORED = "mc1targets targetscores mc2targets"
# By role, as `word` spells them. Where a file has several, the earliest here takes the role.
_NAMES = {
    "id": (
        "id questionid qid itemid idno questionnumber questionno questionnum qnumber qno qnum "
        "queryid topicid queryno querynumber topicno topicnumber itemnumber itemno number no nr "
        "num serialno slno srno sno 题号 编号 序号"
    ),
    "stem": (
        "stem questionstem question questiontext questions prompt query 题干 题目 问题 "
        "input inputs вопрос userinput querytext"
    ),
    # A corpus has such fields too, so these are a stem only beside columns of options.
    "bare stem": "problem goal ctx startphrase sentence sent1 statement qtext q text",
    "options": (
        "options choices answerchoices answeroptions alternatives endings 选项 choice candidates "
        f"possibleanswers optionlist choicelist multiplechoicetargets {_SCORED}"
    ),
    "answer": (
        "answerkey correctanswer bestanswer correctanswers rightanswer correctoption correctchoice "
        "correctletter rightoption rightchoice correctans answer answers answerletter answerno "
        "answernumber answerindex answeridx correctindex key correct ans gold groundtruth label "
        "target solution 正确答案 答案 cop targets answernum correctidx goldindex goldidx "
        "correctoptions rightanswers правильныйответ ответ "
        + " ".join(map("".join, _COMPOUND_ANSWERS))
    ),
    "subject": "subject 科目 学科",
    "context": (
        "context passage article story premise paragraph narrative dialogue dialog conversation "
        "scenario vignette stimulus casestudy excerpt document reading background text "
        "材料 文章 阅读材料 短文"
    ),
}
_RANKS = {
    role: {name: rank for rank, name in enumerate(dict.fromkeys(names.split()))}
    for role, names in _NAMES.items()
}
_LONGER_CONTEXT = re.compile(
    r"\w*(passage|context)(text)?|(article|story|paragraph|reading|source|document)text"
)
_OPTION = re.compile(
    r"((?:answer)?(?:option|choice)|(?:mc)?answer|ans|opt?|alternative|ending|sol(?:ution)?|选项|вариант|)"
    r"([a-zа-зα-θ]|\d{1,3})"
)
_DISTRACTOR = re.compile(r"(distractor|(wrong|incorrect)(answer|option|choice)?)(s|\d+)?")
_CLASS_INDEX = re.compile(r"\w*(label|target|gold|index|idx)s?|cop")
_EVIDENCE = re.compile(r"fact\d+|support|(gold)?evidence")
_REMARK = re.compile(r"\s[-–—]\s|[(\[（:：\n]|\s(?:max|optional|required)\b", re.IGNORECASE)
_REPEATS_THE_QUESTION = {"completequestion", "formattedquestion"}
_HUB_MMLU = {"question", "subject", "choices", "answer"}


@dataclass(frozen=True)
class Layout:
    """Positions among the headers. With no option column at all, the stem holds the options."""

    headers: tuple[str, ...]
    stem: int
    id: int | None
    answers: tuple[int, ...]
    """The key's column, then those that may stand in for it where it is blank."""
    options: dict[str, int]
    """A column for each option, by label."""
    shared: int | None
    """The one column that holds all the options."""
    distractors: tuple[int, ...]
    contexts: tuple[int, ...]
    """Where the reading passage may be, likeliest first."""
    evidence: tuple[int, ...]
    metadata: dict[str, int]
    """The other columns, those of contexts and evidence included."""
    known: bool
    base: int | None
    lists: frozenset[int]
    """Columns of right or of wrong answers, several to a cell."""
    scored: bool
    """Whether the shared column maps each option's text to its score."""
    indexes: frozenset[int]
    """Columns named as in machine learning, where "1" may well be the option headed "choice2"."""
    notes: tuple[str, ...]
    key_is_named: bool
    """Whether `--columns` chose the key's column."""
    separators: str = "\n|;"
    """What may stand between the options of one cell, likeliest first."""

    @property
    def answer(self) -> int | None:
        return next(iter(self.answers), None)

    @property
    def has_options(self) -> bool:
        return bool(self.options or self.distractors) or self.shared is not None


def word(header: str) -> str:
    """A header without its case, spacing and punctuation. "Question #" is "Question no"."""
    folded = re.sub("#$", "no", unicodedata.normalize("NFKC", header).casefold().strip())
    return re.sub(r"[\W_]+", "", folded) or folded


def names_context(header: str) -> bool:
    return word(header) in _RANKS["context"] or bool(_LONGER_CONTEXT.fullmatch(word(header)))


def has_role(header: str) -> bool:
    """Whether a field of this name would be taken for a part of the question itself."""
    return any(word(header) in _RANKS[role] for role in ("stem", "options", "answer"))


def names_evidence(header: str, options: ReadOptions) -> bool:
    if (named := options.headers().get("evidence")) is None:
        return bool(_EVIDENCE.fullmatch(word(header)))
    return word(header) in map(word, named)


def find_column(headers: Sequence[str], role: str, options: ReadOptions) -> int | None:
    """The one column for a role: that which `--columns` names, or else one with a usual name."""
    named = named_columns(headers, options, role)
    return _find(role, dict(enumerate(map(word, headers))), named)


def find_layout(headers: Sequence[str], options: ReadOptions) -> Layout:
    """The layout that these headers spell. Raises `FlawError` if they are not an exam's."""
    named = named_columns(headers, options)
    taken = {column for role in named.keys() - OPTIONAL_ROLES for column in named[role]}
    rest = {i: word(header) for i, header in enumerate(headers) if i not in taken}
    words = set(rest.values())
    free = {i: name for i, name in rest.items() if i not in named.get("context", ())}
    short = _without_remarks(free, headers)
    columns, distractors = named.get("options", []), named.get("distractors", [])
    if columns or distractors:
        by_label = _labelled(columns, headers) if len(columns) > 1 else {}
    else:
        by_label = _option_columns(free | short, headers)
        distractors = [
            i for i, name in (free | short).items() if not by_label and _DISTRACTOR.fullmatch(name)
        ]
    notes = []

    def take(role: str) -> int | None:
        column = _find(role, free, named)
        if column is None and role not in ("id", "subject"):
            column = _find(role, {i: name for i, name in short.items() if i in free}, {})
            if column is not None and role == "answer":
                notes.append(f"Taking the key from {quoted(headers[column])}.")
        if column is not None:
            if role == "bare stem":
                notes.append(f"Taking the question from {quoted(headers[column])}.")
            free.pop(column, None)
        return column

    for column in (*by_label.values(), *distractors):
        free.pop(column, None)
    shared = None if by_label or distractors else take("options")
    id_, stem, answer, subject = map(take, ("id", "stem", "answer", "subject"))
    of_queries = id_ is not None and word(headers[id_]).startswith(("q", "topic"))
    if stem is None and (by_label or distractors or shared is not None or of_queries):
        stem = take("bare stem")
    if stem is None:
        raise FlawError("no column holds the question")
    evidence = named.get("evidence", [i for i in free if _EVIDENCE.fullmatch(free[i])])
    spare = {i: name for i, name in free.items() if i not in evidence}
    contexts = named.get("context", _contexts(spare, short))
    answers = [] if answer is None else [answer]
    answers += [] if "answer" in named else _ranked("answer", spare)
    metadata = {} if subject is None else {"subject": subject}
    for column in sorted({*free, *named.get("context", ())} - {stem}):
        if word(headers[column]) not in _REPEATS_THE_QUESTION:
            header = headers[column].strip() or f"column {column + 1}"
            metadata[f"{header} {column + 1}" if header in metadata else header] = column
    spelt = {i: word(header) for i, header in enumerate(headers)}
    lists = {i for i in distractors if spelt[i].endswith("s") or named.get("distractors") == [i]}
    lists.update(i for i in answers[:1] if lists and spelt[i].endswith("s"))
    return Layout(
        headers=tuple(headers),
        stem=stem,
        id=id_,
        answers=tuple(answers),
        options=by_label,
        shared=shared,
        distractors=tuple(distractors),
        contexts=tuple(contexts),
        evidence=tuple(evidence),
        metadata=metadata,
        known="answerkey" in words or words >= {"correctanswer", "answera"} or words == _HUB_MMLU,
        base=0 if words == _HUB_MMLU else None,
        lists=frozenset(lists),
        scored=shared is not None and spelt[shared] in _SCORED.split(),
        indexes=frozenset(i for i in answers if _CLASS_INDEX.fullmatch(spelt[i])),
        notes=tuple(notes),
        key_is_named="answer" in named,
    )


def answers_as_options(headers: Sequence[str]) -> tuple[str, ...]:
    """Where a question has no other options, its "answers" may be those to choose from."""
    return tuple("options" if word(header) == "answers" else header for header in headers)


def named_columns(
    headers: Sequence[str], options: ReadOptions, only: str | None = None
) -> dict[str, list[int]]:
    """The columns that `--columns` names, by role. A role that it clears has none."""
    words = [word(header) for header in headers] if options.columns else []
    named: dict[str, list[int]] = {}
    for role, names in options.headers().items():
        if only not in (None, role):
            continue
        named[role] = []
        for name in names:
            if word(name) in words:
                exact = name in headers
                named[role].append(headers.index(name) if exact else words.index(word(name)))
            elif not (role in OPTIONAL_ROLES and word(name) == "none"):
                raise FlawError(f"--columns names {quoted(name)}, which is not a column")
    return named


def _find(role: str, free: dict[int, str], named: dict[str, list[int]]) -> int | None:
    if role in named:
        return next(iter(named[role]), None)
    columns = _ranked(role, free)
    if len(columns) > 1 and (name := free[columns[0]]) == free[columns[1]]:
        raise FlawError(f'columns {columns[0] + 1} and {columns[1] + 1} are both "{name}"')
    return next(iter(columns), None)


def _ranked(role: str, free: dict[int, str]) -> list[int]:
    ranks = _RANKS[role]
    return sorted((i for i in free if free[i] in ranks), key=lambda i: ranks[free[i]])


def _contexts(free: dict[int, str], short: dict[int, str]) -> list[int]:
    names = {i: short.get(i, name) for i, name in free.items()}
    longer = [i for i, name in names.items() if _LONGER_CONTEXT.fullmatch(name)]
    usual = _ranked("context", names)
    surest = [i for i in usual if i in longer]
    return list(dict.fromkeys([*surest, *longer, *usual]))


def _without_remarks(free: dict[int, str], headers: Sequence[str]) -> dict[int, str]:
    """Headers such as "Answer 1 - max 75 characters", cut short, where no other begins so."""
    starts = {i: word(_REMARK.split(headers[i], maxsplit=1)[0]) for i in free}
    counts = Counter(starts.values())
    return {
        i: start
        for i, start in starts.items()
        if len(start) > 1 and counts[start] == 1 and start != free[i]
        if not (_OPTION.fullmatch(free[i]) or _DISTRACTOR.fullmatch(free[i]))
    }


def _option_columns(free: dict[int, str], headers: Sequence[str]) -> dict[str, int]:
    """The longest series such as answerA, answerB, … or 1, 2, …, in that order."""
    series: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for column, name in free.items():
        if match := _OPTION.fullmatch(name):
            series[match[1]][match[2]].append(column)
    runs = [
        (prefix, list(takewhile(marks.__contains__, order)))
        for prefix, marks in series.items()
        for order in (*ALPHABETS, map(str, count(0)), map(str, count(1)))
    ]
    prefix, run = max(runs, key=lambda pair: len(pair[1]), default=("", []))
    if len(run) < 2:
        return {}
    for mark, columns in series[prefix].items():
        # "answers" is no option S, and a lone "Q" or "N" is no option at all.
        stray = mark not in run and mark != "s" and (prefix or mark in "defghгде")
        if stray or len(columns) > 1:
            cause = "follows a gap in the options" if stray else "is there twice"
            raise FlawError(f"the column {quoted(headers[columns[-1]])} {cause}")
    after = series[prefix][run[-1]][0] + 1
    following = str(int(run[-1]) + 1) if run[-1].isdecimal() else chr(ord(run[-1]) + 1)
    if after in free and re.split(r"[\W_]+", headers[after].lower().strip())[-1] == following:
        raise FlawError(
            f"the column {quoted(headers[after])} looks like an option, but is named unlike "
            "the others"
        )
    return {mark.upper(): series[prefix][mark][0] for mark in run}


def _labelled(columns: list[int], headers: Sequence[str]) -> dict[str, int]:
    """Named option columns keep headers that are labels, such as W and X; others get A, B, …"""
    labels = [word(headers[column]).upper() for column in columns]
    if len(set(labels)) < len(labels) or not all(len(x) == 1 and x.isascii() for x in labels):
        labels = [letter(position) for position in range(len(columns))]
    return dict(zip(labels, columns, strict=True))
