"""The one kind of failure that a user can fix."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec


class QABenchError(Exception):
    """A mistake in the input or the set-up. The message names the cause and the fix."""


def unknown(kind: str, name: str, known: Iterable[str]) -> QABenchError:
    """The error for a name that is not among the known ones, suggesting the nearest."""
    names = sorted(known)
    message = f'There is no {kind} "{name}".'
    if nearest := get_close_matches(name.lower(), names, n=1):
        message += f' Did you mean "{nearest[0]}"?'
    if 0 < len(names) <= 40:
        message += f" Choose from: {', '.join(names)}."
    return QABenchError(message)


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Refuse, saying what to install, unless the modules of an optional extra are there."""
    if any(find_spec(module) is None for module in modules):
        raise QABenchError(
            f'{purpose} needs the "{extra}" extra. In a clone of qa-bench, run: '
            f'pip install ".[{extra}]"'
        )


# C0 and C1 controls, the overrides that reverse text, and halves of surrogate pairs.
_CONTROL = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def printable(text: str) -> str:
    """The text with each character that could steer a terminal spelt out, as in `\\u001b`."""
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
