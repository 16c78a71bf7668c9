"""What `--dataset`, `--split` and `--train` mean: a file, a folder, or a known name."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from qa_bench.errors import QABenchError
from qa_bench.exam import SPLITS, Exam
from qa_bench.exams.assembly import assemble
from qa_bench.exams.catalogue import (
    CATALOGUE,
    HUB,
    OPENBOOKQA,
    STARTER,
    open_hub,
    open_public,
    public_exam,
)
from qa_bench.exams.collection import find_collection, is_known, named_collection
from qa_bench.exams.draft import LayoutError
from qa_bench.exams.files import SAVED_DATASET
from qa_bench.exams.folders import (
    Dataset,
    Source,
    beside,
    describe,
    exam_name,
    find_sources,
    passed_over,
    split_named,
    split_qrels,
    splits_among,
)
from qa_bench.exams.formats import read_exam
from qa_bench.exams.keys import with_labels
from qa_bench.exams.merging import as_subject, merge_exams, read_parts
from qa_bench.exams.records import draft_records
from qa_bench.exams.trec import with_found_evidence
from qa_bench.files.archives import archive_paths, unpacked
from qa_bench.files.downloads import UnreachableError, fetch_file
from qa_bench.files.options import NO_OPTIONS, ReadOptions
from qa_bench.files.text import JSON
from qa_bench.progress import log

_STARTER_FOLDER = Path(__file__).parents[1] / "starter" / "exam"


@archive_paths()
def load_exam(
    dataset: str | Path | Exam, split: str | None = None, options: ReadOptions = NO_OPTIONS
) -> Exam:
    """One split of an exam: by default dev, or the only one that there is."""
    if isinstance(dataset, Exam):
        if not split or dataset.split == SPLITS.get(split.lower(), split):
            return dataset
        if dataset.split:
            raise QABenchError(f"This Exam is {dataset.title}. Load its {split} split instead.")
        return replace(dataset, split=split_named(split))
    found = _open(dataset, options)
    if found.ignored:
        cause = "whose names give no split or that hold no exam"
        names = ", ".join(path.name for path in found.ignored[:10])
        log.warning("Left out the files in %s %s: %s.", dataset, cause, names)
    if not split and found.splits == ["dev", "test"] and found.dev_is_examples():
        return found.load("test")
    wanted = split_named(split) if split else found.default
    if found.splits and wanted not in found.splits:
        raise QABenchError(
            f"{dataset} has no {wanted or 'dev'} split. Give --split "
            f"{' or '.join(found.splits)}, or name another file or folder."
        )
    return found.load(split.lower() if split else wanted)


@archive_paths()
def load_training(
    dataset: str | Path, options: ReadOptions = NO_OPTIONS, *, examples: bool = False
) -> Exam | None:
    """The training split that a folder or a name brings with it. A lone file brings none.

    For a prompt's `examples`, a dev split of MMLU's kind comes first.
    """
    found = _open(dataset, options)
    if examples and not found.lone and "dev" in found.splits and found.dev_is_examples():
        return found.load("dev")
    return found.load("train") if "train" in found.splits and not found.lone else None


@archive_paths()
def load_train_argument(dataset: str | Path, options: ReadOptions = NO_OPTIONS) -> Exam:
    """What `--train` names: a file whole, or the training split of a folder or a name."""
    found = _open(dataset, options)
    if found.splits and "train" not in found.splits and not found.lone:
        raise QABenchError(f"{dataset} has no train split. Give --train one of its files instead.")
    try:
        return found.load("train" if "train" in found.splits else found.default)
    except LayoutError:
        if not options.columns:
            raise
        # The flag describes the user's own exam, which may be trained on a published one.
        return load_train_argument(dataset, replace(options, columns=()))


@archive_paths()
def splits_of(dataset: str | Path, options: ReadOptions = NO_OPTIONS) -> list[str]:
    """Those of train, dev and test that there are; none if no file's name gives one."""
    return _open(dataset, options).splits


def corpus_of(dataset: object) -> list[Path]:
    """The corpus that a test collection brings, if this is one."""
    found = isinstance(dataset, str | Path) and _collection(dataset, NO_OPTIONS)
    return list(found.corpus) if found else []


def exam_of_rows(rows: Any, options: ReadOptions = NO_OPTIONS) -> Exam:
    """From a DataFrame or a list of dicts, read as a file's records would be."""
    if hasattr(rows, "iloc"):
        rows = rows.reset_index() if rows.index.name not in (None, *rows) else rows
        values = rows.convert_dtypes().itertuples(index=False, name=None)
        rows = [dict(zip(map(str, rows.columns), row, strict=True)) for row in values]
    elif not isinstance(rows, Iterable) or isinstance(rows, Mapping):
        raise QABenchError("An exam is a path, a name, a DataFrame or a list of dicts.")
    text = json.dumps(list(rows), default=_as_shown)
    records = ((f"row {number}", row) for number, row in enumerate(JSON.decode(text), 1))
    drafts = draft_records(records, "The table", options)
    return replace(assemble(drafts, "The table", options), name="questions")


def _as_shown(value: Any) -> Any:
    """A cell that JSON has no form for, as it is printed: a date, a gap, a number or an array."""
    if getattr(value, "ndim", 0) or getattr(value, "dtype", None) in ("bool", "int64"):
        return value.tolist()
    return None if str(value) in ("<NA>", "NaT", "nan") else str(value).removesuffix(" 00:00:00")


def split_of(path: Path) -> str:
    """The split in a file's name, or an empty string."""
    return describe(Path(path)).split


@dataclass(frozen=True)
class _Files:
    name: str
    path: Path
    sources: list[Source]
    options: ReadOptions

    def dataset(self, lone: bool = False, ignored: Sequence[Path] = ()) -> Dataset:
        splits = splits_among({source.split for source in self.sources})
        default = splits[0] if len(splits) == 1 else "dev" if "dev" in splits else ""
        return Dataset(splits, default, self._load, self._has_examples, lone=lone, ignored=ignored)

    def _load(self, word: str) -> Exam:
        parts: dict[str, list[Exam]] = {}
        qrels = self._qrels(word)
        for source, exam in self._read(word).items():
            if not qrels and (own := beside(source.path, ".qrels", ".qrels.gz")):
                exam = with_found_evidence(exam, own)
            parts.setdefault(source.subject, []).append(exam)
        exams = list(map(merge_exams, parts.values()))
        splits = {"", *(source.split for source in self.sources)}
        if any(len({source.subject for source in self._chosen(split)}) > 1 for split in splits):
            exams = list(map(as_subject, exams, (subject or self.name for subject in parts)))
        exam = replace(merge_exams(exams), name=self.name, split=SPLITS.get(word, ""))
        return with_found_evidence(exam, qrels) if qrels else exam

    def _qrels(self, word: str) -> Path | None:
        """The split's qrels: `valid.qrels` serves dev, unless there is a `valid` set as well."""
        spelt = {source.word for source in self._chosen(word)}
        others = {source.word for source in self.sources} - spelt
        found = (q for q in split_qrels(self.path) if q.split == SPLITS.get(word))
        return next((q.path for q in found if q.word not in others), None)

    def _read(self, word: str) -> dict[Source, Exam]:
        def read(source: Source, options: ReadOptions) -> Exam:
            exam = replace(read_exam(source.path, options), name=source.path.name)
            if exam.key is None and (labels := beside(source.path, "-labels.lst", "_labels.lst")):
                return with_labels(exam, labels, options)
            return exam

        return read_parts(read, self._chosen(word), self.sources, self.options)

    def _chosen(self, word: str) -> list[Source]:
        """MMLU has both a dev and a validation set: the word that was typed picks between them."""
        sources = [source for source in self.sources if source.split in ("", SPLITS.get(word))]
        spelt = {s.subject for s in sources if s.word.startswith(word[:3])}
        return [s for s in sources if s.word.startswith(word[:3]) or s.subject not in spelt]

    def _has_examples(self) -> bool:
        return "mmlu" in self.name or (
            all(source.subject or source.path.is_dir() for source in self._chosen("dev"))
            and all(len(exam) == 5 for exam in self._read("dev").values())
        )


def _collection(dataset: str | Path, options: ReadOptions) -> Dataset | None:
    if (path := unpacked(Path(dataset).expanduser())).exists():
        return find_collection(path, options) if dataset and path.is_dir() else None
    ours = dataset == STARTER or str(dataset).startswith(HUB) or public_exam(str(dataset).lower())
    return named_collection(str(dataset)) if not ours and is_known(str(dataset)) else None


def _open(dataset: str | Path, options: ReadOptions) -> Dataset:
    if dataset == STARTER:
        return _folder(STARTER, _STARTER_FOLDER)
    if collection := _collection(dataset, options):
        return collection
    path = Path(dataset).expanduser() if str(dataset).startswith("~/") else Path(dataset)
    path = unpacked(path)
    if path.is_file() or (path / SAVED_DATASET).is_file():
        return _Files(exam_name(path), path, [describe(path)], options).dataset(lone=True)
    if dataset and path.is_dir():
        sources = find_sources(path, options)
        ignored = passed_over(path, sources)
        return _Files(exam_name(path), path, sources, options).dataset(ignored=ignored)
    if path.exists() and dataset:
        raise QABenchError(f"{path} is a pipe or a device. Save the exam to a file first.")
    if str(dataset).startswith(HUB):
        return open_hub(str(dataset), options)
    name = str(dataset).lower()
    if name == "openbookqa":
        try:
            folder = unpacked(fetch_file(OPENBOOKQA) / "Data/Additional")
            return _folder(name, folder, NO_OPTIONS.with_optional_roles(options))
        except UnreachableError as error:
            log.warning("Warning: %s Trying the Hub's copy, which has no gold facts.", error)
    if public := public_exam(name):
        return open_public(name, public, options)
    nearby = [str(file) for file in path.parent.glob("*")] if path.parent.is_dir() else []
    nearest = get_close_matches(str(path), [STARTER, *CATALOGUE, *nearby], n=1, cutoff=0.8)
    hint = f'Did you mean "{nearest[0]}"?' if nearest else "For the names, see qa-bench datasets."
    raise QABenchError(f'There is no file, folder or known exam "{dataset}". {hint}')


def _folder(name: str, path: Path, options: ReadOptions = NO_OPTIONS) -> Dataset:
    return _Files(name, path, find_sources(path, options), options).dataset()
