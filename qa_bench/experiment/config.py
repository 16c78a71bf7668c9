"""An experiment's TOML file: its schema, and reading it."""

import tomllib
from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from qa_bench.errors import QABenchError, unknown
from qa_bench.files.options import ReadOptions
from qa_bench.files.text import open_text, storable

if TYPE_CHECKING:
    from qa_bench.report.columns import Layout

MAX_CONFIG = 100_000
MAX_POINTS = 10_000
_STARTER = "starter"

Key = Sequence[str | int]
"""The way to a value in a config, as in `("systems", 2, "grid")`."""

_T = TypeVar("_T")
OneOrMore = Annotated[
    list[_T], BeforeValidator(lambda value: value if isinstance(value, list) else [value])
]
Seeds = Annotated[OneOrMore[Annotated[int, Field(ge=0, lt=2**32)]], Field(min_length=1)]
Percent = Annotated[float, Field(ge=0, le=100)]


def _dotted(table: Any) -> Any:
    """TOML reads `retriever.k1 = […]` as a table within a table."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, Any] = {}
    for key, value in table.items():
        inner = _dotted(value).items() if isinstance(value, dict) else None
        flat |= {key: value} if inner is None else {f"{key}.{k}": v for k, v in inner}
    return flat


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", strict=True, use_attribute_docstrings=True, defer_build=True
    )


class Files(Section):
    """What corpora and exams have in common."""

    language: str | None = None
    """As `--language`."""
    columns: OneOrMore[str] = []
    """As `--columns`."""
    encoding: str | None = None
    """As `--encoding`."""
    answer_base: Literal[0, 1] | None = None
    """As `--answer-base`."""
    answer_as: Literal["label", "text"] | None = None
    """As `--answer-as`."""
    otherwise: str | None = None
    """Another entry, or `starter`, to use if this one's files are absent. It runs only then."""

    @property
    def reading(self) -> ReadOptions:
        return ReadOptions(tuple(self.columns), self.encoding, self.answer_base, self.answer_as)


class CorpusSection(Files):
    paths: Annotated[OneOrMore[str], Field(min_length=1)]
    """Files, folders or names, as `qa-bench index` takes them."""
    settings: dict[str, Any] = {}
    """What `qa-bench index --set` takes."""
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    """Lists of such settings, as `{ words = [50, 200] }`. Each combination is an index
    and a row.
    """


class ExamSection(Files):
    dataset: str | None = None
    """As `--dataset`. By default, the entry's name."""
    splits: Annotated[OneOrMore[str], Field(min_length=1)] | None = None
    """By default dev and test, as far as it has them; for MMLU, test."""
    train: OneOrMore[str] = []
    """As `--train`. By default, its own training split."""
    index: str | None = None
    """A corpus of the config, or what `--index` takes. By default, the config's only corpus."""
    evidence: str | None = None
    """Qrels for all of its splits. `{split}` in the path stands for each one's name."""
    limit: Annotated[int, Field(ge=1)] | None = None
    """Score a sample, as `--limit`."""
    optional: bool = False
    """Leave it out, with a note, where its files are not there."""


class Figures(Section):
    """A system's published scores, in percent."""

    dev: Percent | None = None
    """In percent."""
    test: Percent | None = None
    """In percent."""
    caveat: str | None = None
    """Why they cannot be compared with ours even on the same exam."""


class SystemSection(Section):
    system: str
    """A name, `file.py:Class`, or `retrieve` to measure a retriever by itself."""
    label: str | None = None
    """What the experiment's tables and report call it."""
    settings: dict[str, Any] = {}
    """What `--set` takes. A table with a `name` is a part, such as a retriever."""
    grid: Annotated[
        dict[str, Annotated[list[Any], Field(min_length=1)]], BeforeValidator(_dotted)
    ] = {}
    """Lists of settings to choose among on dev. Every combination is tried."""
    rotate: bool = False
    """As `run --rotate`."""
    controls: bool = False
    """As `run --controls`, for the chosen point."""
    tune_on: OneOrMore[str] = []
    """The exams whose dev chooses one point for all exams. By default, each chooses its own."""
    exams: OneOrMore[str] = []
    """The exams that it runs on. By default, all."""
    index: str | None = None
    """Another corpus or index than the exam's."""
    seeds: Seeds | None = None
    """Other seeds than the config's."""
    published: Figures | None = None
    """Its published scores."""


class Publication(Section):
    """Where the systems' published figures come from."""

    source: str
    """A citation."""
    exam: str | None = None
    """The config's exam that they were measured on, if it has that exam."""
    questions: dict[Literal["dev", "test"], int] = {}
    """That exam's sizes, as `{ dev = 669, test = 2012 }`. Other sizes are marked."""
    notes: OneOrMore[str] = []
    """Footnotes."""


class TableSection(Section):
    """The layout of the leaderboard, as the flags of `qa-bench leaderboard` give it."""

    order: str = "score"
    """`score`, or `given` for the order of `[[systems]]`."""
    show: OneOrMore[str] = []
    """As `leaderboard --show`."""
    caption: str | None = None
    """The first table's title."""
    latex_label: str | None = None
    """Its label in LaTeX."""


class Schema(Section):
    title: str | None = None
    """The report's title. By default, the file's name."""
    seeds: Seeds = [0]
    """A system that uses a seed runs once with each."""
    baseline: str | None = None
    """A system's label, or what `--baseline` takes. Every table tests against it."""
    by: OneOrMore[str] = []
    """Fields to slice by, as `--by`."""
    measures: OneOrMore[str] = []
    """As `--measure`. The first ranks the rows, and chooses a grid's point."""
    mean: bool = False
    """Add the unweighted mean over the exams, as `--mean`."""
    judge: str | None = None
    """As `--judge`, for written answers."""
    audit: bool = False
    """Audit each split, all of it whatever its `limit`."""
    pool: OneOrMore[str] = []
    """Exams whose questions are also tested together, as if they were one exam."""
    notes: OneOrMore[str] = []
    """Lines to print last."""
    table: TableSection = Field(default_factory=TableSection)
    """The layout of the leaderboard, in the report too."""
    corpora: dict[str, CorpusSection] = {}
    """Each is indexed under its name if a run needs it, or with a hash added if that is taken."""
    exams: dict[str, ExamSection] = {}
    """By default, the starter exam."""
    systems: Annotated[list[SystemSection], Field(min_length=1)]
    """The only key that is required."""
    published: Publication | None = None
    """Where the systems' published figures come from."""


SECTIONS: dict[tuple[str, ...], type[Section]] = {
    (): Schema,
    ("table",): TableSection,
    ("corpora",): CorpusSection,
    ("exams",): ExamSection,
    ("systems",): SystemSection,
    ("systems", "published"): Figures,
    ("published",): Publication,
}


@dataclass(frozen=True)
class Config:
    path: Path
    text: str
    values: Schema

    @property
    def name(self) -> str:
        return storable(self.path.stem).lstrip(".") or "experiment"

    @property
    def layout(self) -> "Layout":
        from qa_bench.report.columns import Layout

        return Layout(**self.values.table.model_dump())

    @property
    def exams(self) -> dict[str, ExamSection]:
        return self.values.exams or {_STARTER: ExamSection()}

    @contextmanager
    def at(self, *key: str | int) -> Iterator[None]:
        """Give a mistake found within the block the file and line of `key`."""
        try:
            yield
        except QABenchError as error:
            raise self.mistake(error, *key) from error

    def mistake(self, cause: object, *key: str | int) -> QABenchError:
        return QABenchError(f"{_place(self.path, self.text, key)}: {cause}")


def shipped_configs() -> dict[str, Path]:
    """The wheel carries them inside the package, and a clone beside it."""
    package = Path(__file__).parents[1]
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {file.stem: file for file in sorted(folder.glob("*.toml"))}


def read_config(config: str | Path) -> Config:
    """A TOML file, or a shipped config by name."""
    path, shipped = Path(config), shipped_configs()
    if not path.is_file():
        name = str(config).lower().removeprefix("configs/").removesuffix(".toml")
        if name not in shipped:
            raise unknown("config file or shipped config", str(config), shipped)
        path = shipped[name]
    with open_text(path) as stream:
        text = stream.read(MAX_CONFIG + 1)
    if len(text) > MAX_CONFIG:
        raise QABenchError(f"{path} is over the limit of {MAX_CONFIG:,} characters for a config.")
    try:
        read = Config(path, text, Schema.model_validate(tomllib.loads(text)))
    except ValidationError as error:
        # A misspelt key also leaves the right one missing, and the misspelling is the cause.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        cause = _cause(fault["type"], fault["loc"], fault["msg"])
        raise QABenchError(f"{_place(path, text, fault['loc'])}: {cause}") from None
    except ValueError as error:
        raise QABenchError(f"{path} is not valid TOML: {error}.") from None
    except RecursionError:
        raise QABenchError(f"{path} is nested too deeply to be a config.") from None

    for cause, *where in _contradictions(read):
        raise read.mistake(cause, *where)
    return read


def _contradictions(config: Config) -> Iterator[tuple[Any, ...]]:
    """Names that nothing has, and keys that could have no effect: each cause, then its key."""
    values, exams = config.values, config.exams

    def among(
        known: Collection[str], names: Sequence[str | None], *key: str | int
    ) -> Iterator[Any]:
        kind = f"entry in [{'corpora' if key[0] == 'corpora' else 'exams'}]"
        return ((unknown(kind, name, known), *key) for name in names if name and name not in known)

    for kind, entries in (("exams", exams), ("corpora", values.corpora)):
        for name, entry in entries.items():
            yield from among({*entries, _STARTER}, [entry.otherwise], kind, name, "otherwise")
            if entry.otherwise and getattr(entry, "optional", False):
                yield "Make the exam that stands in for it `optional` instead.", kind, name
    yield from among(exams, values.pool, "pool")
    if published := values.published:
        yield from among(exams, [published.exam], "published", "exam")
        if published.questions and not published.exam:
            yield "Name the `exam` that has these sizes.", "published", "questions"
    for number, system in enumerate(values.systems):
        here = ("systems", number)
        yield from among(exams, system.exams, *here, "exams")
        yield from among(exams, system.tune_on, *here, "tune_on")
        if system.tune_on and not system.grid:
            yield "`tune_on` needs a grid.", *here, "tune_on"
        if system.published and not published:
            yield "Say where these figures are from, in a [published] table.", *here, "published"
        if both := system.grid.keys() & system.settings.keys():
            yield f'"{min(both)}" is in both `settings` and `grid`. Keep one.', *here, "grid"
        if (size := prod(map(len, system.grid.values()))) > MAX_POINTS:
            yield f"The grid has {size:,} points, and the limit is {MAX_POINTS:,}.", *here, "grid"


def _cause(kind: str, key: Key, message: str) -> str:
    name = next(str(part) for part in reversed(key) if isinstance(part, str) and part != "[key]")
    if kind == "extra_forbidden":
        section = SECTIONS[tuple(map(str, key[:-1][::2]))]
        error = unknown("key", name, section.model_fields)
        if section is SystemSection:
            return f"{error} A system's own settings go in `settings = {{ {name} = … }}`."
        return str(error)
    if key == ("systems",) or (key[0] == "systems" and len(key) == 2):
        return 'Give each system a [[systems]] table, with `system = "NAME"` in it.'
    if key in (("exams",), ("corpora",)) or (kind == "model_type" and isinstance(key[-1], str)):
        named = key[0] in ("exams", "corpora")
        return f"Write it as a table, such as [{key[0]}{'.NAME' * named}]."
    if kind == "missing":
        return f"`{name}` is missing here."
    return f"`{name}`: {message[0].lower()}{message[1:]}."


def _place(path: Path, text: str, key: Key) -> str:
    """tomllib keeps no positions, so find the shortest start of the file that holds the key."""
    lines = text.split("\n")

    def depth(count: int) -> int:
        for end in range(count, max(count - 50, 0), -1):
            try:
                value: Any = tomllib.loads("\n".join(lines[:end]))
            except tomllib.TOMLDecodeError:
                continue  # cut within a value of several lines
            for found, part in enumerate(key):
                try:
                    value = value[part]
                except (LookupError, TypeError):
                    return found
            return len(key)
        return 0

    whole = depth(len(lines))
    return (
        f"{path}, line {bisect_left(range(len(lines)), whole, key=depth)}" if whole else f"{path}"
    )
