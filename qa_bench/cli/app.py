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
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import is_dataclass
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from threading import Thread
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from qa_bench.cli import comparing, inspecting, running
from qa_bench.errors import QABenchError
from qa_bench.files.writing import explain
from qa_bench.progress import log

JOBS: dict[str, list[Callable[..., None]]] = {
    "Run systems": [
        running.experiment,
        running.index,
        running.run,
        running.retrieve,
        running.ask,
        running.import_,
    ],
    "Compare runs": [
        comparing.evaluate,
        comparing.leaderboard,
        comparing.compare,
        comparing.report,
    ],
    "Look into an exam": [inspecting.audit, inspecting.convert],
    "See what there is": [inspecting.runs, inspecting.systems, inspecting.datasets],
    "Look after the workspace": [inspecting.doctor, inspecting.clean],
}
COMMANDS = {command.__name__.rstrip("_"): command for job in JOBS.values() for command in job}
_GRACE_SECONDS = 3

Verbose = Annotated[
    bool, typer.Option("--verbose", help="Show what Java and the libraries log, and tracebacks.")
]


class _ByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for job, commands in JOBS.items():
            names = [name for name, command in COMMANDS.items() if command in commands]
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
        from qa_bench.report.table import printable

        return printable(super().format(record))


def _first_time() -> Callable[[logging.LogRecord], bool]:
    """A filter that shows each warning once, however many runs of a command give it."""
    counts: Counter[str] = Counter()

    def first(record: logging.LogRecord) -> bool:
        counts.update([record.getMessage()] if record.levelno == logging.WARNING else [])
        return counts[record.getMessage()] < 2

    return first


def _for_typer(command: Callable[..., None]) -> Callable[..., None]:
    """The command with `--verbose`, and with each dataclass of shared flags as its fields."""
    parameters = signature(command).parameters.values()
    groups: dict[str, Any] = {
        p.name: p.annotation for p in parameters if is_dataclass(p.annotation)
    }
    fields = {name: signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def call(*, verbose: bool, **given: Any) -> None:
        with _reporting(verbose):
            for name, group in groups.items():
                given[name] = group(**{field: given.pop(field) for field in fields[name]})
            command(**given)

    flags = [
        *(parameter for parameter in parameters if parameter.name not in groups),
        *(field for group in fields.values() for field in group.values()),
        Parameter("verbose", Parameter.KEYWORD_ONLY, default=False, annotation=Verbose),
    ]
    named = [flag.replace(kind=Parameter.KEYWORD_ONLY) for flag in flags]
    call.__signature__ = signature(command).replace(parameters=named)  # type: ignore[attr-defined]
    call.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return call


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
    app.command(_name)(_for_typer(_command))


def main() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name) or Path(os.devnull).open("w")  # noqa: SIM115
        # UTF-8 under any locale, so that piped JSON and tables hold the exam's own text.
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        setattr(sys, name, stream)
    _enforce_ctrl_c()
    gc.set_threshold(100_000)  # hits and evidence are millions of small objects with no cycle
    app(prog_name="qa-bench")
