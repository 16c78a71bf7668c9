"""The `qa-bench` command: its list of commands, and how failures end."""

import gc
import logging
import os
import signal
import socket
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from inspect import Parameter, signature
from pathlib import Path
from threading import Thread
from typing import Annotated, Any

import typer

from qa_bench.cli.flag_groups import declare, with_groups
from qa_bench.errors import QABenchError
from qa_bench.files.writing import explain
from qa_bench.progress import log

# Each is the function `command` in the module of that name.
COMMANDS = (
    *("experiment", "index", "run", "retrieve", "evaluate", "leaderboard", "compare", "report"),
    *("audit", "ask", "import", "convert", "runs", "systems", "datasets", "doctor", "clean"),
)
_GRACE_SECONDS = 3

Verbose = Annotated[
    bool, typer.Option("--verbose", help="Show what Java and the libraries log, and tracebacks.")
]

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"qa-bench {version('qa-bench')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Run question-answering systems on multiple-choice exams and compare them fairly.

    \b
    Example:
      qa-bench experiment
    """


class _Printable(logging.Formatter):
    """Messages quote users' text, which must not steer the terminal."""

    def format(self, record: logging.LogRecord) -> str:
        from qa_bench.report.table import printable

        return printable(super().format(record))


def _first_time() -> Callable[[logging.LogRecord], bool]:
    """A filter that shows each warning once, however many runs of a command give it."""
    counts: Counter[str] = Counter()

    def first(record: logging.LogRecord) -> bool:
        counts.update([record.getMessage()] if record.levelno == logging.WARNING else [])
        return counts[record.getMessage()] < 2

    return first


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command `--verbose`, and end a user's mistake with one message and status 2."""

    @wraps(command)
    def guarded(*, verbose: bool = False, **arguments: Any) -> None:
        handler = logging.StreamHandler(sys.stderr)
        handler.setFormatter(_Printable())
        handler.addFilter(_first_time())
        log.addHandler(handler)
        log.setLevel(logging.DEBUG if verbose else logging.INFO)
        log.propagate = False
        try:
            with warnings.catch_warnings():
                if verbose:
                    logging.basicConfig(level=logging.INFO)
                else:
                    warnings.simplefilter("ignore")
                try:
                    command(**arguments)
                finally:
                    _flush()
        except BrokenPipeError:
            raise
        except (QABenchError, OSError) as error:
            log.error("Error: %s", explain(error), exc_info=verbose)
            raise typer.Exit(2) from None
        finally:
            log.removeHandler(handler)
            log.propagate = True

    flag = Parameter("verbose", Parameter.KEYWORD_ONLY, default=False, annotation=Verbose)
    return declare(guarded, [*signature(command).parameters.values(), flag])


def _flush() -> None:
    """Left to the interpreter's exit, a closed pipe or a full disk would be a Python error."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def _enforce_ctrl_c() -> None:
    """End the process soon after Ctrl-C, come what may. All that is stored survives that.

    A KeyboardInterrupt is not enough: it waits for Java and compiled code, never reaches other
    threads, and is dropped if it comes during a finaliser or inside a library's bare `except`.
    """
    ears, bell = socket.socketpair()
    bell.setblocking(False)
    signal.set_wakeup_fd(bell.detach())

    def watch() -> None:
        while signal.SIGINT not in ears.recv(64):
            pass
        time.sleep(_GRACE_SECONDS)
        os._exit(128 + signal.SIGINT)

    Thread(target=watch, name="Ctrl-C", daemon=True).start()


for _name in COMMANDS:
    _module = import_module(f"qa_bench.cli.{_name.replace('import', 'import_')}")
    app.command(_name)(_guarded(with_groups(_module.command)))


def main() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name) or Path(os.devnull).open("w")  # noqa: SIM115
        # UTF-8 under any locale, so that piped JSON and tables hold the exam's own text.
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        setattr(sys, name, stream)
    _enforce_ctrl_c()
    gc.set_threshold(100_000)  # hits and evidence are millions of small objects with no cycle
    app(prog_name="qa-bench")
