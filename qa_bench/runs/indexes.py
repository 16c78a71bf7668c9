"""Building an index in a workspace, and choosing the one that a run uses."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from logging import DEBUG, INFO
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from qa_bench.corpus.named import OUR_CORPORA
from qa_bench.corpus.reading import STARTER_CORPUS, CorpusSettings, read_corpus
from qa_bench.errors import QABenchError, unknown
from qa_bench.exams.datasets import STARTER
from qa_bench.files.cache import checksum
from qa_bench.files.manifests import MANIFEST, reading
from qa_bench.files.options import ReadOptions
from qa_bench.files.writing import atomic_folder, restore
from qa_bench.language import check_lucene_language, warn_of_script
from qa_bench.passage import Passage
from qa_bench.progress import log
from qa_bench.retrieval.lucene.index import LUCENE, Index, open_index
from qa_bench.retrieval.lucene.indexer import IndexIdentity, write_index
from qa_bench.runs.workspace import Workspace
from qa_bench.settings import setting_text


class NameTakenError(QABenchError):
    """The name that an index was to have holds another."""

    def __init__(self, name: str, identity: str) -> None:
        super().__init__(
            f'The name "{name}" holds an index of other passages, or in another language. '
            "Choose another --name, or replace that index with --force."
        )
        self.free_name = f"{name}-{identity[:8]}"


@dataclass(frozen=True, kw_only=True)
class IndexRequest:
    """What `qa-bench index` takes. No paths means the starter corpus."""

    paths: Sequence[Path] = ()
    name: str | None = None
    language: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    reading: ReadOptions = field(default_factory=ReadOptions)
    force: bool = False

    @property
    def index_name(self) -> str:
        if self.name is not None:
            return self.name
        return self.paths[0].resolve().name.lstrip(".").partition(".")[0] if self.paths else STARTER

    def command(self) -> str:
        words = ["qa-bench", "index", *map(str, self.paths), "--name", self.index_name]
        if self.language:
            words += ["--language", self.language]
        for name, value in self.settings.items():
            words += ["--set", f"{name}={setting_text(value)}"]
        return shlex.join([*words, *self.reading.flags()])


def build_index(workspace: Workspace, request: IndexRequest, *, quiet: bool = False) -> Index:
    """Build the index, unless its name already holds these very passages."""
    language = check_lucene_language(request.language or "en")
    name = request.index_name
    folder = workspace.index_folder(name)
    passages = _read(request, language)
    with workspace.cache.lock(folder):
        restore(folder)
        if folder.exists() and not request.force:
            index = _open(folder)
            identity = _identity(passages, language)
            if str(identity) != index.identity:
                raise NameTakenError(name, str(identity))
            if index.sources in (None, identity.sources):
                log.log(
                    DEBUG if quiet else INFO, 'The index "%s" already holds these passages.', name
                )
                return index
            log.info('The index "%s" holds these passages under other titles.', name)
            passages = _read(request, language)
        with atomic_folder(folder) as staging:
            count = write_index(staging, passages, language, request.command())
        log.info('Indexed %s passages as "%s".', f"{count:,}", name)
        return open_index(folder)


def built_index(workspace: Workspace, request: IndexRequest) -> Index | None:
    """The index of these passages, under its name or its free name. Nothing is written."""
    name, language = request.index_name, check_lucene_language(request.language or "en")
    if not workspace.index_folder(name).exists():
        return None
    identity = str(_identity(_read(request, language), language))
    for folder in map(workspace.index_folder, (name, NameTakenError(name, identity).free_name)):
        if folder.exists() and (index := _open(folder)).identity == identity:
            return index
    return None


def own_indexes(workspace: Workspace) -> list[str]:
    return sorted({unquote(f.name) for f in workspace.finished(workspace.indexes)} - {STARTER})


def default_index(workspace: Workspace, starter: bool, dataset: object) -> str | None:
    """The starter's for its exam; else the user's only one, or the corpus that a dataset brings."""
    if starter:
        return STARTER
    if len(own := own_indexes(workspace)) == 1:
        return own[0]
    return str(dataset) if dataset in OUR_CORPORA and not Path(str(dataset)).exists() else None


def resolve_index(
    workspace: Workspace,
    name: str | None,
    *,
    starter: bool,
    language: str | None = None,
    dataset: object = None,
) -> Index:
    """The index with this name or path, or else the default."""
    folders = {unquote(folder.name): folder for folder in workspace.finished(workspace.indexes)}
    if name is None:
        name = default_index(workspace, starter, dataset) or _only_index(own_indexes(workspace))
    if name in folders:
        index = workspace.read(folders[name], _open)
    elif name == STARTER:
        index = build_index(workspace, IndexRequest())
    elif name in OUR_CORPORA and not Path(name).exists():
        index = build_index(workspace, IndexRequest(paths=[Path(name)]))
    elif (Path(name) / LUCENE).is_dir() or any(Path(name).glob("segments_*")):
        index = open_index(Path(name), language and check_lucene_language(language))
    elif Path(name).exists():
        raise QABenchError(
            f"{name} is not a Lucene index. If it is a corpus, index it first: "
            f"qa-bench index {shlex.quote(name)}"
        )
    else:
        error = unknown("index", name, {*folders, STARTER})
        raise QABenchError(f"{error} To build one: qa-bench index PATH --name {shlex.quote(name)}")
    if language and language != index.language:
        raise QABenchError(
            f'The index "{index.name}" was built for the language "{index.language}", not '
            f'"{language}". Index the corpus again with --language {language}.'
        )
    return index


def check_unchanged(workspace: Workspace, index: Index) -> None:
    """Lucene opens its files late, so `index --force` could slip other passages under a run."""
    if (
        index.path.parent.parent.resolve() == workspace.indexes.resolve()
        and workspace.read(workspace.indexes / index.path.parent.name, open_index).identity
        != index.identity
    ):
        raise QABenchError(f'The index "{index.name}" was replaced during this run. Run it again.')


def _open(folder: Path) -> Index:
    """Lucene does not look at its files' checksums, so we do, for any touched since the build."""
    index = open_index(folder)
    if index.path != folder:
        with reading("index", folder):
            built = (folder / MANIFEST).stat().st_mtime_ns
            for file in index.path.iterdir():
                if (status := file.stat()).st_mtime_ns > built and not _intact(file, status):
                    raise ValueError(f"{file.name} has changed since it was written")
    return index


def _intact(file: Path, status: os.stat_result) -> bool:
    """Each of Lucene's files ends with the CRC-32 of all that comes before, as eight bytes."""
    if not file.name.startswith(("_", "segments_")):
        return True
    with file.open("rb") as stream:
        stream.seek(max(status.st_size - 8, 0))
        return int.from_bytes(stream.read()) == checksum(file, max(status.st_size - 8, 0))


def _only_index(names: list[str]) -> str:
    if not names:
        raise QABenchError(
            "This needs an index, and the workspace has none for this exam. Build one with "
            "`qa-bench index PATH`, or try the starter corpus with --index starter."
        )
    if len(names) > 1:
        raise QABenchError(f"Choose an index with --index. There are: {', '.join(names)}.")
    return names[0]


def _identity(passages: Iterator[Passage], language: str) -> IndexIdentity:
    identity = IndexIdentity(language)
    identity.add(passages)
    return identity


def _read(request: IndexRequest, language: str) -> Iterator[Passage]:
    """The corpus as a stream. Its start is read now, so that most mistakes need no JVM."""
    if not request.paths:
        log.info("Using the starter corpus, which is model-written.")
    settings = CorpusSettings.parse("index", request.settings)
    passages = iter(read_corpus(request.paths or [STARTER_CORPUS], settings, request.reading))
    start = list(islice(passages, 2000))
    warn_of_script((passage.text for passage in start), language, "the corpus")
    return chain(start, passages)
