"""The user's own prompt, in sandboxed Jinja. An exam's text is only ever a value in it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from qa_bench.errors import QABenchError
from qa_bench.exam import Question
from qa_bench.files.text import open_text

_LONGEST = 100_000
_NAMES = ("stem", "options", "context", "passages", "sets")


class Template:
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

    def render(
        self, question: Question, letters: Sequence[str], passages: Sequence[str], sets: bool
    ) -> tuple[str, str]:
        """The prompt, and the system message that the template set as `system`."""
        pairs = zip(letters, question.options, strict=True)
        options = [{"letter": letter, "text": option.text} for letter, option in pairs]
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
