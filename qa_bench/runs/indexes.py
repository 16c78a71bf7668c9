"""Building an index in a workspace, and choosing the one that a run uses."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from logging import DEBUG, INFO
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote
from uuid import uuid4

from qa_bench.errors import QABenchError, unknown
from qa_bench.exam import Exam
from qa_bench.exams.catalogue import STARTER
from qa_bench.files.cache import STAMPS, Table
from qa_bench.files.hashing import digest, files_in
from qa_bench.files.manifests import MANIFEST, has_our_manifest
from qa_bench.files.options import ReadOptions
from qa_bench.files.writing import atomic_folder, restore
from qa_bench.language import check_lucene_language, warn_of_script
from qa_bench.passage import Passage
from qa_bench.progress import log
from qa_bench.retrieval.index import (
    LUCENE,
    POSTINGS,
    Index,
    IndexIdentity,
    is_brought,
    is_index,
    open_index,
    write_index,
)
from qa_bench.runs.workspace import Workspace
from qa_bench.settings import setting_text

if TYPE_CHECKING:
    from qa_bench.corpus.reading import Rows


@dataclass(frozen=True, kw_only=True)
class IndexRequest:
    """What `qa-bench index` takes. No paths means the starter corpus."""

    paths: Sequence["Path | Rows"] = ()
    name: str | None = None
    language: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    reading: ReadOptions = field(default_factory=ReadOptions)
    force: bool = False
    for_a_run: bool = False
    """Whether a run or a config asked for it. Where its name is taken, it then gets another."""
    brought: bool = False
    """Whether these are a test collection's own documents."""

    @property
    def index_name(self) -> str:
        if self.name is not None or not self.paths:
            return STARTER if self.name is None else self.name
        first = self.paths[0].resolve() if isinstance(self.paths[0], Path) else self.paths[0]
        return first.name.lstrip(".").partition(".")[0]

    def command(self) -> str:
        words = ["qa-bench", "index", *map(str, self.paths), "--name", self.index_name]
        words += ["--language", self.language] if self.language else []
        for name, value in self.settings.items():
            words += ["--set", f"{name}={setting_text(value)}"]
        typeable = all(isinstance(path, Path) for path in self.paths)
        return shlex.join([*words, *self.reading.flags()]) * typeable


def build_index(workspace: Workspace, request: IndexRequest) -> Index:
    """Build the index, unless its name already holds these very passages."""
    name, language = request.index_name, check_lucene_language(request.language or "en")
    folder = workspace.index_folder(name)
    with workspace.cache.lock(folder):
        restore(folder)
        ours = has_our_manifest(folder) or is_index(folder)
        foreign = folder.exists() and not ours and any(folder.iterdir())
        index = open_index(folder) if ours and not request.force else None
        identity, sources = _identity(workspace, request) if index or foreign else ("", "")
        if foreign or (index and index.identity != identity):
            if request.for_a_run:
                return build_index(workspace, replace(request, name=f"{name}-{identity[:8]}"))
            raise QABenchError(
                f"{folder} holds files that are no index of ours. Choose another --name."
                if foreign
                else f'The name "{name}" holds an index of other passages, or in another language. '
                "Choose another --name, or replace that index with --force."
            )
        if index and index.sources in (None, sources) and (request.for_a_run or index.has_lucene):
            level = DEBUG if request.for_a_run else INFO
            log.log(level, 'The index "%s" already holds these passages.', name)
            return index
        passages, stamp = _read(request), _stamp(request)
        lucenes = (f"{LUCENE}/{name}" for name in ("_*", "*segments*", "write.lock"))
        with atomic_folder(folder, [MANIFEST, *lucenes, f"{POSTINGS}/*"]) as staging:
            command, lucene = request.command(), not request.for_a_run
            count = write_index(
                staging, passages, language, command, lucene=lucene, brought=request.brought
            )
        log.info('Indexed %s passages as "%s".', f"{count:,}", name)
        index = open_index(folder)
        _stamps(workspace).put({stamp: f"{index.identity} {index.sources}".encode()})
        return index


def built_index(workspace: Workspace, request: IndexRequest) -> Index | None:
    """The index of these passages, under its name or the one that it would get instead."""
    if not is_index(workspace.index_folder(name := request.index_name)):
        return None
    identity = _identity(workspace, request)[0]
    folders = map(workspace.index_folder, (name, f"{name}-{identity[:8]}"))
    indexes = (open_index(folder) for folder in folders if is_index(folder))
    return next((index for index in indexes if index.identity == identity), None)


def index_names(workspace: Workspace) -> list[str]:
    folders = workspace.finished(workspace.indexes)
    return [unquote(f.name) for f in folders if has_our_manifest(f) or is_index(f)]


def default_index(
    workspace: Workspace, exam: Exam | None, dataset: object
) -> str | IndexRequest | None:
    """The corpus that a dataset brings, or else the user's only index, or else the starter's."""
    if exam is not None and exam.name == STARTER:
        return STARTER
    if exam is not None and exam.corpus:
        return IndexRequest(paths=list(exam.corpus), name=exam.name, for_a_run=True, brought=True)
    if len(own := _fit_for(workspace, exam)) == 1:
        return own[0]
    if dataset == "openbookqa" and not Path("openbookqa").exists():
        return "openbookqa"
    return STARTER if exam is None and not own else None


def _fit_for(workspace: Workspace, exam: Exam | None) -> list[str]:
    """A test collection's index is not for an exam that cites no document."""
    cites = exam is None or any(piece.doc for own in exam.gold.values() for piece in own)
    names = (name for name in index_names(workspace) if name != STARTER)
    return [name for name in names if cites or not is_brought(workspace.index_folder(name))]


def resolve_index(
    workspace: Workspace,
    name: str | None,
    language: str | None = None,
    exam: Exam | None = None,
    dataset: object = None,
) -> Index:
    """The index with this name or path, or else the default."""
    names, chosen = index_names(workspace), name or default_index(workspace, exam, dataset)
    if isinstance(chosen, IndexRequest):
        return build_index(workspace, replace(chosen, language=language))
    if chosen is None:
        own = ", ".join(name for name in names if name != STARTER)
        raise QABenchError(
            f"Choose an index with --index. There are: {own}."
            if own
            else "This needs an index, and the workspace has none for this exam. Build one with "
            "`qa-bench index PATH`, or try the starter corpus with --index starter."
        )
    if chosen in names:
        index = workspace.read(workspace.index_folder(chosen), open_index)
    elif chosen in (STARTER, "textbooks", "openbookqa") and not Path(chosen).exists():
        paths = [Path(chosen)] * (chosen != STARTER)
        index = build_index(workspace, IndexRequest(paths=paths, for_a_run=True))
    elif is_index(Path(chosen)):
        index = open_index(Path(chosen), language and check_lucene_language(language))
    elif Path(chosen).exists():
        raise QABenchError(
            f"{chosen} is not a Lucene index. If it is a corpus, index it first: "
            f"qa-bench index {shlex.quote(chosen)}"
        )
    else:
        error = unknown("index", chosen, {*names, STARTER})
        raise QABenchError(
            f"{error} To build one: qa-bench index PATH --name {shlex.quote(chosen)}"
        )
    if language and language != index.language:
        raise QABenchError(
            f'The index "{index.name}" was built for the language "{index.language}", not '
            f'"{language}". Index the corpus again with --language {language}.'
        )
    return index


def check_unchanged(workspace: Workspace, index: Index) -> None:
    """Files are opened late, so `index --force` could slip other passages under a run."""
    ours = index.path.parent.resolve() == workspace.indexes.resolve()
    if ours and workspace.read(index.path, open_index).identity != index.identity:
        raise QABenchError(f'The index "{index.name}" was replaced during this run. Run it again.')


def _identity(workspace: Workspace, request: IndexRequest) -> tuple[str, str]:
    """That of the corpus, and of its titles. Files that have not changed are not read again."""
    stamp, table = _stamp(request), _stamps(workspace)
    if not (known := table.get([stamp]).get(stamp)):
        identity = IndexIdentity(check_lucene_language(request.language or "en"))
        identity.add(_read(request))
        table.put({stamp: (known := f"{identity} {identity.sources}".encode())})
    first, _, second = known.decode().partition(" ")
    return first, second


def _stamps(workspace: Workspace) -> "Table":
    return workspace.cache.table(STAMPS, None)


def _stamp(request: IndexRequest) -> str:
    """Of how the corpus is read, by which code, and when each of its files last changed."""
    package = Path(__file__).parents[1]
    paths = [*request.paths, *(package / name for name in ("starter", "corpus", "files"))]
    if not all(isinstance(path, Path) and path.exists() for path in paths):
        return uuid4().hex
    files = (file for path in paths if isinstance(path, Path) for file in files_in(path))
    states = [
        (str(f), s.st_size, s.st_ctime_ns) for f in files if f.suffix != ".pyc" for s in [f.stat()]
    ]
    return digest([replace(request, name="").command(), sorted(states)])


def _read(request: IndexRequest) -> Iterator[Passage]:
    """The corpus as a stream. Its start is read now, so that most mistakes need no JVM."""
    from qa_bench.corpus.reading import STARTER_CORPUS, read_corpus
    from qa_bench.corpus.source import CorpusSettings

    if not request.paths:
        log.info("Using the starter corpus, which is model-written.")
    settings = CorpusSettings.parse("index", request.settings)
    passages = iter(read_corpus(request.paths or [STARTER_CORPUS], settings, request.reading))
    start = list(islice(passages, 2000))
    language = check_lucene_language(request.language or "en")
    warn_of_script((passage.text for passage in start), language, "the corpus")
    return chain(start, passages)
