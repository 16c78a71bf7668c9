"""The report, with the words of its passages matched by Lucene's own analyzers."""

import json
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from qa_bench.errors import QABenchError
from qa_bench.evaluation.leaderboard import Leaderboard
from qa_bench.page.page import TITLE, write_page
from qa_bench.page.terms import Analysis
from qa_bench.progress import log
from qa_bench.report.table import Table
from qa_bench.retrieval.lucene.analysis import analyzer_name
from qa_bench.retrieval.lucene.index import open_index
from qa_bench.retrieval.lucene.tokens import tokenise
from qa_bench.run import Run
from qa_bench.runs.workspace import Workspace

_TOKENISE_FILE = """
import json, pathlib, sys
from qa_bench.retrieval.lucene.tokens import tokenise
file = pathlib.Path(sys.argv[1])
file.write_text(json.dumps(tokenise(*json.loads(file.read_text()))))
"""


def write_report(
    workspace: Workspace,
    leaderboard: Leaderboard,
    path: Path,
    title: str = TITLE,
    extra_tables: Sequence[Table] = (),
    order: str = "score",
) -> Path:
    analysis = Analysis(cache(partial(_analyzer_name, workspace)), _tokenise)
    return write_page(workspace, leaderboard, path, title, extra_tables, analysis, order)


def _analyzer_name(workspace: Workspace, run: Run) -> str:
    """That of the run's index or, where it has none or that is gone, of its language."""
    with suppress(QABenchError):
        if run.manifest.index:
            return open_index(workspace.index_folder(run.manifest.index)).analyzer_name
    with suppress(QABenchError):
        return analyzer_name(run.manifest.inputs.language or "en", ours=True)
    return "en"


def _tokenise(analyzer: str, words: Sequence[str]) -> list[list[str]]:
    try:
        return (tokenise if "jnius" in sys.modules else _tokenise_in_subprocess)(analyzer, words)
    except QABenchError as error:
        log.warning("Warning: the report's passages have no words marked. %s", error)
        return [[] for _ in words]


def _tokenise_in_subprocess(analyzer: str, words: Sequence[str]) -> list[list[str]]:
    """A Java that cannot start may end its whole process, and the report with it."""
    with TemporaryDirectory() as folder:
        file = Path(folder) / "words.json"
        file.write_text(json.dumps([analyzer, words]))
        command = [sys.executable, "-P", "-c", _TOKENISE_FILE, str(file)]
        if subprocess.run(command, capture_output=True, check=False).returncode:
            raise QABenchError("Java does not run. To see why, run qa-bench doctor.")
        terms: list[list[str]] = json.loads(file.read_text())
        return terms
