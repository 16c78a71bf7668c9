"""An exam's splits, and what the names of its files say: split, subject, the exam's own name."""

import re
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from qa_bench.errors import QABenchError, unknown
from qa_bench.exam import SPLITS, Exam
from qa_bench.exams.files import SAVED_DATASET
from qa_bench.exams.formats import EXTENSIONS, holds_exam
from qa_bench.files.archives import in_archive, unpacked
from qa_bench.files.options import ReadOptions
from qa_bench.files.text import extension, storable

_SPLIT_WORD = re.compile(
    rf"(?:(?<![^\W\d_])|(?-i:(?<=[a-z])(?=[A-Z])))({'|'.join(SPLITS)})(?:[ _-]?set)?(?![^\W\d_])",
    re.IGNORECASE,
)
_HUB_CONFIGS = ("main", "default", "none")
_ARCHIVE_FOLDERS = ("data", "dataset", "additional")
"""An archive's own name says more than these do."""
_PART = re.compile(r"[\W_]*(\d+-of-\d+|part[\W_]?\d+|input)", re.IGNORECASE)
_COMPANION = re.compile(r"(^|[\W_])(keys?|answers|predictions|submission|qrels)$", re.IGNORECASE)


@dataclass(frozen=True)
class Dataset:
    """What `--dataset` names, before any of its questions are read."""

    splits: list[str]
    default: str
    """Empty if it has no splits, or if the user must choose."""
    load: Callable[[str], Exam]
    """One split, by any word for it."""
    dev_is_examples: Callable[[], bool] = lambda: False
    """Whether dev is MMLU's kind: five examples a subject, for prompts and not for scoring."""
    corpus: tuple[Path, ...] = ()
    lone: bool = False
    """Whether it is one file, which brings no training split."""
    ignored: Sequence[Path] = ()


@dataclass(frozen=True)
class Source:
    """A file, or a `save_to_disk` folder. What its name does not say is empty."""

    path: Path
    subject: str
    word: str
    """The split as the name spells it, such as "validation"."""
    part: str

    @property
    def split(self) -> str:
        return SPLITS.get(self.word, "")


def split_named(word: str) -> str:
    """train, dev or test, for any usual spelling of them."""
    if word.lower() not in SPLITS:
        raise unknown("split", word, set(SPLITS.values()))
    return SPLITS[word.lower()]


def splits_among(names: Container[str]) -> list[str]:
    return [split for split in ("train", "dev", "test") if split in names]


def describe(path: Path) -> Source:
    stem = _stem(path)
    if not (words := list(_SPLIT_WORD.finditer(stem))):
        return Source(path, stem, "", "")
    before, after = stem[: words[-1].start()], stem[words[-1].end() :]
    part = _PART.match(after)
    rest = (text.strip(" ._-()") for text in (before, after[part.end() if part else 0 :]))
    return Source(path, "-".join(filter(None, rest)), words[-1][1].lower(), part[1] if part else "")


def exam_name(path: Path) -> str:
    """A short name: the folder's, if the file is plainly one split of what the folder holds."""
    source = describe(path)
    if path.is_dir() and _rank(path) is None:
        return _folder_name(path)
    folder = _folder_name(path.resolve().parent)
    if not source.subject:
        return folder
    if source.word and _letters(folder) and _letters(source.subject).startswith(_letters(folder)):
        subjects = {sibling.subject for sibling in _readable(path.parent) if sibling.word}
        if subjects == {source.subject}:
            return folder
    return source.subject.lower()


def _folder_name(folder: Path) -> str:
    names = (storable(part).lower() for part in reversed(folder.resolve().parts[1:]))
    plain = {*SPLITS, *_HUB_CONFIGS, *(_ARCHIVE_FOLDERS if in_archive(folder) else ())}
    return next((name for name in names if name not in plain), "exam")


def find_sources(folder: Path, options: ReadOptions) -> list[Source]:
    """The exam files of a folder, in it or in folders named by split or by subject."""
    found = _sources_in(folder, options)
    if not found:
        below = {sub: _sources_in(sub, options) for sub in _entries(folder) if sub.is_dir()}
        below = {sub: sources for sub, sources in below.items() if sources}
        if len(below) > 1 and any(s.subject for sources in below.values() for s in sources):
            names = ", ".join(sub.name for sub in below)
            raise QABenchError(f"{folder} holds several exams. Name one of its folders: {names}.")
        found = [
            replace(source, subject=source.subject or storable(sub.name))
            for sub, sources in below.items()
            for source in sources
        ]
    if not found:
        raise QABenchError(
            f"{folder} holds no exam. Name an exam's file, or a folder with files such as "
            "train.csv and dev.csv."
        )
    if (word := folder.resolve().name.lower()) in SPLITS and not found[0].word:
        found = [replace(source, word=word) for source in found]
    best: dict[tuple[str, str, str], Source] = {}
    for source in sorted(found, key=lambda source: _rank(source.path) or 0):
        best.setdefault((source.subject.lower(), source.word, source.part), source)
    return [best[name] for name in sorted(best)]


def passed_over(folder: Path, sources: list[Source]) -> list[Path]:
    """The tables and JSON files of a folder that are no part of its exam."""
    used = {_stem(source.path).lower() for source in sources} | {"dataset_dict", "dataset_infos"}
    unused = (other.path for other in _readable(folder) if _stem(other.path).lower() not in used)
    return [path for path in unused if extension(path) != ".txt"]


def beside(path: Path, *endings: str) -> Path | None:
    """The file that is named as this exam file is, but for one of these endings."""
    files = (path.parent / f"{_stem(path)}{ending}" for ending in endings)
    return next((file for file in files if file.is_file()), None)


def split_qrels(path: Path) -> list[Source]:
    """The `<split>.qrels` of an exam's folder, or of the folder that this file is a split of."""
    if path.is_file() or _rank(path) is not None:
        if exam_name(path) != _folder_name(path.resolve().parent):
            return []
        path = path.resolve().parent
    found = (describe(file) for file in _entries(path) if extension(file) == ".qrels")
    return [source for source in found if source.word and not source.subject]


def _sources_in(folder: Path, options: ReadOptions) -> list[Source]:
    entries = [unpacked(path) if describe(path).word else path for path in _entries(folder)]
    found = [describe(path) for path in entries if _rank(path) is not None]
    for sub in (describe(path) for path in entries if _rank(path) is None):
        if sub.word and not sub.subject and sub.path.is_dir():
            found += (replace(source, word=sub.word) for source in _readable(sub.path))
    exams = [source for source in found if _is_exam(source, options)]
    return [source for source in exams if source.word] or exams


def _is_exam(source: Source, options: ReadOptions) -> bool:
    """A table named by split is taken on trust, so that a damaged one is reported, not skipped."""
    doubtful = extension(source.path) in (".txt", ".docx") or _COMPANION.search(source.subject)
    return bool(source.word and not doubtful) or holds_exam(source.path, options)


def _readable(folder: Path) -> list[Source]:
    return [describe(path) for path in _entries(folder) if _rank(path) is not None]


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))


def _stem(path: Path) -> str:
    if path.is_dir():
        return storable(path.resolve().name)
    return storable(Path(re.sub(r"\.gz$", "", path.name, flags=re.IGNORECASE)).stem)


def _rank(path: Path) -> int | None:
    if path.is_dir():
        return 0 if (path / SAVED_DATASET).is_file() else None
    return EXTENSIONS.index(extension(path)) if extension(path) in EXTENSIONS else None


def _letters(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())
