"""Which files make up a corpus, the reader for each, and why the others are left out."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from os.path import abspath, commonpath, relpath
from pathlib import Path

from qa_bench.corpus import documents, prose, records
from qa_bench.corpus.named import named_corpus, names_corpus
from qa_bench.corpus.source import CorpusSettings, Reader, Source
from qa_bench.errors import QABenchError
from qa_bench.exams.datasets import load_exam, split_of
from qa_bench.exams.formats import holds_exam
from qa_bench.files.archives import is_archive, unpacked
from qa_bench.files.manifests import MANIFEST
from qa_bench.files.options import ReadOptions
from qa_bench.files.text import PDF, WORD, extension, kind_of, open_bytes, storable
from qa_bench.progress import log

_DOCUMENTS: dict[str, Reader] = {
    **dict.fromkeys([".md", ".markdown", ".mdx"], prose.read_markdown),
    ".rst": prose.read_rst,
    **dict.fromkeys([".html", ".htm", ".xhtml"], documents.read_html),
    ".cnxml": documents.read_cnxml,
    ".ipynb": documents.read_notebook,
    ".docx": documents.read_word,
    ".pdf": documents.read_pdf,
}
_READERS: dict[str, Reader] = {
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], records.read_json),
    **dict.fromkeys([".tsv", ".csv"], records.read_table),
    **dict.fromkeys([".txt", ".text"], prose.read_text),
    **_DOCUMENTS,
}
FORMATS = f"{', '.join(_READERS)} or TREC"
_OF_QUERIES = re.compile(r"(?i)(?<![a-z])(qrels?|quer(y|ies)|topics)(?![a-z])")
_SAVED = {"run.trec", "answers.jsonl", "lucene", "postings"}
_NAMES_SHOWN = 8


@dataclass
class Listing:
    """The files of a corpus, each once, in the order given and within a folder by name."""

    settings: CorpusSettings
    options: ReadOptions
    has_exam: bool = False
    _sources: dict[Path, Source] = field(default_factory=dict)
    _folders: set[Path] = field(default_factory=set)
    _skipped: dict[str, list[Path]] = field(default_factory=lambda: defaultdict(list))

    def add(self, path: Path) -> None:
        found: Iterator[Source] | list[Source]
        if (path := unpacked(path)).exists():
            is_folder = path.is_dir() and not holds_exam(path)
            found = self._walk(path, path) if is_folder else [self._named(path)]
        elif names_corpus(path.as_posix()):
            found = [self.source(*each) for each in named_corpus(path.as_posix())]
        else:
            raise QABenchError(f"There is no file or folder {path}. Check the path.")
        for source in found:
            if self._sources.setdefault(source.path.resolve(), source) is not source:
                self.skip(source.path, "it is in the corpus already")

    def source(self, path: Path, name: str, reader: Reader, named: bool = True) -> Source:
        return Source(path, storable(name), reader, self.settings, self.options, named)

    def sources(self) -> list[Source]:
        """Namesakes from different folders take their paths from the folder that holds them all."""
        found = list(self._sources.values())
        counts = Counter(source.name for source in found)
        if clashing := [abspath(source.path) for source in found if counts[source.name] > 1]:  # noqa: PTH100
            root = commonpath(clashing)
            found = [
                s._replace(name=Path(relpath(s.path, root)).as_posix()) if counts[s.name] > 1 else s
                for s in found
            ]
        texts = sum(source.reader in (prose.read_text, *_DOCUMENTS.values()) for source in found)
        return [
            s._replace(
                alone=texts < 2,
                reader=records.read_stray_json if texts and _is_small_json(s) else s.reader,
            )
            for s in found
        ]

    def skip(self, path: Path, reason: str) -> None:
        self._skipped[reason].append(path)

    def announce_skipped(self) -> None:
        for reason, paths in self._skipped.items():
            names = ", ".join(map(str, paths[:_NAMES_SHOWN]))
            if more := paths[_NAMES_SHOWN:]:
                names += f" and {len(more):,} more (--verbose lists them)"
            log.warning("Skipped %s: %s.", names, reason)
            for path in more:
                log.debug("Skipped %s: %s.", path, reason)
        self._skipped.clear()

    def _named(self, path: Path) -> Source:
        if not path.is_file() and not path.is_dir():
            raise QABenchError(
                f"{path} is a pipe or a device. Save the text to a file and name it."
            )
        if self._is_exam(path):
            exam = load_exam(path, None, self.options)
            if self.settings.exam == "evidence" or (exam.gold and exam.task != "choice"):
                return self.source(path, path.name, records.read_evidence)
            if (split := split_of(path)) in ("dev", "test"):
                log.warning(
                    "Warning: %s is a %s exam. Its right answers are now in the index, so scores "
                    "on that exam with this index will mean nothing.",
                    *(path, split),
                )
            return self.source(path, path.name, records.read_exam)
        if reader := _reader(path, named=True):
            return self.source(path, path.name, reader)
        kind = f"is {kind_of(path)}, and" if kind_of(path) else "is"
        raise QABenchError(f"{path} {kind} not in a corpus format. Save it as {FORMATS}.")

    def _walk(self, folder: Path, root: Path) -> Iterator[Source]:
        if folder.resolve() in self._folders:
            self.skip(folder, "it is in the corpus already")
            return
        self._folders.add(folder.resolve())
        entries = sorted(folder.iterdir(), key=lambda entry: entry.name)
        names = {entry.name.removesuffix(".gz") for entry in entries}
        judged = any(name.lower().startswith("qrel") or ".qrel" in name for name in names)
        reasons = {entry: _not_corpus(entry, names, judged) for entry in entries}
        exams = {
            e: split_of(e) or split_of(folder)
            for e in entries
            if not reasons[e] and self._is_exam(e)
        }
        splits, evidence = set(exams.values()), self.settings.exam == "evidence"
        trained: set[str] = set()
        reader: Reader | None
        for entry in entries:
            reader, reason = None, reasons[entry]
            if reason:
                pass
            elif entry.is_dir() and entry not in exams:
                yield from self._walk(entry, root)
                continue
            elif evidence and entry in exams:
                reader = records.read_evidence
            elif evidence and any(splits):
                reason = "a folder of exams gives only their evidence; name a file to add it"
            elif exams.get(entry) == "train":
                reason = "it is the same exam in another format"
                stem = Path(entry.name.removesuffix(".gz")).stem
                reader = None if stem in trained else records.read_exam
                trained.add(stem)
            elif entry in exams or ("train" in splits and len(splits) > 1):
                reason = (
                    "a folder of exams gives only its training split, so that no answer leaks; "
                    "name a file itself to index it"
                )
            elif is_archive(entry):
                reason = "an archive is opened only if you name it, and not within another"
            elif not (reader := _reader(entry, named=False)):
                reason = f"not in a corpus format, but {kind_of(entry)}".removesuffix(", but None")
            if reader:
                yield self.source(entry, entry.relative_to(root).as_posix(), reader, named=False)
            else:
                self.skip(entry, reason)

    def _is_exam(self, path: Path) -> bool:
        """Typed text, or a Word file, is an exam only if it holds nothing else."""
        is_document = extension(path) in _DOCUMENTS.keys() - {".docx"}
        found = not is_document and holds_exam(path, self.options, only=True)
        self.has_exam |= found
        return found


def _is_small_json(source: Source) -> bool:
    is_json = source.reader is records.read_json and source.path.suffix.lower() == ".json"
    return is_json and not source.named and source.path.stat().st_size < 10**6


def _not_corpus(entry: Path, beside: set[str], judged: bool) -> str:
    """Why this is no part of a corpus, whatever it holds; empty if it may be."""
    name = entry.name.removesuffix(".gz")
    if name.startswith((".", "~$")) or name in ("__MACOSX", "node_modules"):
        return "hidden"
    if not entry.is_file() and not entry.is_dir():
        return "not a file, or a broken link"
    if (entry / MANIFEST).is_file() and _SAVED & {each.name for each in entry.iterdir()}:
        return "a saved run or index"
    if {"corpus.jsonl", "queries.jsonl"} <= beside and name != "corpus.jsonl":
        return "of a BEIR dataset, only corpus.jsonl is the corpus"
    if judged and _OF_QUERIES.search(name) and extension(entry) not in _DOCUMENTS:
        return "a collection's queries and judgments are not its corpus"
    if name != entry.name and entry.with_name(name).is_file():
        return "it is there unpacked as well"
    return ""


def _reader(path: Path, named: bool) -> Reader | None:
    """By what the file holds where that is plain, since TREC's files have any name."""
    if kind := kind_of(path):
        by_name = _DOCUMENTS.get(extension(path)) if not named else None
        return {PDF: documents.read_pdf, WORD: documents.read_word}.get(kind, by_name)
    with open_bytes(path) as stream:
        start = stream.read(1024).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if re.match(rb"(?is)<DOC[ >].*<DOCNO>", start):
        return records.read_trec
    if named and not extension(path):
        return records.read_json if start[:1] == b"{" else prose.read_text
    return _READERS.get(extension(path))
