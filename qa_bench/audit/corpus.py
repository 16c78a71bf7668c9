"""What the passages found for a question show: that it was copied, or that nothing answers it."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from qa_bench.audit.findings import Flag
from qa_bench.audit.text import flag, folded, words
from qa_bench.exam import Exam, Question
from qa_bench.passage import Passage
from qa_bench.special import special_kind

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


def answer_terms(exam: Exam, question: Question, terms: Terms) -> list[frozenset[str]]:
    """The terms of each right option, but for those like "all of the above" that no book holds."""
    texts = (option.text for option in exam.right(question))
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
    return flag("uncovered", exam, question, **best)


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
            return flag("in-corpus", exam, question, **about)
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
