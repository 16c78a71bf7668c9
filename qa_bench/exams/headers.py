"""Which column, or which field of a record, plays which part."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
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
_ONLY_GOLD = re.compile(r"(gold)?evidence")
# A published exam's own fields are metadata too, so that `--columns evidence=…` changes no hash.
_EVIDENCE = re.compile(rf"fact\d+|support|{_ONLY_GOLD.pattern}")
_REMARK = re.compile(r"\s[-–—]\s|[(\[（:：\n]|\s(?:max|optional|required)\b", re.IGNORECASE)
_REPEATS_THE_QUESTION = {"completequestion", "formattedquestion"}
_HUB_MMLU = {"question", "subject", "choices", "answer"}


class Layout:
    """Positions among the headers. With no option column at all, the stem holds the options.

    Raises `FlawError` if the headers are not an exam's.
    """

    def __init__(self, headers: Sequence[str], options: ReadOptions) -> None:
        self.headers = tuple(headers)
        self.words = words = [word(header) for header in headers]
        self.notes: tuple[str, ...] = ()
        self.separators = "\n|;"
        """What may stand between the options of one cell, likeliest first."""
        self.named = named = named_columns(headers, options)
        taken = {column for role in named.keys() - OPTIONAL_ROLES for column in named[role]}
        rest = {i: name for i, name in enumerate(words) if i not in taken}
        self._free = {i: name for i, name in rest.items() if i not in named.get("context", ())}
        self._short = _without_remarks(self._free, headers)

        self.options, self.distractors = self._take_options()
        """A column for each option, by label, or else the columns of wrong answers."""
        self.shared = None if self.options or self.distractors else self._take("options")
        """The one column that holds all the options."""
        self.has_options = bool(self.options or self.distractors) or self.shared is not None
        self.id, stem, self.answer, subject = map(self._take, ("id", "stem", "answer", "subject"))
        self.stem = self._take_bare_stem() if stem is None else stem

        usual = [i for i, name in self._free.items() if _EVIDENCE.fullmatch(name)]
        self.evidence = named.get("evidence", usual)
        spare = {i: name for i, name in self._free.items() if i not in self.evidence}
        self.contexts = named.get("context", _contexts(spare, self._short))
        """Where the reading passage may be, likeliest first."""
        self.other_answers = [] if "answer" in named else _ranked("answer", spare)
        """Columns that may stand in for the key's, where that is blank."""
        self.metadata = self._metadata(subject)

        own = set(rest.values())
        self.base = 0 if own == _HUB_MMLU else None
        self.known = "answerkey" in own or own >= {"correctanswer", "answera"} or own == _HUB_MMLU
        self.scored = self.shared is not None and words[self.shared] in _SCORED.split()
        """Whether the shared column maps each option's text to its score."""
        self.indexes = {i for i, name in enumerate(words) if _CLASS_INDEX.fullmatch(name)}
        """Columns named as in machine learning, where "1" may be the option headed "choice2"."""
        plural = {i for i, name in enumerate(words) if name.endswith("s")}
        self.lists = {i for i in self.distractors if i in plural or named.get("distractors") == [i]}
        """Columns of right or of wrong answers, several to a cell."""
        if self.lists:
            self.lists |= plural & {self.answer}

    def _take_options(self) -> tuple[dict[str, int], list[int]]:
        columns, wrong = self.named.get("options", []), self.named.get("distractors", [])
        if columns or wrong:
            return _labelled(columns, self.headers) if len(columns) > 1 else {}, wrong
        names = self._free | self._short
        if not (by_label := _option_columns(names, self.headers)):
            wrong = [i for i, name in names.items() if _DISTRACTOR.fullmatch(name)]
        for column in (*by_label.values(), *wrong):
            del self._free[column]
        return by_label, wrong

    def _take(self, role: str) -> int | None:
        column = _find(role, self._free, self.named)
        if column is None and role not in ("id", "subject"):
            column = _find(role, {i: x for i, x in self._short.items() if i in self._free}, {})
            if column is not None and role == "answer":
                self.notes += (f"Taking the key from {quoted(self.headers[column])}.",)
        if column is not None:
            self._free.pop(column, None)
        return column

    def _take_bare_stem(self) -> int:
        of_queries = self.id is not None and self.words[self.id].startswith(("q", "topic"))
        if not (self.has_options or of_queries) or (column := self._take("bare stem")) is None:
            raise FlawError("no column holds the question")
        self.notes += (f"Taking the question from {quoted(self.headers[column])}.",)
        return column

    def _metadata(self, subject: int | None) -> dict[str, int]:
        """The other columns, with those that may hold a passage, and evidence by other names."""
        found = {} if subject is None else {"subject": subject}
        gold = {column for column in self.evidence if _ONLY_GOLD.fullmatch(self.words[column])}
        for column in sorted({*self._free, *self.named.get("context", ())} - {self.stem, *gold}):
            if self.words[column] not in _REPEATS_THE_QUESTION:
                header = self.headers[column].strip() or f"column {column + 1}"
                found[f"{header} {column + 1}" if header in found else header] = column
        return found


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
