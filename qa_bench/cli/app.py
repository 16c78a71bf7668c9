"""The `qa-bench` command: its list of commands, and how failures end."""

import logging
import sys
import warnings
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from inspect import Parameter, signature
from typing import Annotated, Any

import typer

from qa_bench.errors import QABenchError
from qa_bench.progress import log

# Each is the function `command` in the module of that name.
COMMANDS = (
    *("experiment", "index", "run", "evaluate", "leaderboard", "compare", "report", "audit"),
    *("ask", "import", "convert", "runs", "systems", "datasets", "doctor", "clean"),
)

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

        print(f"qa-bench {version('qa-bench')}")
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


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command `--verbose`, and end a user's mistake with one message and status 2."""

    @wraps(command)
    def guarded(*, verbose: bool = False, **arguments: Any) -> None:
        handler = logging.StreamHandler(sys.stderr)
        handler.setFormatter(_Printable())
        log.addHandler(handler)
        log.setLevel(logging.DEBUG if verbose else logging.INFO)
        log.propagate = False
        try:
            with warnings.catch_warnings():
                if verbose:
                    logging.basicConfig(level=logging.INFO)
                else:
                    warnings.simplefilter("ignore")
                command(**arguments)
        except BrokenPipeError:
            raise
        except (QABenchError, OSError) as error:
            log.error("Error: %s", _explain(error), exc_info=verbose)
            raise typer.Exit(2) from None
        finally:
            log.removeHandler(handler)
            log.propagate = True

    own = signature(command).parameters.values()
    flag = Parameter("verbose", Parameter.KEYWORD_ONLY, default=False, annotation=Verbose)
    guarded.__signature__ = signature(command).replace(parameters=[*own, flag])  # type: ignore[attr-defined]
    guarded.__annotations__ = {**command.__annotations__, "verbose": Verbose}
    return guarded


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)


for _name in COMMANDS:
    _module = import_module(f"qa_bench.cli.{_name.replace('import', 'import_')}")
    app.command(_name)(_guarded(_module.command))


def main() -> None:
    # Results are UTF-8 under any locale, so that piped JSON and tables hold the exam's own text.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="qa-bench")
