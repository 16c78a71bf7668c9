"""The `qa-bench` command: how it starts, how it reaches a command, and how it ends."""

import atexit
import gc
import logging
import os
import shlex
import signal
import socket
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from inspect import Signature, getdoc
from pathlib import Path
from threading import Thread
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from qa_bench.cli import running, studying  # noqa: F401  # they fill COMMANDS
from qa_bench.cli.flags import COMMANDS, READING, VERBOSE, WORKSPACE, Command, typed
from qa_bench.errors import QABenchError, printable
from qa_bench.files.writing import explain
from qa_bench.progress import log

_GRACE_SECONDS = 3


class _ByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for job in dict.fromkeys(command.job for command in COMMANDS.values()):
            names = [name for name, command in COMMANDS.items() if command.job == job]
            with formatter.section(job):
                formatter.write_dl(
                    [(f"{name:11}", self.commands[name].get_short_help_str(90)) for name in names]
                )


app = typer.Typer(
    cls=_ByJob,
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
    """Run question-answering and retrieval systems, and compare them fairly.

    \b
    Example:
      qa-bench experiment
    """


class _Printable(logging.Formatter):
    """Messages quote users' text, which must not steer the terminal."""

    def format(self, record: logging.LogRecord) -> str:

        return printable(super().format(record))


def _first_time() -> Callable[[logging.LogRecord], bool]:
    """A filter that shows each warning once, however many runs of a command give it."""
    counts: Counter[str] = Counter()

    def first(record: logging.LogRecord) -> bool:
        counts.update([record.getMessage()] if record.levelno == logging.WARNING else [])
        return counts[record.getMessage()] < 2

    return first


def _add(name: str, command: Command) -> None:
    """Typer reads a command's flags from a function's signature, so we give it one."""

    def call(*, verbose: bool, **values: Any) -> None:
        given = {k: v for k, v in values.items() if v is not None and v is not False and v != []}
        with _reporting(bool(verbose)):
            words = command.action(**_keywords(given))
            _flush()
            # Whoever asks for another format than the table has a program or a paper to feed.
            if words and "json" not in given and given.get("format", "table") == "table":
                log.info("Next: %s", shlex.join(["qa-bench", *words, *typed(WORKSPACE, given)]))

    parameters = [flag.parameter for flag in (*command.flags, *VERBOSE)]
    call.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    about, _, example = (getdoc(command.action) or "").rpartition("\n\n")
    app.command(name, help=f"{about}\n\n\b\nExample:\n  {example}")(call)


def _keywords(given: dict[str, Any]) -> dict[str, Any]:
    """The flags as the API takes them: `--set` as a dict, and the reading flags as one value."""
    from qa_bench.files.options import ReadOptions

    names = {flag.parameter.name for flag in READING}
    keywords = {name: value for name, value in given.items() if name not in names}
    if reading := {name: value for name, value in given.items() if name in names}:
        keywords["reading"] = ReadOptions(**reading)
    for name in given.keys() & {"settings", "min"}:
        from qa_bench.settings import parse_assignments

        keywords[name] = parse_assignments(given[name])
    return keywords


@contextmanager
def _reporting(verbose: bool) -> Iterator[None]:
    """Show the log on standard error, and end a user's mistake with one message and status 2."""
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
                yield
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


for _name, _command in COMMANDS.items():
    _add(_name, _command)


def main() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name) or Path(os.devnull).open("w")  # noqa: SIM115
        # UTF-8 under any locale, so that piped JSON and tables hold the exam's own text.
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        setattr(sys, name, stream)
    _enforce_ctrl_c()
    gc.set_threshold(1_000_000)  # hits and evidence are millions of small objects with no cycle
    atexit.register(gc.freeze)  # or Python goes through them all once more as it ends
    app(prog_name="qa-bench")
