"""Finding the exams and corpora that a config names, or those that stand in for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

from qa_bench.corpus.named import names_corpus
from qa_bench.corpus.source import CorpusSettings
from qa_bench.errors import QABenchError
from qa_bench.exams.catalogue import HUB, STARTER, public_exam
from qa_bench.exams.collection import is_known
from qa_bench.exams.datasets import corpus_of, load_exam, splits_of
from qa_bench.exams.folders import split_named
from qa_bench.experiment.config import Config, ExamSection, Files, combinations
from qa_bench.files.archives import unpacked
from qa_bench.files.options import ReadOptions
from qa_bench.language import check_language
from qa_bench.plugins import class_file
from qa_bench.progress import log
from qa_bench.runs.indexes import IndexRequest
from qa_bench.runs.request import Request
from qa_bench.runs.workspace import folder_name

DATA = "{data}"
Cutting = tuple[tuple[str, Any], ...]
"""One choice from a corpus's grid."""


@dataclass(frozen=True, eq=False)
class ExamSplit:
    """One split of one of the config's exams."""

    exam: str
    request: Request
    """All of a request but its system."""

    @property
    def title(self) -> str:
        return f"{self.exam} {self.request.split or ''}".strip()


class Sources:
    """`data` is the folder that `{data}` stands for, and `shared` is what all requests have."""

    def __init__(self, config: Config, data: Path | None, shared: Request) -> None:
        if data is not None and DATA in config.text and not data.is_dir():
            raise QABenchError(f"The data folder {data} does not exist. Fix --data.")
        self.config, self.data, self._shared = config, data, shared
        self.corpora = _principals(config.values.corpora)
        self.corpus = cache(self._corpus)
        self._used_corpus = cache(partial(self._choose, "corpora"))
        self._by_exam = self._find_exams()

    def splits(self, exams: Sequence[str] = ()) -> list[ExamSplit]:
        """Those of these exams or their stand-ins; by default, of all. One left out has none."""
        found = (split for name in exams or self._by_exam for split in self._by_exam[name])
        return list(dict.fromkeys(found))

    def cuttings(self, name: str) -> list[Cutting]:
        """By the corpus's grid, unless its stand-in has its own. The starter is cut in one way."""
        corpora = self.config.values.corpora
        used = corpora.get(self._used_corpus(name) or name)
        grid = (used.grid or corpora[name].grid) if used else {}
        return [tuple(choice.items()) for choice in combinations(grid)]

    def _corpus(self, name: str, cutting: Cutting) -> IndexRequest | None:
        """How to build the index of this name; None for one that the user builds."""
        name = self._used_corpus(name) or name
        request = partial(IndexRequest, for_a_run=True, force=self._shared.force)
        if not (corpus := self.config.values.corpora.get(name)):
            return request() if name == STARTER else None
        with self.config.at("corpora", name):
            folder_name(name)
            CorpusSettings.parse("index", settings := {**corpus.settings, **dict(cutting)})
            return request(
                paths=[Path(self.locate(path)) for path in corpus.paths],
                name="-".join([name, *(f"{key}-{value}" for key, value in cutting)]),
                settings=settings,
                **_reading(corpus),
            )

    def locate(self, text: str) -> str:
        """A path in the data folder, or else beside the config, or else as it stands."""
        if DATA in text:
            if self.data is None:
                raise QABenchError(f'"{text}" needs a data folder. Give --data FOLDER.')
            return text.replace(DATA, str(self.data))
        if text.startswith("~/"):
            return str(Path(text).expanduser())
        beside = self.config.path.parent / (class_file(text) or text)
        if text and text != STARTER and _exists(beside):
            return str(self.config.path.parent / text)
        return text

    def locate_setting(self, value: Any) -> Any:
        """A bare word is never a path: `vectors = "train"` may stand beside a folder `train`."""
        if isinstance(value, list):
            return [self.locate_setting(each) for each in value]
        if isinstance(value, str) and (DATA in value or set(value.strip("./")) & set("./")):
            return self.locate(value)
        return value

    def _find_exams(self) -> dict[str, list[ExamSplit]]:
        exams = self.config.exams
        used = {name: self._choose("exams", name) for name in _principals(exams)}
        if not used:
            raise self.config.mistake("The exams stand in for each other in a circle.", "exams")
        there = list(dict.fromkeys(filter(None, used.values())))
        self._check_data_is_used(there)
        if not there:
            raise QABenchError(f"None of the exams in {self.config.path} is there. Give --data.")
        found = {name: self._exam_splits(name) for name in there}
        return {name: found.get(used.get(name) or name, []) for name in exams} | found

    def _choose(self, kind: Literal["exams", "corpora"], name: str) -> str | None:
        """The first in the chain of stand-ins whose files are there."""
        sections = self.config.exams if kind == "exams" else self.config.values.corpora
        tried: dict[str, str] = {}
        while name in sections and (absent := self._absent(kind, name)):
            tried[name], otherwise = absent, sections[name].otherwise
            if getattr(sections[name], "optional", False):
                log.warning("Left out the exam %s. %s", name, self._fix(absent))
                return None
            if not otherwise or otherwise in tried:
                circle = "These stand in for each other in a circle."
                cause = circle if otherwise else self._fix(absent)
                raise self.config.mistake(cause, kind, name, "otherwise")
            name = otherwise
        if tried:
            what = "exam" if kind == "exams" else "corpus"
            fix = self._fix(*tried.values())
            log.warning("Using the %s %s in place of %s. %s", what, name, " or ".join(tried), fix)
        return name

    def _absent(self, kind: str, name: str) -> str | None:
        if kind == "corpora":
            paths = self.config.values.corpora[name].paths
            return next((p for p in paths if not (self._is_there(p) or names_corpus(p))), None)
        exam = self.config.exams[name]
        lacking = (path for path in (exam.dataset or name, *exam.train) if not self._is_there(path))
        with self.config.at("exams", name):
            unnamed = (p for p in lacking if p != STARTER and not p.startswith(HUB))
            return next((p for p in unnamed if not (public_exam(p.lower()) or is_known(p))), None)

    def _is_there(self, path: str) -> bool:
        return (DATA not in path or self.data is not None) and _exists(Path(self.locate(path)))

    def _fix(self, *absent: str) -> str:
        if self.data is None and (wanted := [path for path in absent if DATA in path]):
            return f"Give --data FOLDER to use {' or '.join(wanted).replace(DATA, 'FOLDER')}."
        return f"There is no file or folder {' or '.join(map(self.locate, absent))}."

    def _check_data_is_used(self, used: list[str]) -> None:
        """Whoever names a data folder wants more than the starter."""
        datasets = {name: exam.dataset or name for name, exam in self.config.exams.items()}
        wanted = [path.replace(f"{DATA}/", "") for path in datasets.values() if DATA in path]
        if self.data and wanted and not any(DATA in datasets.get(name, "") for name in used):
            raise QABenchError(
                f"{self.data} holds no exam that {self.config.name} looks for. Put an exam's "
                f"files in a folder within it, named {' or '.join(wanted)}."
            )

    def _exam_splits(self, name: str) -> list[ExamSplit]:
        exam = self.config.exams.get(name, ExamSection())
        with self.config.at("exams", name):
            dataset = self.locate(exam.dataset or name)
            index = STARTER if dataset == STARTER else None
            if len(self.corpora) == 1 and (not index or name in _principals(self.config.exams)):
                (index,) = self.corpora
            request = replace(
                self._shared,
                dataset=dataset,
                train=tuple(map(self.locate, exam.train)),
                index=exam.index or index,
                limit=exam.limit,
                **_reading(exam),
            )
        with self.config.at("exams", name, "splits"):
            return [
                ExamSplit(name, replace(request, split=split, evidence=self._evidence(exam, split)))
                for split in _splits(request, exam)
            ]

    def _evidence(self, exam: ExamSection, split: str | None) -> str | None:
        return exam.evidence and self.locate(exam.evidence.replace("{split}", split or ""))


def _principals(sections: Mapping[str, Files]) -> list[str]:
    """Those that are there in their own right, and not to stand in for another."""
    stand_ins = {section.otherwise for section in sections.values()}
    return [name for name in sections if name not in stand_ins]


def _reading(files: Files) -> dict[str, Any]:
    options = ReadOptions(tuple(files.columns), files.encoding, files.answer_base, files.answer_as)
    return {"language": files.language and check_language(files.language), "reading": options}


def _splits(request: Request, exam: ExamSection) -> list[str | None]:
    """By default dev and test, as far as there are any, but not MMLU's dev of five examples."""
    dataset = str(request.dataset)
    there = splits_of(dataset, request.reading)
    if exam.splits:
        wanted = list(dict.fromkeys(map(split_named, exam.splits)))
        if there and (lacking := [split for split in wanted if split not in there]):
            raise QABenchError(f"{dataset} has no {lacking[0]} split, only {', '.join(there)}.")
        if not there and len(wanted) > 1:
            raise QABenchError(f"The names of the files in {dataset} give no splits. List one.")
        return [*wanted]
    if corpus_of(dataset):
        return [*there[-1:]] or [None]
    if there == ["dev", "test"]:
        public = None if Path(dataset).exists() else public_exam(dataset)
        first = public.default_split if public else load_exam(dataset, None, request.reading).split
        return [*there[there.index(first) :]]
    return [split for split in there if split != "train"] or [None]


def _exists(path: Path) -> bool:
    try:
        return path.exists() or unpacked(path).exists()
    except (OSError, QABenchError):  # such as a long prompt, which is no file name
        return False
