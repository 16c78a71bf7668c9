"""The flags that say how to read an exam, where its content leaves that open."""

import re
from dataclasses import dataclass, replace

from qa_bench.errors import QABenchError, unknown
from qa_bench.files.text import check_encoding

_ROLES = {
    "id": "id",
    "stem": "stem",
    "question": "stem",
    "options": "options",
    "choices": "options",
    "distractors": "distractors",
    "answer": "answer",
    "answers": "answer",
    "key": "answer",
    "subject": "subject",
    "context": "context",
    "passage": "context",
    "evidence": "evidence",
}
OPTIONAL_ROLES = ("context", "evidence")
"""Those that `--columns` clears when it gives them no header."""


@dataclass(frozen=True)
class ReadOptions:
    """`--columns`, `--encoding`, `--answer-base` and `--answer-as`, as they were typed."""

    columns: tuple[str, ...] = ()
    encoding: str | None = None
    answer_base: int | None = None
    answer_as: str | None = None

    def __post_init__(self) -> None:
        typed = (self.columns,) if isinstance(self.columns, str) else tuple(self.columns or ())
        object.__setattr__(self, "columns", typed)
        self.headers()
        if self.encoding is not None:
            check_encoding(self.encoding)
        if self.answer_base not in (None, 0, 1):
            raise QABenchError(f"--answer-base is 0 or 1, not {self.answer_base}.")
        if self.answer_as not in (None, "label", "text"):
            raise QABenchError(f'--answer-as is label or text, not "{self.answer_as}".')

    def headers(self) -> dict[str, list[str]]:
        """The headers that `--columns` names, by role."""
        named: dict[str, list[str]] = {}
        # A header may hold a comma, so only one that stands before another "role=" separates.
        for pair in (p for typed in self.columns for p in re.split(r",(?=\s*\w+\s*=)", typed)):
            word, equals, headers = (part.strip() for part in pair.partition("="))
            if not (headers or (equals and _ROLES.get(word.lower()) in OPTIONAL_ROLES)):
                raise QABenchError(
                    f'--columns takes ROLE=HEADER pairs, not "{pair}". '
                    "For example: --columns 'stem=Frage,options=W|X|Y|Z,answer=Lösung'."
                )
            if word.lower() not in _ROLES:
                raise unknown("--columns role", word, set(_ROLES.values()))
            role = _ROLES[word.lower()]
            names = headers.split("|") if headers else []
            named.setdefault(role, []).extend(name.strip() for name in names)
            if len(named[role]) > 1 and role not in ("options", "distractors", "evidence"):
                raise QABenchError(f'--columns gives "{role}" more than one header. Name just one.')
        return named

    def with_optional_roles(self, given: "ReadOptions") -> "ReadOptions":
        """For an exam whose layout is known. The user's other options are for their own files."""
        roles = (pair for pair in given.headers().items() if pair[0] in OPTIONAL_ROLES)
        columns = (f"{role}={'|'.join(headers)}" for role, headers in roles)
        return replace(self, columns=(*self.columns, *columns))

    def flags(self) -> list[str]:
        """The command-line words that repeat these options."""
        pairs = [
            *(("--columns", typed) for typed in self.columns),
            ("--encoding", self.encoding),
            ("--answer-base", self.answer_base),
            ("--answer-as", self.answer_as),
        ]
        return [word for flag, value in pairs if value is not None for word in (flag, str(value))]


NO_OPTIONS = ReadOptions()
