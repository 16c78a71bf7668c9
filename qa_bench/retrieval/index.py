"""An index: ours, with a manifest, or one that Pyserini or Anserini built.

Ours has `postings/`, which is all that we search, and may have the same as a plain Lucene index in
`lucene/`. Whichever of the two an index lacks is made in the cache when it is wanted.
"""

import hashlib
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from qa_bench.errors import QABenchError
from qa_bench.files.cache import Cache, checksum
from qa_bench.files.hashing import digest, digest_path
from qa_bench.files.manifests import MANIFEST, read_manifest, reading, write_manifest
from qa_bench.passage import Passage
from qa_bench.progress import progress
from qa_bench.retrieval.lucene.indexer import analyzer_name, lucene_release, lucene_writer
from qa_bench.retrieval.lucene.reader import LuceneReader
from qa_bench.retrieval.postings import FORMAT, Postings, PostingsWriter, export_postings
from qa_bench.retrieval.terms import open_analyzer

LUCENE, POSTINGS = "lucene", "postings"
_BATCH = 2000


@dataclass(frozen=True)
class Index:
    """Opening one starts no JVM. Reading from it does, unless it has `postings/`."""

    name: str
    path: Path
    """Its own folder."""
    identity: str
    """The hash of its passages' ids and text, and of its analyzer."""
    language: str
    analyzer_name: str
    command: str | None = None
    """The command that built it. Another tool's has none."""
    sources: str | None = None
    """The hash of its passages' titles, which are cited but change no score."""

    def __len__(self) -> int:
        return len(self._store)

    def __bool__(self) -> bool:
        return True

    def passages(self, places: Iterable[int] | None = None) -> Iterator[Passage]:
        """Every passage, in the index's order, or those at these places in that order."""
        return self._store.read(range(len(self)) if places is None else places)

    def ids(self) -> Iterator[str]:
        return map(self._store.id, range(len(self)))

    def find(self, ids: Iterable[str]) -> dict[str, Passage]:
        """Those of these passages that it holds, by id."""
        return self._store.find(dict.fromkeys(ids))

    @property
    def has_lucene(self) -> bool:
        return self._lucene_folder.is_dir()

    @property
    def has_postings(self) -> bool:
        return self.command is not None and (self.path / POSTINGS).is_dir()

    def postings(self, cache: Cache) -> Postings:
        folder = self.path / POSTINGS
        if not self.has_postings:
            # The identity leaves out passages' sources; a commit file tells every build apart.
            key = [FORMAT, self.identity, _commits(self._lucene_folder)]
            folder = cache.folder(POSTINGS, key, lambda new: export_postings(self._reader, new))
        words = cache.path("words", [self.analyzer_name, lucene_release()]) / "words.jsonl"
        return Postings(folder, self.identity, open_analyzer(self.analyzer_name, words))

    def lucene(self, cache: Cache) -> LuceneReader:
        def build(folder: Path) -> None:
            with lucene_writer(folder, self.analyzer_name) as add:
                for batch in _batches(self.passages()):
                    add(batch)

        if self.has_lucene:
            return self._reader
        key = [self.identity, self.sources, lucene_release()]
        return LuceneReader(cache.folder(LUCENE, key, build), self.name)

    @property
    def _lucene_folder(self) -> Path:
        return self.path if self.command is None else self.path / LUCENE

    @cached_property
    def _reader(self) -> LuceneReader:
        return LuceneReader(self._lucene_folder, self.name)

    @cached_property
    def _store(self) -> Postings | LuceneReader:
        if not self.has_postings:
            return self._reader
        return Postings(self.path / POSTINGS, self.identity, open_analyzer(self.analyzer_name))


def is_index(path: Path) -> bool:
    """Whether it is worth opening, whole or damaged."""
    ours = (path / LUCENE).is_dir() or (path / POSTINGS / "statistics.json").is_file()
    return ours or any(path.glob("segments_*"))


def open_index(folder: Path, language: str | None = None) -> Index:
    """Open `indexes/<name>`, or a bare Lucene index, whose `language` only the user knows."""
    name = unquote(folder.resolve().name)
    if commits := _commits(folder):
        ours = folder.resolve().parent
        if name == LUCENE and (ours / MANIFEST).is_file():
            return open_index(ours)
        analysis = analyzer_name(language or "en", ours=False)
        # A commit file carries a random id of its own, so it stands for the index's contents.
        return Index(name, folder, digest([analysis, commits]), language or "en", analysis)
    with reading("index", folder):
        fields = read_manifest(folder, FORMAT)
        _check_files(folder, fields)
        return Index(
            name,
            folder,
            fields["identity"],
            fields["language"],
            fields["analyzer"],
            fields["command"],
            fields.get("sources"),
        )


class IndexIdentity:
    """The hash of an analyzer and of the passages added so far."""

    def __init__(self, language: str) -> None:
        self._hash = hashlib.sha256(analyzer_name(language, ours=True).encode())
        self._sources = hashlib.sha256()

    def add(self, passages: Iterable[Passage]) -> None:
        for passage in passages:
            self._hash.update(f"\0{passage.id}\0{passage.text}".encode())
            self._sources.update(f"\0{passage.source}".encode(errors="surrogateescape"))

    @property
    def sources(self) -> str:
        return self._sources.hexdigest()

    def __str__(self) -> str:
        return self._hash.hexdigest()


def is_brought(folder: Path) -> bool:
    """Whether a test collection had it built, of its own documents."""
    with suppress(QABenchError), reading("index", folder):
        return bool(read_manifest(folder, FORMAT).get("brought"))
    return False


def write_index(
    folder: Path,
    passages: Iterable[Passage],
    language: str,
    command: str,
    *,
    lucene: bool = True,
    brought: bool = False,
) -> int:
    """Fill an empty folder from a stream of passages, and return how many there were.

    `lucene` is for other tools. Only English can do without it, and then needs no Java.
    """
    identity, analysis, count = IndexIdentity(language), analyzer_name(language, ours=True), 0
    postings = PostingsWriter(folder / POSTINGS) if analysis == "en" else None
    with ExitStack() as stack:
        writers: list[Callable[[Sequence[Passage]], None]] = [postings.add] if postings else []
        if lucene or not postings:
            writers.append(stack.enter_context(lucene_writer(folder / LUCENE, analysis)))
        worker = stack.enter_context(ThreadPoolExecutor(1))  # so Python works while Java does
        for batch in stack.enter_context(closing(_batches(passages))):
            identity.add(batch)
            meanwhile = [worker.submit(add, batch) for add in writers[:-1]]
            writers[-1](batch)
            for step in meanwhile:
                step.result()
            count += len(batch)
    if postings:
        postings.finish()
    else:
        with closing(LuceneReader(folder / LUCENE, "the index")) as reader:
            export_postings(reader, folder / POSTINGS)
    sizes = {file: file.stat().st_size for file in sorted(folder.glob("*/*"))}
    fields = {
        "identity": str(identity),
        "sources": identity.sources,
        "language": language,
        "analyzer": analysis,
        "passages": count,
        "anserini": lucene_release(),
        "command": command,
        "brought": brought,
        "files": {file.name: size for file, size in sizes.items() if file.parent.name == LUCENE},
        POSTINGS: {
            file.name: [size, checksum(file, size)]
            for file, size in sizes.items()
            if file.parent.name == POSTINGS
        },
    }
    write_manifest(folder, FORMAT, fields)
    return count


def _batches(passages: Iterable[Passage]) -> Generator[Sequence[Passage]]:
    stream = iter(passages)
    with progress("Indexing", None, "passages") as advance:
        while batch := list(islice(stream, _BATCH)):
            yield batch
            advance(len(batch))


def _commits(folder: Path) -> list[str]:
    return [digest_path(commit) for commit in sorted(folder.glob("segments_*"))]


def _check_files(folder: Path, fields: dict[str, Any]) -> None:
    """An index may be gigabytes, so a file is read only if it was touched since the build."""
    built = (folder / MANIFEST).stat().st_mtime_ns
    listed = {folder / LUCENE / name: (size, None) for name, size in fields["files"].items()}
    listed |= {folder / POSTINGS / name: pair for name, pair in fields.get(POSTINGS, {}).items()}
    for file, (size, expected) in listed.items():
        now = file.stat()
        if now.st_size != size or (now.st_mtime_ns > built and not _intact(file, size, expected)):
            raise ValueError(f"{file.name} has changed since it was written")


def _intact(file: Path, size: int, expected: int | None) -> bool:
    """Lucene's files end with their own CRC-32, as eight bytes, but Lucene does not look at it."""
    if expected is None:
        with file.open("rb") as stream:
            size = stream.seek(max(size - 8, 0))
            expected = int.from_bytes(stream.read())
    return checksum(file, size) == expected
