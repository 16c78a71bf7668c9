"""Checks of the installation and the workspace, each with its fix."""

import platform
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Literal, NamedTuple

from qa_bench.errors import QABenchError, require_extra
from qa_bench.files.cache import Cache
from qa_bench.files.run_folder import read_run
from qa_bench.passage import Passage
from qa_bench.retrieval.bm25 import open_engine
from qa_bench.retrieval.index import open_index, write_index
from qa_bench.retrieval.lucene.jvm import anserini_jar, try_java
from qa_bench.runs.indexes import index_names, resolve_index
from qa_bench.runs.store import run_folders
from qa_bench.runs.workspace import Workspace
from qa_bench.systems.lemmas import LOOKUP, open_pipeline

_EXTRAS = {
    "zh": ("MappSent in Chinese", "rjieba"),
    "neural": ("Each of dense, hybrid and reader", "sentence_transformers"),
    "dask": ("--executor dask", "distributed"),
}
_LOW_DISK = 2**30


class Finding(NamedTuple):
    subject: str
    state: Literal["ok", "absent", "broken"]
    detail: str


def examine(workspace: Workspace) -> Iterator[Finding]:
    yield Finding("Python", "ok", f"{platform.python_version()}, qa-bench {version('qa-bench')}")
    reinstall = "Install it again: pip install --force-reinstall"
    yield (jvm := _try("Java", try_java))
    if jvm.state == "ok":
        yield _try("Lucene", _lucene, f"{reinstall} pyserini pyjnius")
    yield _try("spaCy", _spacy, f"{reinstall} spacy spacy-lookups-data")
    yield _try("gensim", _gensim, f"{reinstall} gensim")
    for extra, (purpose, module) in _EXTRAS.items():
        try:
            require_extra(extra, purpose, module)
            yield Finding(f"Extra {extra}", "ok", "installed")
        except QABenchError as error:
            yield Finding(f"Extra {extra}", "absent", str(error))
    yield _try("Workspace", partial(_workspace, workspace), "Name another with --workspace.")
    for name in index_names(workspace):
        yield _try(f"Index {name}", partial(_index, workspace, name, jvm.state == "ok"))
    runs = [_try(f"Run {f.name}", partial(_run, f)) for f in run_folders(workspace)]
    yield from (run for run in runs if run.state != "ok")
    yield Finding("Runs", "ok", f"{sum(run.state == 'ok' for run in runs)} whole")


def _try(subject: str, check: Callable[[], str], fix: str = "") -> Finding:
    try:
        return Finding(subject, "ok", check())
    except QABenchError as error:
        return Finding(subject, "broken", str(error))
    except Exception as error:
        return Finding(subject, "broken", f"{type(error).__name__}: {error}. {fix}".strip())


def _lucene() -> str:
    with TemporaryDirectory(ignore_cleanup_errors=True) as name:
        write_index(Path(name), [Passage("1", "Magnets attract iron.")], "en", "")
        engine = open_engine(open_index(Path(name)), Cache(Path(name)), engine="pyserini")
        if not engine.search(["magnet"], 1)[0]:
            raise RuntimeError("a trial search found nothing")
    return f"Pyserini {version('pyserini')} ({anserini_jar().name}) indexes and searches"


def _spacy() -> str:
    [[word]] = open_pipeline(LOOKUP, "en")(["magnets"])
    if word.lemma != "magnet":
        raise RuntimeError("the English lemma table is missing")
    return f"{version('spacy')} lemmatises"


def _gensim() -> str:
    from gensim.models import Word2Vec

    Word2Vec([["magnet", "iron"]], min_count=1, workers=1)
    return f"{version('gensim')} trains"


def _workspace(workspace: Workspace) -> str:
    root = workspace.root.resolve()
    existing = next(folder for folder in (root, *root.parents) if folder.exists())
    TemporaryFile(dir=existing).close()
    free = shutil.disk_usage(existing).free
    if free < _LOW_DISK:
        raise QABenchError(f"{root} has only {free // 2**20} MB free. Try `qa-bench clean`.")
    return f"{root}, with {free // 2**30} GB free"


def _index(workspace: Workspace, name: str, with_java: bool) -> str:
    index = resolve_index(workspace, name)
    return f"{len(index):,} passages, language {index.language}" if with_java else "files whole"


def _run(folder: Path) -> str:
    return read_run(folder).name
