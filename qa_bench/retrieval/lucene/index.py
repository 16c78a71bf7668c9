"""An opened index: ours, with a manifest, or one that Pyserini or Anserini built."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from qa_bench.corpus.jsonl import raw_passage
from qa_bench.errors import QABenchError
from qa_bench.files.hashing import digest, digest_path
from qa_bench.files.manifests import MANIFEST, read_manifest, reading
from qa_bench.passage import Passage
from qa_bench.retrieval.lucene.analysis import analyzer, analyzer_name
from qa_bench.retrieval.lucene.jvm import java, java_errors, java_path

FORMAT = 1
LUCENE = "lucene"


@dataclass(frozen=True)
class Index:
    """Opening one starts no JVM; reading from it does."""

    name: str
    path: Path
    """The Lucene index itself."""
    identity: str
    """The hash of its passages' ids and text, and of its analyzer."""
    language: str
    analyzer_name: str
    command: str | None = None
    """The command that built it."""
    sources: str | None = None
    """The hash of its passages' titles, which are cited but change no score."""

    def __len__(self) -> int:
        return int(self.reader.numDocs())

    def __bool__(self) -> bool:
        return True

    @property
    def analyzer(self) -> Any:
        return analyzer(self.analyzer_name)

    @cached_property
    def reader(self) -> Any:
        """Lucene's `IndexReader`."""
        path = java_path(self.path)  # a new index would not fix what this raises
        try:
            with java_errors(f"Lucene cannot open {self.path}"):
                folder = java("org.apache.lucene.store.FSDirectory").open(path)
                return java("org.apache.lucene.index.DirectoryReader").open(folder)
        except QABenchError as error:
            raise QABenchError(f"{error}\n{_fix(str(error))}") from error

    @cached_property
    def numbers(self) -> Sequence[int]:
        """Lucene's number for each passage. Other people's indexes may have deletions."""
        numbers = range(self.reader.maxDoc())
        live = java("org.apache.lucene.index.MultiBits").getLiveDocs(self.reader)
        return numbers if live is None else [number for number in numbers if live.get(number)]

    def passages(self, places: Iterable[int] | None = None) -> Iterator[Passage]:
        """Every passage, in the index's order, or those at these places in that order."""
        stored, numbers = self.reader.storedFields(), self.numbers
        for number in numbers if places is None else map(numbers.__getitem__, places):
            yield stored_passage(stored.document(number))

    def find(self, ids: Iterable[str]) -> dict[str, Passage]:
        """Those of these passages that it holds, by id."""
        searcher = java("org.apache.lucene.search.IndexSearcher")(self.reader.getContext())
        term, query = (
            java("org.apache.lucene.index.Term"),
            java("org.apache.lucene.search.TermQuery"),
        )
        stored = self.reader.storedFields()
        return {
            id_: stored_passage(stored.document(hit.doc))
            for id_ in dict.fromkeys(ids)
            for hit in searcher.search(query(term("id", id_)), 1).scoreDocs
        }


def stored_passage(document: Any) -> Passage:
    """The passage in a Lucene document. Other people's indexes may store it raw, or not at all."""
    if (text := document.get("contents")) is None:
        return raw_passage(document.get("id"), document.get("raw") or "")
    return Passage(document.get("id"), text, document.get("source") or "")


def open_index(folder: Path, language: str | None = None) -> Index:
    """Open `indexes/<name>`, or a bare Lucene index, whose `language` only the user knows."""
    name = unquote(folder.resolve().name)
    if commits := sorted(folder.glob("segments_*")):
        ours = folder.resolve().parent
        if name == LUCENE and (ours / MANIFEST).is_file():
            return open_index(ours)
        analysis = analyzer_name(language or "en", ours=False)
        # A commit file carries a random id of its own, so it stands for the index's contents.
        identity = digest([analysis, [digest_path(commit) for commit in commits]])
        return Index(name, folder, identity, language or "en", analysis)
    with reading("index", folder):
        fields = read_manifest(folder, FORMAT)
        for file, size in fields["files"].items():
            if (folder / LUCENE / file).stat().st_size != size:
                raise ValueError(f"{file} has changed since it was written")
        return Index(
            name,
            folder / LUCENE,
            fields["identity"],
            fields["language"],
            fields["analyzer"],
            fields["command"],
            fields.get("sources"),
        )


def _fix(message: str) -> str:
    if any(
        sign in message
        for sign in ("TooNew", "indexCreatedVersionMajor", "Could not load codec", "does not exist")
    ):
        return (
            "It was built by a newer Lucene. Install Pyserini 2, which needs Python 3.12 or later "
            '(pip install "pyserini>=2"), or index the corpus again with `qa-bench index`.'
        )
    return "Build it again with `qa-bench index … --force`."
