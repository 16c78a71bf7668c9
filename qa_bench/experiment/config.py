"""An experiment's TOML file: its schema, and reading it.

The schema is plain classes, since Pydantic's models take longer to build than a config to read.
"""

import tomllib
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product
from math import prod
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

from qa_bench.errors import QABenchError, unknown
from qa_bench.files.text import open_text, storable

MAX_CONFIG = 100_000
MAX_POINTS = 10_000
_STARTER = "starter"
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "list"}


class _Rule(NamedTuple):
    holds: Callable[[Any], bool]
    message: str


_FILLED = _Rule(bool, "list should have at least 1 item")
_POSITIVE = _Rule(lambda number: number > 0, "input should be 1 or more")
_SEED = _Rule(lambda number: 0 <= number < 2**32, f"input should be from 0 to {2**32 - 1}")
_PERCENT = _Rule(lambda number: 0 <= number <= 100, "input should be from 0 to 100")

Seeds = Annotated[Sequence[Annotated[int, _SEED]], _FILLED]
Percent = Annotated[float, _PERCENT]
Choices = Annotated[list[Any], _FILLED]


class Section:
    """A table of a config. For a `Sequence`, but not a `list`, one item may stand by itself."""

    def __init__(self, **given: Any) -> None:
        vars(self).update(given)


class Files(Section):
    """What corpora and exams have in common."""

    language: str | None = None
    """As `--language`."""
    columns: Sequence[str] = ()
    """As `--columns`."""
    encoding: str | None = None
    """As `--encoding`."""
    answer_base: Literal[0, 1] | None = None
    """As `--answer-base`."""
    answer_as: Literal["label", "text"] | None = None
    """As `--answer-as`."""
    otherwise: str | None = None
    """Another entry, or `starter`, to use if this one's files are absent. It runs only then."""


class CorpusSection(Files):
    paths: Annotated[Sequence[str], _FILLED]
    """Files, folders or names, as `qa-bench index` takes them."""
    settings: Mapping[str, Any] = {}
    """What `qa-bench index --set` takes."""
    grid: Mapping[str, Choices] = {}
    """Lists of such settings, as `{ words = [50, 200] }`. Each combination is an index
    and a row.
    """


class ExamSection(Files):
    dataset: str | None = None
    """As `--dataset`. By default, the entry's name."""
    splits: Annotated[Sequence[str], _FILLED] | None = None
    """By default dev and test, as far as it has them; for MMLU, test."""
    train: Sequence[str] = ()
    """As `--train`. By default, its own training split."""
    index: str | None = None
    """A corpus of the config, or what `--index` takes. By default, the config's only corpus."""
    evidence: str | None = None
    """Qrels for all of its splits. `{split}` in the path stands for each one's name."""
    limit: Annotated[int, _POSITIVE] | None = None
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
    settings: Mapping[str, Any] = {}
    """What `--set` takes. A table with a `name` is a part, such as a retriever."""
    grid: Mapping[str, Choices] = {}
    """Lists of settings to choose among on dev. Every combination is tried."""
    rotate: bool = False
    """As `run --rotate`."""
    controls: bool = False
    """As `run --controls`, for the chosen point."""
    tune_on: Sequence[str] = ()
    """The exams whose dev chooses one point for all exams. By default, each chooses its own."""
    exams: Sequence[str] = ()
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
    questions: Mapping[Literal["dev", "test"], int] = {}
    """That exam's sizes, as `{ dev = 669, test = 2012 }`. Other sizes are marked."""
    notes: Sequence[str] = ()
    """Footnotes."""


class TableSection(Section):
    """The layout of the leaderboard, as the flags of `qa-bench leaderboard` give it."""

    order: str = "score"
    """`score`, or `given` for the order of `[[systems]]`."""
    show: Sequence[str] = ()
    """As `leaderboard --show`."""
    caption: str | None = None
    """The first table's title."""
    latex_label: str | None = None
    """Its label in LaTeX."""


class Schema(Section):
    title: str | None = None
    """The report's title. By default, the file's name."""
    seeds: Seeds = (0,)
    """A system that uses a seed runs once with each."""
    baseline: str | None = None
    """A system's label, or what `--baseline` takes. Every table tests against it."""
    by: Sequence[str] = ()
    """Fields to slice by, as `--by`."""
    measures: Sequence[str] = ()
    """As `--measure`. The first ranks the rows, and chooses a grid's point."""
    mean: bool = False
    """Add the unweighted mean over the exams, as `--mean`."""
    judge: str | None = None
    """As `--judge`, for written answers."""
    audit: bool = False
    """Audit each split, all of it whatever its `limit`."""
    pool: Sequence[str] = ()
    """Exams whose questions are also tested together, as if they were one exam."""
    notes: Sequence[str] = ()
    """Lines to print last."""
    table: TableSection = TableSection()
    """The layout of the leaderboard, in the report too."""
    corpora: Mapping[str, CorpusSection] = {}
    """Each is indexed under its name if a run needs it, or with a hash added if that is taken."""
    exams: Mapping[str, ExamSection] = {}
    """By default, the starter exam."""
    systems: Annotated[list[SystemSection], _FILLED]
    """The only key that is required."""
    published: Publication | None = None
    """Where the systems' published figures come from."""


class Config:
    """A `key` is the way to a value in it, as in `("systems", 2, "grid")`."""

    def __init__(self, path: Path, text: str, table: dict[str, Any]) -> None:
        self.path, self.text = path, text
        self.name = storable(path.stem).lstrip(".") or "experiment"
        self.values: Schema = self._parsed(Schema, {"systems": [], **table})
        self.exams = self.values.exams or {_STARTER: ExamSection()}
        for cause, *key in self._contradictions():
            raise self.mistake(cause, *key)

    @contextmanager
    def at(self, *key: str | int) -> Iterator[None]:
        """Give a mistake found within the block the file and line of `key`."""
        try:
            yield
        except QABenchError as error:
            raise self.mistake(error, *key) from error

    def mistake(self, cause: object, *key: str | int) -> QABenchError:
        line = _line_of(self.text, key)
        return QABenchError(f"{self.path}{f', line {line}' if line else ''}: {cause}")

    def _parsed(self, annotation: Any, value: Any, *key: str | int) -> Any:
        """A value from TOML as the schema's type, or else the mistake."""
        kind, inner = get_origin(annotation) or annotation, get_args(annotation)
        if kind in (Union, UnionType, Annotated):  # a union is with None, which TOML cannot spell
            value = self._parsed(inner[0], value, *key)
        if fault := _fault(kind, inner, value):
            raise self.mistake(_cause(fault, key), *key)
        if kind in (list, Sequence):
            items = value if isinstance(value, list) else [value]
            return [self._parsed(inner[0], item, *key, n) for n, item in enumerate(items)]
        if kind is Mapping:
            pairs = _dotted(value) if inner[1] is Choices else value.items()
            return {
                self._parsed(inner[0], name, *key, name): self._parsed(inner[1], own, *key, name)
                for name, own in pairs
            }
        return self._section(kind, value, *key) if _is_section(kind) else value

    def _section(self, kind: type[Section], table: dict[str, Any], *key: str | int) -> Section:
        keys = get_type_hints(kind, include_extras=True)
        # A misspelt key also leaves the right one missing, and the misspelling is the cause.
        for name in (name for name in table if name not in keys):
            hint = f" A system's own settings go in `settings = {{ {name} = … }}`."
            cause = f"{unknown('key', name, keys)}{hint * (kind is SystemSection)}"
            raise self.mistake(cause, *key, name)
        for name in (name for name in keys if name not in table and not hasattr(kind, name)):
            raise self.mistake(f"`{name}` is missing here.", *key)
        values = {name: self._parsed(keys[name], own, *key, name) for name, own in table.items()}
        return kind(**values)

    def _contradictions(self) -> Iterator[tuple[Any, ...]]:
        """Names that nothing has, and keys that could have no effect: each cause, then its key."""
        values, exams = self.values, self.exams
        for kind, entries in (("exams", exams), ("corpora", values.corpora)):
            for name, entry in entries.items():
                yield from _strays([entry.otherwise], {*entries, _STARTER}, kind, name, "otherwise")
                if entry.otherwise and getattr(entry, "optional", False):
                    yield "Make the exam that stands in for it `optional` instead.", kind, name
        yield from _strays(values.pool, exams, "pool")
        if published := values.published:
            yield from _strays([published.exam], exams, "published", "exam")
            if published.questions and not published.exam:
                yield "Name the `exam` that has these sizes.", "published", "questions"
        for number, system in enumerate(values.systems):
            here = ("systems", number)
            yield from _strays(system.exams, exams, *here, "exams")
            yield from _strays(system.tune_on, exams, *here, "tune_on")
            if system.tune_on and not system.grid:
                yield "`tune_on` needs a grid.", *here, "tune_on"
            if system.published and not published:
                cause = "Say where these figures are from, in a [published] table."
                yield cause, *here, "published"
            yield from _grid_faults(system, *here, "grid")
        for name, corpus in values.corpora.items():
            yield from _grid_faults(corpus, "corpora", name, "grid")


def shipped_configs() -> dict[str, Path]:
    """The wheel carries them inside the package, and a clone beside it."""
    package = Path(__file__).parents[1]
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {file.stem: file for file in sorted(folder.glob("*.toml"))}


def read_config(config: str | Path) -> Config:
    """A TOML file, or a shipped config by name."""
    if not (path := Path(config)).is_file():
        shipped = shipped_configs()
        name = str(config).lower().removeprefix("configs/").removesuffix(".toml")
        if name not in shipped:
            raise unknown("config file or shipped config", str(config), shipped)
        path = shipped[name]
    with open_text(path) as stream:
        text = stream.read(MAX_CONFIG + 1)
    if len(text) > MAX_CONFIG:
        raise QABenchError(f"{path} is over the limit of {MAX_CONFIG:,} characters for a config.")
    try:
        return Config(path, text, tomllib.loads(text))
    except ValueError as error:
        raise QABenchError(f"{path} is not valid TOML: {error}.") from None
    except RecursionError:
        raise QABenchError(f"{path} is nested too deeply to be a config.") from None


def combinations(grid: Mapping[str, Choices]) -> list[dict[str, Any]]:
    """An empty grid has one."""
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def _dotted(table: dict[str, Any], within: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads `retriever.k1 = […]` as a table within a table."""
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _dotted(value, f"{within}{name}.")
        else:
            yield within + name, value


def _is_section(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Section)


def _fault(kind: Any, inner: tuple[Any, ...], value: Any) -> str | None:
    """Why the value is not of this type, whatever its items are."""
    if kind is Annotated and not inner[1].holds(value):
        return str(inner[1].message)
    if kind is Literal and repr(value) not in map(repr, inner):
        return f"input should be {' or '.join(map(repr, inner))}"
    if kind in _TYPES and type(value) is not kind and (kind, type(value)) != (float, int):
        return f"input should be a valid {_TYPES[kind]}"
    if (kind is Mapping or _is_section(kind)) and not isinstance(value, dict):
        return "input should be a table"
    return None


def _cause(fault: str, key: Sequence[str | int]) -> str:
    name = next(part for part in reversed(key) if isinstance(part, str))
    if key[0] == "systems" and len(key) < 3:
        return 'Give each system a [[systems]] table, with `system = "NAME"` in it.'
    if key[0] in ("exams", "corpora") and len(key) < 3:
        return f"Write it as a table, such as [{key[0]}.NAME]."
    return f"`{name}`: {fault}."


def _strays(names: Sequence[str | None], known: Collection[str], *key: str | int) -> Iterator[Any]:
    kind = f"entry in [{'corpora' if key[0] == 'corpora' else 'exams'}]"
    return ((unknown(kind, name, known), *key) for name in names if name and name not in known)


def _grid_faults(section: SystemSection | CorpusSection, *key: str | int) -> Iterator[Any]:
    if both := section.grid.keys() & section.settings.keys():
        yield f'"{min(both)}" is in both `settings` and `grid`. Keep one.', *key
    if (size := prod(map(len, section.grid.values()))) > MAX_POINTS:
        yield f"The grid has {size:,} points, and the limit is {MAX_POINTS:,}.", *key


def _line_of(text: str, key: Sequence[str | int]) -> int:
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

    return bisect_left(range(len(lines)), depth(len(lines)), key=depth)
