"""Which files make up a corpus, the reader for each, and why the others are left out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from qa_bench.corpus.cnxml import read_cnxml
from qa_bench.corpus.delimited import read_table
from qa_bench.corpus.jsonl import read_json
from qa_bench.corpus.markup import read_html, read_markdown
from qa_bench.corpus.named import named_corpus, names_corpus
from qa_bench.corpus.pdf import read_pdf
from qa_bench.corpus.plain import read_text
from qa_bench.corpus.record import CorpusFile, Reader
from qa_bench.corpus.settings import CorpusSettings
from qa_bench.corpus.training import read_evidence, read_exam
from qa_bench.errors import QABenchError
from qa_bench.exams.datasets import holds_exam, split_of
from qa_bench.files.archives import is_archive, unpacked
from qa_bench.files.manifests import MANIFEST
from qa_bench.files.options import ReadOptions
from qa_bench.files.text import PDF, extension, kind_of, open_bytes
from qa_bench.progress import log

READERS: dict[str, Reader] = {
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], read_json),
    **dict.fromkeys([".tsv", ".csv"], read_table),
    **dict.fromkeys([".txt", ".text"], read_text),
    **dict.fromkeys([".md", ".markdown"], read_markdown),
    **dict.fromkeys([".html", ".htm", ".xhtml"], read_html),
    ".cnxml": read_cnxml,
    ".pdf": read_pdf,
}
FORMATS = ".jsonl, .json, .tsv, .csv, .txt, .md, .html, .cnxml or .pdf"
_DOCUMENT_READERS = (read_markdown, read_html, read_cnxml, read_pdf)
_NAMES_SHOWN = 8


class Skipped:
    """The files left out, by reason."""

    def __init__(self) -> None:
        self._paths: dict[str, list[Path]] = defaultdict(list)

    def add(self, path: Path, reason: str) -> None:
        self._paths[reason].append(path)

    def announce(self) -> None:
        for reason, paths in self._paths.items():
            names = ", ".join(map(str, paths[:_NAMES_SHOWN]))
            if more := paths[_NAMES_SHOWN:]:
                names += f" and {len(more):,} more (--verbose lists them)"
            log.warning("Skipped %s: %s.", names, reason)
            for path in more:
                log.debug("Skipped %s: %s.", path, reason)
        self._paths.clear()


def corpus_files(
    paths: Sequence[Path], settings: CorpusSettings, options: ReadOptions, skipped: Skipped
) -> list[CorpusFile]:
    """The files to read, each once, in the order given and within a folder by name."""
    files: dict[Path, CorpusFile] = {}
    seen: set[Path] = set()
    evidence = settings.exam == "evidence"
    for path in map(unpacked, paths):
        if not path.exists() and names_corpus(path.as_posix()):
            files |= {file.path.resolve(): file for file in named_corpus(path.as_posix())}
            continue
        if not path.exists():
            raise QABenchError(f"There is no file or folder {path}. Check the path.")
        walk = path.is_dir() and not holds_exam(path)
        for file in (
            _walk(path, path, evidence, options, skipped, seen)
            if walk
            else [_named(path, evidence, options)]
        ):
            if files.setdefault(file.path.resolve(), file) is not file:
                skipped.add(file.path, "it is in the corpus already")
    return list(files.values())


def _named(path: Path, evidence: bool, options: ReadOptions) -> CorpusFile:
    if not path.is_file() and not path.is_dir():
        raise QABenchError(f"{path} is a pipe or a device. Save the text to a file and name that.")
    if _is_exam(path, options):
        if evidence:
            return CorpusFile(path, path.name, read_evidence, named=True)
        if (split := split_of(path)) in ("dev", "test"):
            log.warning(
                "Warning: %s is a %s exam. Its right answers are now in the index, so scores on "
                "that exam with this index will mean nothing.",
                path,
                split,
            )
        return CorpusFile(path, path.name, read_exam, named=True)
    if (kind := kind_of(path)) and kind != PDF:
        raise QABenchError(f"{path} is {kind}, and not in a corpus format. Save it as {FORMATS}.")
    reader = READERS.get(extension(path)) if extension(path) else _by_first_character(path)
    reader = read_pdf if kind else reader
    if reader is None:
        raise QABenchError(
            f"{path} is not in a corpus format. Save it as {FORMATS}, or rename it if it is one."
        )
    return CorpusFile(path, path.name, reader, named=True)


def _walk(
    folder: Path,
    root: Path,
    evidence: bool,
    options: ReadOptions,
    skipped: Skipped,
    seen: set[Path],
) -> Iterator[CorpusFile]:
    if folder.resolve() in seen:
        skipped.add(folder, "it is in the corpus already")
        return
    seen.add(folder.resolve())
    entries = sorted(folder.iterdir(), key=lambda entry: entry.name)
    names = {entry.name.removesuffix(".gz") for entry in entries}
    reasons = {entry: _not_corpus(entry, names) for entry in entries}
    exams = {
        e: split_of(e) or split_of(folder)
        for e in entries
        if not reasons[e] and _is_exam(e, options)
    }
    splits = set(exams.values())
    trained: set[str] = set()
    for entry in entries:
        name, reader = entry.relative_to(root).as_posix(), READERS.get(extension(entry))
        if reason := reasons[entry]:
            skipped.add(entry, reason)
        elif entry.is_dir() and entry not in exams:
            yield from _walk(entry, root, evidence, options, skipped, seen)
        elif evidence and entry in exams:
            yield CorpusFile(entry, name, read_evidence)
        elif evidence and any(splits):
            skipped.add(entry, "a folder of exams gives only their evidence; name a file to add it")
        elif exams.get(entry) == "train":
            if (stem := Path(entry.name.removesuffix(".gz")).stem) in trained:
                skipped.add(entry, "it is the same exam in another format")
            else:
                trained.add(stem)
                yield CorpusFile(entry, name, read_exam)
        elif entry in exams or ("train" in splits and len(splits) > 1):
            skipped.add(
                entry,
                "a folder of exams gives only its training split, so that no answer leaks; "
                "name a file itself to index it",
            )
        elif is_archive(entry):
            skipped.add(entry, "an archive is opened only if you name it, and not within another")
        elif reader is None:
            kind = kind_of(entry)
            skipped.add(entry, f"not {FORMATS}" + f", but {kind}" * bool(kind))
        else:
            yield CorpusFile(entry, name, reader)


def _not_corpus(entry: Path, beside: set[str]) -> str:
    """Why this is no part of a corpus, whatever it holds; empty if it may be."""
    name = entry.name.removesuffix(".gz")
    if name.startswith((".", "~$")) or name == "__MACOSX":
        return "hidden"
    if not entry.is_file() and not entry.is_dir():
        return "not a file, or a broken link"
    if (entry / MANIFEST).is_file() and any((entry / n).exists() for n in ("run.trec", "lucene")):
        return "a saved run or index"
    if "corpus.jsonl" in beside and name in ("queries.jsonl", "qrels"):
        return "a BEIR dataset's queries and judgements are not its corpus"
    if name != entry.name and entry.with_name(name).is_file():
        return "it is there unpacked as well"
    return ""


def _is_exam(path: Path, options: ReadOptions) -> bool:
    return READERS.get(extension(path)) not in _DOCUMENT_READERS and holds_exam(
        path, options, only=True
    )


def _by_first_character(path: Path) -> Reader:
    with open_bytes(path) as stream:
        start = stream.read(64).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")
    return read_json if start[:1] == b"{" else read_text
