"""What `--dataset`, `--split` and `--train` mean: a file, a folder, or a known name."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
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
    PublicExam,
    hub_name,
    load_hub,
    load_public,
    public_exam,
)
from qa_bench.exams.collection import Collection, NamedCollection, find_collection, is_known
from qa_bench.exams.draft import LayoutError
from qa_bench.exams.files import SAVED_DATASET
from qa_bench.exams.folders import (
    Source,
    beside,
    describe,
    exam_name,
    find_sources,
    passed_over,
    split_named,
    split_qrels,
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
    word = split.lower() if split else found.default_split()
    if isinstance(found, _Files) and found.ignored:
        cause = "whose names give no split or that hold no exam"
        names = ", ".join(path.name for path in found.ignored[:10])
        log.warning("Left out the files in %s %s: %s.", dataset, cause, names)
    if split and found.splits and split_named(split) not in found.splits:
        raise QABenchError(
            f"{dataset} has no {split_named(split)} split. Give --split "
            f"{' or '.join(found.splits)}, or name another file or folder."
        )
    return found.load(word)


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
        return found.load("train" if "train" in found.splits else found.default_split())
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
    return found.corpus if found else []


def _collection(dataset: str | Path, options: ReadOptions) -> Collection | NamedCollection | None:
    if (path := unpacked(Path(dataset).expanduser())).exists():
        return find_collection(path, options) if dataset and path.is_dir() else None
    ours = dataset == STARTER or str(dataset).startswith(HUB) or public_exam(str(dataset).lower())
    return NamedCollection(str(dataset)) if not ours and is_known(str(dataset)) else None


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
    lone: bool = False
    ignored: tuple[Path, ...] = ()

    @property
    def splits(self) -> list[str]:
        return [s for s in ("train", "dev", "test") if any(f.split == s for f in self.sources)]

    def default_split(self) -> str:
        if len(self.splits) < 2:
            return "".join(self.splits)
        if "dev" not in self.splits:
            raise QABenchError(f"{self.name} has no dev split. Give --split train or --split test.")
        return "test" if self.splits == ["dev", "test"] and self.dev_is_examples() else "dev"

    def load(self, word: str) -> Exam:
        subjects: dict[str, list[Exam]] = {}
        qrels = self._qrels(word)
        for source, exam in self._read(word).items():
            if not qrels and (own := beside(source.path, ".qrels", ".qrels.gz")):
                exam = with_found_evidence(exam, own)
            subjects.setdefault(source.subject, []).append(exam)
        by_subject = any(len({s.subject for s in self._chosen(w)}) > 1 for w in ["", *self.splits])
        merged = merge_exams(
            [
                as_subject(merge_exams(parts), subject or self.name)
                if by_subject
                else merge_exams(parts)
                for subject, parts in subjects.items()
            ]
        )
        exam = replace(merged, name=self.name, split=word and split_named(word))
        return with_found_evidence(exam, qrels) if qrels else exam

    def _qrels(self, word: str) -> Path | None:
        """The split's qrels: `valid.qrels` serves dev, unless there is a `valid` set as well."""
        spelt = {source.word for source in self._chosen(word)}
        others = {source.word for source in self.sources} - spelt
        found = (q for q in split_qrels(self.path) if word and q.split == split_named(word))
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
        split = word and split_named(word)
        sources = [source for source in self.sources if source.split in ("", split)]
        spelt = {s.subject for s in sources if s.word.startswith(word[:3])}
        return [s for s in sources if s.word.startswith(word[:3]) or s.subject not in spelt]

    def dev_is_examples(self) -> bool:
        """Whether dev is MMLU's kind: five examples a subject, for prompts and not for scoring."""
        return "mmlu" in self.name or (
            all(source.subject or source.path.is_dir() for source in self._chosen("dev"))
            and all(len(exam) == 5 for exam in self._read("dev").values())
        )


@dataclass(frozen=True)
class _Named:
    name: str
    public: PublicExam
    options: ReadOptions
    lone: bool = False

    @property
    def splits(self) -> list[str]:
        return list(self.public.splits)

    def default_split(self) -> str:
        return self.public.default_split

    def dev_is_examples(self) -> bool:
        return self.splits == ["dev", "test"] and self.default_split() == "test"

    def load(self, word: str) -> Exam:
        split = split_named(word)
        on_hub = (
            "validation" if word.startswith("val") else {"dev": self.public.dev}.get(split, split)
        )
        exam = load_public(self.name, self.public, on_hub, self.options)
        return replace(exam, name=self.name, split=split)


@dataclass(frozen=True)
class _OnHub:
    """Any dataset, as `hf:owner/name`. Only loading it shows which splits it has."""

    name: str
    options: ReadOptions
    lone: bool = False

    @cached_property
    def _words(self) -> dict[str, str]:
        """What the Hub calls each split, by our name for it. A lone split may have any name."""
        words = list(load_hub(self.name, *hub_name(self.name)))
        # Beside a validation split, one called dev holds a prompt's examples.
        usual = {SPLITS[word]: word for word in sorted(words) if word in SPLITS}
        if not usual and len(words) > 1:
            raise QABenchError(
                f"{self.name} has no train, dev or test split, only {', '.join(words)}. Save one "
                "as a file, and name that."
            )
        return usual or {"": words[0]}

    @property
    def splits(self) -> list[str]:
        return [split for split in ("train", "dev", "test") if split in self._words]

    def default_split(self) -> str:
        return next(split for split in ("dev", "test", "train", "") if split in self._words)

    def dev_is_examples(self) -> bool:
        return False

    def load(self, word: str) -> Exam:
        split, (repository, config) = word and split_named(word), hub_name(self.name)
        public = PublicExam(repository, config, "", "")
        on_hub = self._words.get(split) or self._words[""]
        exam = load_public(self.name, public, on_hub, self.options)
        return replace(
            exam, name=self.name.rpartition("/")[2].replace(":", "-").lower(), split=split
        )


def _open(
    dataset: str | Path, options: ReadOptions
) -> _Files | _Named | _OnHub | Collection | NamedCollection:
    if dataset == STARTER:
        return _folder(STARTER, _STARTER_FOLDER)
    if collection := _collection(dataset, options):
        return collection
    path = Path(dataset).expanduser() if str(dataset).startswith("~/") else Path(dataset)
    path = unpacked(path)
    if path.is_file() or (path / SAVED_DATASET).is_file():
        return _Files(exam_name(path), path, [describe(path)], options, lone=True)
    if dataset and path.is_dir():
        sources = find_sources(path, options)
        ignored = tuple(passed_over(path, sources))
        return _Files(exam_name(path), path, sources, options, ignored=ignored)
    if path.exists() and dataset:
        raise QABenchError(f"{path} is a pipe or a device. Save the exam to a file first.")
    if str(dataset).startswith(HUB):
        return _OnHub(str(dataset), options)
    name = str(dataset).lower()
    if name == "openbookqa":
        try:
            folder = unpacked(fetch_file(OPENBOOKQA) / "Data/Additional")
            return _folder(name, folder, NO_OPTIONS.with_optional_roles(options))
        except UnreachableError as error:
            log.warning("Warning: %s Trying the Hub's copy, which has no gold facts.", error)
    if public := public_exam(name):
        return _Named(name, public, public.reading.with_optional_roles(options))
    nearby = [str(file) for file in path.parent.glob("*")] if path.parent.is_dir() else []
    nearest = get_close_matches(str(path), [STARTER, *CATALOGUE, *nearby], n=1, cutoff=0.8)
    hint = f'Did you mean "{nearest[0]}"?' if nearest else "For the names, see qa-bench datasets."
    raise QABenchError(f'There is no file, folder or known exam "{dataset}". {hint}')


def _folder(name: str, path: Path, options: ReadOptions = NO_OPTIONS) -> _Files:
    return _Files(name, path, find_sources(path, options), options)
