"""Flagging questions: those that come twice, and those that a corpus copies or cannot answer."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from sys import intern
from typing import NamedTuple

import numpy as np

from qa_bench.audit.findings import Flag
from qa_bench.exam import Exam, Question
from qa_bench.passage import Passage
from qa_bench.special import special_kind

NEAR = 0.75
"""The least Jaccard similarity of two questions' words, stem and right answer together."""
SAME_ANSWER = 0.5
TOP = 10
"""Passages looked at for each question."""
COPIED = 0.8
"""The least share of a stem's words that a passage repeats, in runs of `RUN` words or more."""
RUN = 3
STRETCH = 1.5
"""How much longer than the stem the stretch that repeats it may be."""
TELLING_STEM = 6
"""With fewer terms than this, a stem may stand in any book, so its answer must be there too."""
HELD = 0.75
"""The least share of an answer's terms in one passage: all of them, for up to three."""

Terms = Callable[[str], frozenset[str]]
"""A text's terms as the index sees them: stemmed, and without stop words."""

_VERDICTS = {"true", "false", "yes", "no", "both", "neither"}
_HAN = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_HAN}]|\d+(?:[.,]\d+)*|[^\W\d_{_HAN}]+")
# Case tells Co from CO and mW from MW, and it is all that tells genotypes such as AaBb apart.
_CASELESS = re.compile(r"\b(?!(?:([a-z])\1)+\b)(?:[^\W\d_]{3,}\b|an?(?= [a-z]{3}))", re.IGNORECASE)
# A pair at a Jaccard similarity of 0.75 shares no band once in 200,000 times.
_BANDS, _ROWS = 32, 4
_NEIGHBOURS = 3


class _Wording(NamedTuple):
    question: Question
    exact: tuple[str, ...]
    words: frozenset[str]
    answer: frozenset[str]
    numbers: frozenset[str]
    context: frozenset[str]


def duplicates_within(exam: Exam) -> list[Flag]:
    """Each question that repeats an earlier one. The first of them is not flagged."""
    return list(_duplicates(exam))


def duplicates_across(exam: Exam, others: Sequence[Exam]) -> list[Flag]:
    """Each question that is in another exam too, once, with its closest match."""
    found = [flag for source in others for flag in _duplicates(exam, source)]
    found.sort(key=lambda flag: (flag.finding == "duplicate-across", flag.similarity), reverse=True)
    closest = {flag.id: flag for flag in reversed(found)}
    return [closest[question.id] for question in exam.questions if question.id in closest]


def repeated_options(exam: Exam) -> list[Flag]:
    """Each question in which two options read the same."""
    flags = []
    for question in exam.questions:
        labels: dict[str, str] = {}
        for option in question.options:
            if (first := labels.setdefault(plain(option.text), option.label)) != option.label:
                about = {"where": f"options {first} and {option.label}", "text": option.text}
                flags.append(_flag("repeated-option", exam, question, **about))
                break
    return flags


def _duplicates(exam: Exam, source: Exam | None = None) -> Iterator[Flag]:
    """Each question that repeats one of `source`, or without that an earlier one of its own."""
    exams, boundary = ([source, exam], len(source)) if source else ([exam], None)
    keyed = all(each.key or each.references for each in exams)
    wordings = [wording for each in exams for wording in _wordings(each, keyed)]
    first = {wording.exact: wording for wording in reversed(wordings[:boundary])}
    sets = [wording.words for wording in wordings]
    near = earlier_matches(sets, NEAR, lambda a, b: _ask_alike(wordings[a], wordings[b]), boundary)
    split, across = (f"{source.split or source.name} ", "-across") if source else ("", "")
    for place, wording in enumerate(wordings[boundary:], boundary or 0):
        if (other := first.get(wording.exact, wording)) is not wording:
            finding, similarity = "duplicate", 1.0
        elif place in near:
            finding, other, similarity = "near-duplicate", wordings[near[place][0]], near[place][1]
        else:
            continue
        match = {"where": split + other.question.id, "text": other.question.stem}
        yield _flag(finding + across, exam, wording.question, **match, similarity=similarity)


def _wordings(exam: Exam, keyed: bool) -> list[_Wording]:
    """Without a key, all of a question's options stand for its answer."""
    contexts = {question.context for question in exam.questions}
    passages = {text: (plain(text), frozenset(words(text))) for text in contexts}
    wordings = []
    for question in exam.questions:
        texts = right_texts(exam, question) if keyed else [o.text for o in question.options]
        answer = frozenset(intern(word) for text in texts for word in words(text))
        every = answer.union(map(intern, words(question.stem)))
        numbers = frozenset(word for word in every if word[0].isdigit())
        passage, context = passages[question.context]
        exact = (passage, plain(question.stem), *sorted(plain(o.text) for o in question.options))
        wordings.append(_Wording(question, exact, every, answer, numbers, context))
    return wordings


def _ask_alike(a: _Wording, b: _Wording) -> bool:
    """Questions on one long passage, or one sum with other numbers, share words but differ."""
    same_answer = len(a.answer & b.answer) >= SAME_ANSWER * len(a.answer | b.answer)
    same_passage = len(a.context & b.context) >= NEAR * len(a.context | b.context)
    return same_answer and same_passage and (a.numbers <= b.numbers or b.numbers <= a.numbers)


def earlier_matches(
    sets: Sequence[frozenset[str]],
    threshold: float,
    accept: Callable[[int, int], bool],
    boundary: int | None = None,
) -> dict[int, tuple[int, float]]:
    """For each set that has one, an earlier set that is similar and accepted, and how similar.

    With a `boundary`, the sets from there on are matched against those before it only.
    Similarities are Jaccard's, and exact: MinHash only proposes the pairs, in linear time.
    """
    from scipy.sparse import csr_array

    filled = np.flatnonzero([bool(words) for words in sets])
    if len(filled) < 2:
        return {}
    column = {word: i for i, word in enumerate(sorted(set(chain.from_iterable(sets))))}
    columns = np.array([column[word] for words in sets for word in words])
    sizes = np.array([len(words) for words in sets])
    starts = np.concatenate([[0], sizes.cumsum()])
    members = csr_array((np.ones(len(columns), np.int8), columns.copy(), starts))
    members.sort_indices()
    is_source = np.arange(len(sets)) < (len(sets) if boundary is None else boundary)
    unmatched = np.arange(len(sets)) >= (boundary or 0)
    matches: dict[int, tuple[int, float]] = {}
    random = np.random.default_rng(0)
    for _ in range(_BANDS):
        keys = np.zeros(len(filled), np.uint64)
        for hashes in random.integers(2**64, size=(_ROWS, len(column)), dtype=np.uint64):
            keys += np.minimum.reduceat(hashes[columns], starts[filled])
        order = keys.argsort(kind="stable")
        keys, rows = keys[order], filled[order]
        # Comparing with just a few of a bucket's earlier sets keeps a crowded bucket linear.
        sources = np.flatnonzero(is_source[rows])
        before = np.searchsorted(sources, np.arange(len(rows)))
        for back in range(1, _NEIGHBOURS + 1):
            at = np.flatnonzero((before >= back) & unmatched[rows])
            other = sources[before[at] - back]
            same = keys[at] == keys[other]
            later, earlier = rows[at[same]], rows[other[same]]
            shared = np.diff(members[later].multiply(members[earlier]).indptr)
            similarity = shared / (sizes[later] + sizes[earlier] - shared)
            for i in np.flatnonzero(similarity >= threshold):
                if accept(int(later[i]), int(earlier[i])):
                    matches[int(later[i])] = int(earlier[i]), float(similarity[i])
                    unmatched[later[i]] = False
    return matches


def answer_terms(exam: Exam, question: Question, terms: Terms) -> list[frozenset[str]]:
    """The terms of each right answer, but for those like "all of the above" that no book holds."""
    texts = right_texts(exam, question)
    ordinary = (text for text in texts if not special_kind(text, question.labels))
    stated = (text for text in ordinary if " ".join(words(text)) not in _VERDICTS)
    return [found for text in stated if (found := terms(text))]


def uncovered(
    exam: Exam, question: Question, passages: Sequence[Passage], terms: Terms
) -> Flag | None:
    """A flag, with the best passage, if none of the passages holds a right answer's words."""
    answers = answer_terms(exam, question, terms)
    if not answers or any(_holds(answers, terms(passage.text)) for passage in passages):
        return None
    best = {"where": passages[0].id, "text": passages[0].text} if passages else {}
    return _flag("uncovered", exam, question, **best)


def copied(
    exam: Exam, question: Question, passages: Sequence[Passage], terms: Terms
) -> Flag | None:
    """A flag if one of the passages has the stem almost word for word."""
    stem = words(question.stem)
    if len(stem) <= RUN:
        return None
    # Four words of five are just a term of art, such as "a balanced chemical equation".
    least = COPIED if len(stem) > 5 else 1.0
    telling, spare = sorted(stem, key=len, reverse=True), (1 - least) * len(stem) + 1e-9
    for passage in passages:
        if _lacks_over(spare, telling, folded(passage.text)):
            continue
        share = _repeated_share(stem, words(passage.text))
        if share >= least and (
            len(terms(question.stem)) >= TELLING_STEM
            or _holds(answer_terms(exam, question, terms), terms(passage.text))
        ):
            about = {"where": passage.id, "text": passage.text, "similarity": share}
            return _flag("in-corpus", exam, question, **about)
    return None


def _lacks_over(count: float, stem: list[str], passage: str) -> bool:
    """A quick test that rules out most passages, before they are split into words."""
    for word in stem:
        count -= word not in passage
        if count < 0:
            return True
    return False


def _holds(answers: Sequence[frozenset[str]], passage: frozenset[str]) -> bool:
    return any(len(answer & passage) >= HELD * len(answer) for answer in answers)


def _repeated_share(stem: list[str], passage: list[str]) -> float:
    """The most of the stem's words that one stretch of the passage repeats, in runs."""
    covers: dict[tuple[str, ...], set[int]] = defaultdict(set)
    for start, run in enumerate(_runs(stem)):
        covers[run].update(range(start, start + RUN))
    found = [covers.get(run) for run in _runs(passage)]
    reach = int(STRETCH * len(stem)) - RUN + 1
    most = 0
    for start in (start for start, covered in enumerate(found) if covered):
        most = max(most, len(set().union(*filter(None, found[start : start + reach]))))
        if most == len(stem):
            break
    return most / len(stem)


def _runs(text: list[str]) -> list[tuple[str, ...]]:
    return list(zip(*(text[start:] for start in range(RUN)), strict=False))


def words(text: str) -> list[str]:
    """Lower-case words and numbers. Each Chinese character is a word."""
    return _WORD.findall(folded(text))


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def plain(text: str) -> str:
    """Text without the differences that cannot matter: spacing, a last full stop, words' case."""
    spaced = " ".join(unicodedata.normalize("NFC", text).split())
    spaced = spaced.removesuffix(".").removesuffix("。")
    return spaced if spaced.islower() else _CASELESS.sub(lambda word: word[0].lower(), spaced)


def right_texts(exam: Exam, question: Question) -> Sequence[str]:
    """Its right options, or its references."""
    return exam.references.get(question.id) or [option.text for option in exam.right(question)]


def _flag(finding: str, exam: Exam, question: Question, **detail: object) -> Flag:
    answer = " / ".join(right_texts(exam, question))
    about = {"finding": finding, "id": question.id, "stem": question.stem, "answer": answer}
    return Flag.model_validate(about | detail)
