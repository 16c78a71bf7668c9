"""What a generated question must pass. No retriever has a say, since that would rig the test."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain

from qa_bench.errors import QABenchError
from qa_bench.models.language_model import ModelSettings
from qa_bench.passage import words

_POINTS_AT_TEXT = re.compile(
    r"(?i)\b(?:the|that|those|given) (?:\w+ )?(?:passage|text|article|paper|paragraph|document"
    r"|author|writer|narrator|excerpt|study|abstract|sentence|section|report|title|story)s?\b"
    r"|\b(?:this|these|above|below|following|mentioned|described|discussed|they|he|she|we)\b"
    r"|\bmain (?:idea|topic|purpose|subject|point)|本文|文中|上文|这段|根据材料"
)
_COMMON = frozenset(
    """a an and are as at be by can did do does for from has have how in is it kind many much name
    of on one or that the to type used was were what when where which who why with""".split()  # noqa: SIM905
)
_ONLY_ENGLISH = re.compile(r"(?i)flan|\bt5-|smollm|gpt2")


class Repeats:
    """Texts that share four fifths of their words with an earlier one."""

    def __init__(self) -> None:
        self._sizes: list[int] = []
        self._holders: dict[str, list[int]] = defaultdict(list)

    def has(self, text: str) -> bool:
        """Whether it is a repeat. If not, it is remembered."""
        own = set(words(text)) - _COMMON
        shared = Counter(chain(*(self._holders[word] for word in own)))
        if any(n >= 0.8 * max(len(own), self._sizes[other]) for other, n in shared.items()):
            return True
        for word in own:
            self._holders[word].append(len(self._sizes))
        self._sizes.append(len(own))
        return False


def closed(stem: str) -> str:
    """A model copies the punctuation of its text, and so may leave out the question mark."""
    asks = re.match(r"(?i)(wh(at|ich|o|y|en|ere)|how)\b", stem)
    return f"{stem.rstrip(' .?')}?" if asks else stem


def stem_fault(stem: str, text: str) -> str | None:
    own = {word[:5] for word in set(words(stem)) - _COMMON}
    if not stem.endswith(("?", "？", "؟")) or len(stem) > 300:
        return "that are no question"
    if _POINTS_AT_TEXT.search(stem) or len(own) < 3:
        return "that do not stand alone"
    if 4 * len(own & {word[:5] for word in words(text)}) < len(own):
        return "on another subject, or in another language"
    return None


def answer_fault(stem: str, answer: str, text: str) -> str | None:
    own = set(words(answer)) - _COMMON
    if not own or not holds(text, answer) or 2 * len(answer) > len(text):
        return "that their evidence does not answer"
    return "that give their answer away" if 2 * len(own & set(words(stem))) > len(own) else None


def can_distract(other: str, answer: str, text: str) -> bool:
    """A number stands beside numbers. What the evidence says too might be right."""
    alike = any(map(str.isdigit, other)) == any(map(str.isdigit, answer))
    return alike and not holds(text, other) and not holds(other, answer)


def is_small(settings: ModelSettings) -> bool:
    """Whether it is one of the small local models, which write only English."""
    return not settings.endpoint and bool(_ONLY_ENGLISH.search(settings.model))


def check_english(model: str, language: str, texts: Sequence[str]) -> None:
    """The index may have been built as English whatever its documents are in."""
    own = [word for text in texts for word in words(text)]
    common = sum(word in ("the", "of", "and", "to", "is") for word in own)
    if language != "en" or common <= len(own) / 30:
        raise QABenchError(
            f"{model} writes only English, and these documents are in another language. Name a "
            "model that writes theirs, with --set model=NAME and, for a chat API, --set "
            "endpoint=ADDRESS."
        )


def holds(text: str, part: str) -> bool:
    return f" {' '.join(words(part))} " in f" {' '.join(words(text))} "
