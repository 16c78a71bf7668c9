"""What `reader` shows a language model: our wording or the user's, and worked examples."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Literal, NamedTuple

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Option, Question
from qa_bench.files.hashing import digest
from qa_bench.files.text import open_text
from qa_bench.models.language_model import Prompt
from qa_bench.models.lettering import lettered
from qa_bench.progress import log

Style = Literal["letter", "text", "reason"]

_TASK = "Answer this multiple-choice question."
_SEVERAL = "One or more of its options may be right."
_ONE, _ALL = "the letter of the best option", "the letters of all the right options"
_THINK = "Think step by step, then end your reply with the line"
_WRITE = "Answer the question briefly."
_OR_NOT = 'If the passages do not give the answer, reply "unanswerable".'
_LONGEST = 100_000
_NAMES = ("stem", "options", "context", "passages", "sets")


class Example(NamedTuple):
    question: Question
    right: tuple[Option, ...]
    """Its right options, or its reference answer as one."""


class Template:
    """The user's own prompt, in sandboxed Jinja. An exam's text is only ever a value in it."""

    def __init__(self, path: Path) -> None:
        from jinja2 import StrictUndefined, meta
        from jinja2.sandbox import ImmutableSandboxedEnvironment

        self.path = path
        if not path.is_file():
            raise QABenchError(f"There is no template file {path}.")
        with open_text(path) as stream:
            source = stream.read(_LONGEST + 1)
        if len(source) > _LONGEST:
            raise QABenchError(f"{path} is over a template's limit of {_LONGEST:,} characters.")
        jinja = ImmutableSandboxedEnvironment(
            undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        with self._explained():
            self.uses = meta.find_undeclared_variables(jinja.parse(source))
            self._template = jinja.from_string(source)
        if not self.uses & {"stem", "options"}:
            raise QABenchError(
                f"The template {path} shows no question. Write {{{{ stem }}}} in it; it may use "
                f"{', '.join(_NAMES)}."
            )

    def render(self, question: Question, passages: Sequence[str], sets: bool) -> tuple[str, str]:
        """The prompt, and the system message that the template set as `system`."""
        options = [{"letter": option.label, "text": option.text} for option in question.options]
        values = (question.stem, options, question.context, list(passages), sets)
        with self._explained():
            rendered = self._template.make_module(dict(zip(_NAMES, values, strict=True)))
            return str(rendered).strip(), str(getattr(rendered, "system", "")).strip()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # a template can raise whatever Python can
            line = f", line {number}" if (number := getattr(error, "lineno", None)) else ""
            cause = str(error).rstrip(".") or type(error).__name__
            raise QABenchError(
                f"The template {self.path}{line}: {cause}. It may use {', '.join(_NAMES)}."
            ) from None


@dataclass(frozen=True)
class PromptWriter:
    style: Style
    replies: bool = False
    """Whether the model writes a reply, and so must be told what to write."""
    chat: bool = False
    sets: bool = False
    template: Template | None = None
    written: bool = False
    """Whether the answer is in the model's own words."""
    may_abstain: bool = False

    def write(
        self, question: Question, passages: Sequence[str] = (), examples: Sequence[Example] = ()
    ) -> Prompt:
        question = self._shown(question)
        options = tuple(option.text for option in question.options)
        answers = options if self.style == "text" else question.labels
        worked = [(self._shown(example.question), self._key(example)) for example in examples]
        if self.style == "reason" and not self.template:
            # As turns, bare answers would teach the model not to think.
            shown = [f"{self._question(example)}\nAnswer: {key}" for example, key in worked]
            text = "\n\n".join([self._instruction, *shown, self._question(question, passages)])
            return Prompt(text if self.chat else f"{text}\nReasoning:", answers, options)
        turns = tuple((self._turn(example)[0], key) for example, key in worked)
        text, system = self._turn(question, passages)
        return Prompt(text, answers, options, turns, system)

    def _turn(self, question: Question, passages: Sequence[str] = ()) -> tuple[str, str]:
        """The user's message, and the system's."""
        if self.template:
            return self.template.render(question, passages, self.sets)
        text = f"{self._question(question, passages)}\nAnswer:"
        return f"{self._instruction}\n\n{text}" if self.replies else text, ""

    def _question(self, question: Question, passages: Sequence[str] = ()) -> str:
        """A prompt cut from the left loses the worst passage first, and the question's own last."""
        own = [f"Passage: {question.context}"] if question.context else []
        lines = [f"{text}\n" for text in [*reversed(passages), *own]]
        lines.append(f"Question: {question.stem}")
        if self.style != "text":
            lines += [f"{option.label}. {option.text}" for option in question.options]
        return "\n".join(lines)

    def _shown(self, question: Question) -> Question:
        return question if self.style == "text" else lettered(question)

    def _key(self, example: Example) -> str:
        if self.written or self.style == "text":
            return ", ".join(option.text for option in example.right)
        pairs = zip(lettered(example.question).labels, example.question.options, strict=True)
        return ", ".join(letter for letter, option in pairs if option in example.right)

    @property
    def _instruction(self) -> str:
        if self.written:
            thinks = [f'{_THINK} "Answer: " and the answer.'] * (self.style == "reason")
            return " ".join([_WRITE, *[_OR_NOT] * self.may_abstain, *thinks])
        task, wanted = (f"{_TASK} {_SEVERAL}", _ALL) if self.sets else (_TASK, _ONE)
        commas = ", separated by commas" * self.sets
        if self.style == "reason":
            return f'{task} {_THINK} "Answer: " and {wanted}{commas}.'
        return f"{task} Reply with {wanted} alone{commas}."


class Shots:
    """The seed draws one set for all questions or, where ids begin with a subject, one for each."""

    def __init__(self, train: Exam, count: int, seed: int, sets: bool) -> None:
        written = {id_: (Option("", own[0]),) for id_, own in train.references.items() if own}
        examples = [Example(q, written.get(q.id) or train.right(q)) for q in train.questions]
        usable = [e for e in examples if len(e.right) == 1 or (sets and e.right)]
        if len(usable) < count:
            raise QABenchError(
                f"{train.title} has {len(usable)} questions that can be shown as examples, which "
                f"is too few for shots={count}."
            )
        self._count = count
        self._drawn = sorted(enumerate(usable), key=lambda e: digest([seed, e[1].question.id]))
        self._by_subject: dict[str, list[tuple[int, Example]]] = {}
        for place, example in self._drawn:
            self._by_subject.setdefault(_subject(example.question), []).append((place, example))
        subjects = {fields.get("subject") for fields in train.metadata.values()}
        if len(subjects) > 1 and len(self._by_subject) == 1:
            log.info("Examples come from all subjects, since ids do not begin with theirs.")

    def examples(self, question: Question) -> list[Example]:
        """In the training exam's order, as papers show MMLU's five.

        Other subjects make up for one that has too few.
        """
        subject = _subject(question)
        rest = (drawn for drawn in self._drawn if _subject(drawn[1].question) != subject)
        drawn = chain(self._by_subject.get(subject, []), rest)
        others = ((place, e) for place, e in drawn if not _gives_away(e, question))
        return [example for _, example in sorted(islice(others, self._count))]


def _subject(question: Question) -> str:
    return question.id.rpartition("/")[0]


def _gives_away(example: Example, question: Question) -> bool:
    """Whether it is the question, perhaps under another id or with other wrong options."""

    def words(text: str) -> str:
        return "".join(filter(str.isalnum, text.casefold()))

    shown = example.question
    if words(shown.stem) != words(question.stem) or words(shown.context) != words(question.context):
        return False
    offered = {words(option.text) for option in question.options}
    return not offered or any(words(option.text) in offered for option in example.right)
