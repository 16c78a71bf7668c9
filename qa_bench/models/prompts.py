"""What a language model is shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Literal, NamedTuple

from qa_bench.errors import QABenchError
from qa_bench.exam import Option, Question
from qa_bench.models.templates import Template

Style = Literal["letter", "text", "reason"]
Messages = list[dict[str, str]]

_TASK = "Answer this multiple-choice question."
_SEVERAL = "One or more of its options may be right."
_ONE, _ALL = "the letter of the best option", "the letters of all the right options"
_THINK = "Think step by step, then end your reply with the line"


class Example(NamedTuple):
    question: Question
    right: tuple[Option, ...]


class Prompt(NamedTuple):
    """A text, and the continuation that stands for each option."""

    text: str
    answers: tuple[str, ...]
    options: tuple[str, ...] = ()
    examples: tuple[tuple[str, str], ...] = ()
    """The turns that come before: each a text and its answer."""
    system: str = ""

    def plain(self) -> str:
        """As one text, laid out as lm-evaluation-harness does it."""
        shown = [f"{text} {answer}" for text, answer in self.examples]
        return "\n\n".join([*filter(None, [self.system]), *shown, self.text])

    def messages(self) -> Messages:
        turns = [("system", self.system)] if self.system else []
        for text, answer in self.examples:
            turns += [("user", text), ("assistant", answer)]
        return [{"role": role, "content": text} for role, text in [*turns, ("user", self.text)]]

    def estimated_tokens(self) -> int:
        """About four bytes make a token, and four tokens frame a message."""
        texts = (message["content"].encode(errors="replace") for message in self.messages())
        return sum(len(text) // 4 + 4 for text in texts)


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


@dataclass(frozen=True)
class PromptWriter:
    style: Style
    replies: bool = False
    """Whether the model writes a reply, and so must be told what to write."""
    chat: bool = False
    sets: bool = False
    template: Template | None = None

    def write(
        self, question: Question, passages: Sequence[str] = (), examples: Sequence[Example] = ()
    ) -> Prompt:
        options, answers = tuple(o.text for o in question.options), self._answers(question)
        if self.style == "reason" and not self.template:
            # As turns, bare answers would teach the model not to think.
            shown = [f"{self._question(e.question)}\nAnswer: {self._key(e)}" for e in examples]
            text = "\n\n".join([self._instruction, *shown, self._question(question, passages)])
            return Prompt(text if self.chat else f"{text}\nReasoning:", answers, options)
        turns = tuple((self._turn(e.question)[0], self._key(e)) for e in examples)
        text, system = self._turn(question, passages)
        return Prompt(text, answers, options, turns, system)

    def _turn(self, question: Question, passages: Sequence[str] = ()) -> tuple[str, str]:
        """The user's message, and the system's."""
        if self.template:
            names = question.labels if self.style == "text" else letters(question)
            return self.template.render(question, names, passages, self.sets)
        text = f"{self._question(question, passages)}\nAnswer:"
        return f"{self._instruction}\n\n{text}" if self.replies else text, ""

    def _question(self, question: Question, passages: Sequence[str] = ()) -> str:
        """A prompt cut from the left loses the worst passage first, and the question's own last."""
        own = [f"Passage: {question.context}"] if question.context else []
        lines = [f"{text}\n" for text in [*reversed(passages), *own]]
        lines.append(f"Question: {question.stem}")
        if self.style != "text":
            pairs = zip(letters(question), question.options, strict=True)
            lines += [f"{letter}. {option.text}" for letter, option in pairs]
        return "\n".join(lines)

    def _answers(self, question: Question) -> tuple[str, ...]:
        if self.style == "text":
            return tuple(option.text for option in question.options)
        return letters(question)

    def _key(self, example: Example) -> str:
        pairs = zip(self._answers(example.question), example.question.options, strict=True)
        return ", ".join(answer for answer, option in pairs if option in example.right)

    @property
    def _instruction(self) -> str:
        task, wanted = (f"{_TASK} {_SEVERAL}", _ALL) if self.sets else (_TASK, _ONE)
        commas = ", separated by commas" * self.sets
        if self.style == "reason":
            return f'{task} {_THINK} "Answer: " and {wanted}{commas}.'
        return f"{task} Reply with {wanted} alone{commas}."
