"""Which column, or which field of a record, plays which part."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from string import ascii_lowercase

from qa_bench.data.exams.draft import FlawError, letter, quoted
from qa_bench.data.options import OPTIONAL_ROLES, ReadOptions

# By role, as `word` spells them. Where a file has several, the earliest here takes the role.
_NAMES = {
    "id": (
        "id questionid qid itemid idno questionnumber questionno questionnum qnumber qno qnum "
        "itemnumber itemno number no nr serialno slno srno sno 题号 编号 序号"
    ),
    "stem": "stem questionstem question questiontext questions prompt query 题干 题目 问题",
    "options": "options choices answerchoices answeroptions alternatives endings 选项",
    "answer": (
        "answerkey correctanswer correctanswers rightanswer correctoption correctchoice "
        "correctletter rightoption rightchoice correctans answer answers answerletter answerno "
        "answernumber answerindex answeridx correctindex key correct ans gold groundtruth label "
        "target solution 正确答案 答案"
    ),
    "subject": "subject 科目 学科",
}
_OPTION = re.compile(
    r"((?:answer)?(?:option|choice)|answer|ans|opt?|alternative|ending|选项|)([a-z]|\d{1,3})"
)
_DISTRACTOR = re.compile(r"(distractor|(wrong|incorrect)(answer|option|choice)?)(s|\d+)?")
_EVIDENCE = re.compile(r"fact\d+|support|(gold)?evidence")
_REPEATS_THE_QUESTION = {"completequestion", "formattedquestion"}
_HUB_MMLU = {"question", "subject", "choices", "answer"}


@dataclass(frozen=True)
class Layout:
    """Positions among the headers. With no option column at all, the stem holds the options."""

    stem: int
    id: int | None
    answer: int | None
    options: dict[str, int]
    """A column for each option, by label."""
    shared: int | None
    """The one column that holds all the options."""
    distractors: tuple[int, ...]
    metadata: dict[str, int]
    known: bool
    base: int | None
    evidence: tuple[int, ...]
    """Columns of gold evidence, which are metadata too."""
    separators: str = "\n|;"
    """What may stand between the options of the shared column, likeliest first."""

    @property
    def has_options(self) -> bool:
        return bool(self.options or self.distractors) or self.shared is not None


def word(header: str) -> str:
    """A header without its case, spacing and punctuation. "Question #" is "Question no"."""
    folded = re.sub("#$", "no", unicodedata.normalize("NFKC", header).casefold().strip())
    return re.sub(r"[\W_]+", "", folded) or folded


def find_column(headers: Sequence[str], role: str, options: ReadOptions) -> int | None:
    """The one column for a role: that which `--columns` names, or else one with a usual name."""
    return _find(role, dict(enumerate(map(word, headers))), _named(headers, options))


def find_layout(headers: Sequence[str], options: ReadOptions) -> Layout:
    """The layout that these headers spell. Raises `FlawError` if they are not an exam's."""
    named = _named(headers, options)
    taken = {column for role in named.keys() - {"evidence"} for column in named[role]}
    free = {i: word(header) for i, header in enumerate(headers) if i not in taken}
    words = set(free.values())
    columns, distractors = named.get("options", []), named.get("distractors", [])
    if columns or distractors:
        by_label = _labelled(columns, headers) if len(columns) > 1 else {}
    else:
        by_label = _option_columns(free, headers)
        distractors = [] if by_label else [i for i in free if _DISTRACTOR.fullmatch(free[i])]
    for column in (*by_label.values(), *distractors):
        free.pop(column, None)
    shared = None if by_label or distractors else _find("options", free, named)
    id_, stem, answer, subject = (
        _find(r, free, named) for r in ("id", "stem", "answer", "subject")
    )
    if stem is None:
        raise FlawError("no column holds the question")
    metadata = {} if subject is None else {"subject": subject}
    for column, name in free.items():
        if name not in _REPEATS_THE_QUESTION and column not in (id_, stem, answer, subject, shared):
            header = headers[column].strip() or f"column {column + 1}"
            metadata[f"{header} {column + 1}" if header in metadata else header] = column
    known = "answerkey" in words or words >= {"correctanswer", "answera"} or words == _HUB_MMLU
    base = 0 if words == _HUB_MMLU else None
    evidence = tuple(named.get("evidence", [i for i in free if _EVIDENCE.fullmatch(free[i])]))
    return Layout(
        stem, id_, answer, by_label, shared, tuple(distractors), metadata, known, base, evidence
    )


def _named(headers: Sequence[str], options: ReadOptions) -> dict[str, list[int]]:
    words = [word(header) for header in headers] if options.columns else []
    named: dict[str, list[int]] = {}
    for role, names in options.headers().items():
        named[role] = []
        for name in names:
            if word(name) not in words:
                if role in OPTIONAL_ROLES and word(name) == "none":
                    continue
                raise FlawError(f"--columns names {quoted(name)}, which is not a column")
            column = headers.index(name) if name in headers else words.index(word(name))
            named[role].append(column)
    return named


def _find(role: str, free: dict[int, str], named: dict[str, list[int]]) -> int | None:
    if role in named:
        return named[role][0]
    for name in _NAMES[role].split():
        columns = [column for column, spelt in free.items() if spelt == name]
        if len(columns) > 1:
            raise FlawError(f'columns {columns[0] + 1} and {columns[1] + 1} are both "{name}"')
        if columns:
            return columns[0]
    return None


def _option_columns(free: dict[int, str], headers: Sequence[str]) -> dict[str, int]:
    """The longest series such as answerA, answerB, … or 1, 2, …, in that order."""
    series: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for column, name in free.items():
        if match := _OPTION.fullmatch(name):
            series[match[1]][match[2]].append(column)
    runs = [
        (prefix, list(takewhile(marks.__contains__, order)))
        for prefix, marks in series.items()
        for order in (ascii_lowercase, map(str, count(0)), map(str, count(1)))
    ]
    prefix, run = max(runs, key=lambda pair: len(pair[1]), default=("", []))
    if len(run) < 2:
        return {}
    for mark, columns in series[prefix].items():
        # "answers" is no option S, and a lone "Q" or "N" is no option at all.
        stray = mark not in run and mark != "s" and (prefix or mark in "defgh")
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
