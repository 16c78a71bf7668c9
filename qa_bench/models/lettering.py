"""Showing options in another order or under other labels. "Both A and B" follows what it names."""

import re
from collections.abc import Sequence
from dataclasses import replace
from string import ascii_lowercase, ascii_uppercase

from qa_bench.errors import QABenchError
from qa_bench.exam import Option, Question
from qa_bench.special import referents

_WORD = re.compile(r"\w+")
_SAYS_OPTIONS = re.compile(r"\b(?:options|answers|choices)\b", re.IGNORECASE)


def lettered(question: Question) -> Question:
    """The question as a prompt shows it, under its own labels if they are capitals."""
    if set(question.labels) <= set(ascii_uppercase):
        return question
    if len(question.options) > len(ascii_uppercase):
        raise QABenchError(
            f'Question "{question.id}" has more options than there are letters. '
            "Use a local model with --set prompt=text."
        )
    texts = [option.text for option in question.options]
    for place, names in references(question).items():
        letters = {name: ascii_uppercase[named] for name, named in names.items()}
        texts[place] = _renamed(texts[place], letters)
    return replace(question, options=tuple(map(Option, ascii_uppercase, texts)))


def reordered(question: Question, origins: Sequence[int]) -> Question:
    """The question in one of its `rotations`. The labels stay put."""
    texts = [question.options[origin].text for origin in origins]
    own = {label.lower() for label in question.labels}
    for place, names in references(question).items():
        labels = question.labels if own >= names.keys() else ascii_uppercase
        moved = [labels[to] for to in sorted(map(origins.index, names.values()))]
        texts[place] = _renamed(texts[place], dict(zip(names, moved, strict=True)))
    return replace(question, options=tuple(map(Option, question.labels, texts)))


def references(question: Question) -> dict[int, dict[str, int]]:
    """By the place of each option that names others: each name, and the place that it means."""
    return {
        place: names
        for place, names in _naming(question).items()
        if not _names_things(question, question.options[place].text, set(names))
    }


def lookalikes(question: Question) -> list[str]:
    """The options that read like references, but name blood groups, say, or the stem's claims."""
    places = sorted(_naming(question).keys() - references(question).keys())
    return [question.options[place].text for place in places]


def _naming(question: Question) -> dict[int, dict[str, int]]:
    """Options that are only numbered answer to A, B, … as well."""
    places = {letter: place for place, letter in enumerate(ascii_lowercase)}
    places |= {" ".join(_words(label)): place for place, label in enumerate(question.labels)}
    found = {}
    for place, (_, named) in referents(question).items():
        words = _words(question.options[place].text)
        if names := {word: places[word] for word in words if places.get(word) in named}:
            found[place] = names
    return found


def _names_things(question: Question, text: str, names: set[str]) -> bool:
    """Whether the question has these names for something else, or its answers are such letters."""
    if _SAYS_OPTIONS.search(text):
        return False
    special = referents(question)
    others = [option.text for place, option in enumerate(question.options) if place not in special]
    if names <= set(_words(" ".join([question.stem, question.context, *others]))):
        return True
    # As in "O", "AB" and "B12". Beside "vitamin C", a "both" is likelier to be of the options.
    thing = rf"(?:[A-Z]|[{''.join(names).upper()}]+\d*)[+-]?"
    noun = "" if "both" in _words(text) else r"(?:\w+ )?"
    listed = rf"(?:[Bb]oth |[Oo]nly )?{noun}{thing}(?:(?:,|,? and|,? or) {thing})*(?: only)?\.?"
    return 2 * sum(bool(re.fullmatch(listed, other)) for other in others) >= len(others)


def _renamed(text: str, names: dict[str, str]) -> str:
    """Each new name takes the case of the old."""

    def renamed(word: re.Match[str]) -> str:
        if name := names.get(word[0].lower()):
            return name.lower() if word[0].islower() else name.upper()
        return word[0]

    return _WORD.sub(renamed, text)


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())
