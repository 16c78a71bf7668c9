"""What a language model is shown, and how the letter in its reply is found."""

import re
from collections.abc import Sequence
from string import ascii_uppercase
from typing import Literal, NamedTuple

from qa_bench.errors import QABenchError
from qa_bench.exam import Question

Style = Literal["letter", "text"]

_LETTER = r"[\s*_`\"'(\[{]*(?P<letter>[A-Za-z])(?![\w'’-])"
_REPLIES = (
    re.compile(rf"\A(?i:option\b)?{_LETTER}\W*\Z"),
    re.compile(rf"(?i:answer)[\"*]*(?:\s+is\b:?|\s*:)\s*(?i:option\b)?{_LETTER}(?!(?<=[aI]) \w)"),
    re.compile(rf"\A(?i:option\b)?{_LETTER}(?=[*]*[.):\]\n]|\s+is\s+(?:the\s+)?correct)(?!\.\w)"),
)
_SECOND_LETTER = re.compile(r"[*)]*(?:\s*[,/&]\s*|\s+(?:or|and)\s+)[*(]*[A-HJ-Z]\b")


class Prompt(NamedTuple):
    """A text, and the continuation that stands for each option."""

    text: str
    answers: tuple[str, ...]


def letters(question: Question) -> tuple[str, ...]:
    """The exam's own labels where they are capitals, since an option may say "both A and B"."""
    if set(question.labels) <= set(ascii_uppercase):
        return question.labels
    if len(question.options) > len(ascii_uppercase):
        raise QABenchError(
            f'Question "{question.id}" has more options than there are letters. '
            "Use a local model with --set prompt=text."
        )
    return tuple(ascii_uppercase[: len(question.options)])


def write_prompt(question: Question, passages: Sequence[str], style: Style) -> Prompt:
    """A prompt cut from the left loses the worst passage first, and the question's own last."""
    own = [f"Passage: {question.context}"] if question.context else []
    lines = [*(f"{text}\n" for text in [*reversed(passages), *own]), f"Question: {question.stem}"]
    answers = tuple(option.text for option in question.options)
    if style == "letter":
        lines += [f"{a}. {text}" for a, text in zip(letters(question), answers, strict=True)]
        answers = letters(question)
    return Prompt("\n".join([*lines, "Answer:"]), answers)


def find_letter(reply: str, allowed: Sequence[str]) -> int | None:
    """Where in the reply its one answer stands. The "A" of "A cell is…" is no answer."""
    thought, mark, said = reply.rpartition("</think>")
    if "<think>" in said:
        return None
    start = len(thought) + len(mark) + len(said) - len(said.lstrip())
    said = said.strip()
    for pattern in _REPLIES:
        if matches := [m for m in pattern.finditer(said) if m["letter"].upper() in allowed]:
            last = matches[-1]
            return None if _SECOND_LETTER.match(said, last.end()) else start + last.start("letter")
    return None
