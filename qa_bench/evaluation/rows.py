"""Which runs make one row of a table, and what the row is called.

Copies count once, and seeds are averaged. A row is named by whatever sets it apart from the others.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from statistics import fmean
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from qa_bench.evaluation.measures import MISSING, Measure
from qa_bench.evaluation.statistics import Values
from qa_bench.exam import Exam
from qa_bench.files.hashing import digest
from qa_bench.run import UNANSWERED, Manifest, Rotation, Run, called
from qa_bench.runs.recipes import Tokens, cost, group_key, is_on_own_corpus, recipe, tokens
from qa_bench.settings import setting_text

_Item = TypeVar("_Item")


@dataclass(frozen=True, eq=False)
class Row:
    """One system, set up one way, on one exam: a block of the long table of results."""

    runs: tuple[Run, ...]
    """One for each seed, in the seeds' order."""
    exam: Exam
    """The questions that count, in the order of every array."""
    label: str = ""
    setup: str = ""
    """Equal for the rows of different exams that are one system, set up one way."""
    unsaid: str = ""
    """Changed settings that the label leaves out, since every row of the system has them."""
    copies: tuple[Run, ...] = ()
    """The same runs under other names."""

    def has(self, measure: Measure) -> bool:
        return all(map(measure.applies, self.runs))

    def by_seed(self, measure: Measure) -> Values:
        """`(seeds, questions)`, with NaN where the measure does not judge a question."""
        return np.array([measure.values(run)[places] for run, places in self._places])

    def values(self, measure: Measure) -> Values:
        """The mean over seeds, question by question."""
        values: Values = self.by_seed(measure).mean(axis=0)
        return values

    def mean(self, measure: Measure) -> float | None:
        """None if the measure does not apply, or judges none of the questions."""
        if not self.has(measure) or np.isnan(values := self.values(measure)).all():
            return None
        return float(np.nansum(values) if measure.summed else np.nanmean(values))

    def seed_scores(self, measure: Measure) -> Values:
        scores: Values = np.nanmean(self.by_seed(measure), axis=1)
        return scores

    def seed_sd(self, measure: Measure) -> float | None:
        return float(self.seed_scores(measure).std(ddof=1)) if self.runs[1:] else None

    @cached_property
    def _places(self) -> list[tuple[Run, slice | NDArray[np.intp]]]:
        """Where in each run's exam these questions are. Runs may hold them in any order."""

        def places(exam: Exam) -> NDArray[np.intp]:
            by_id = {question.id: place for place, question in enumerate(exam.questions)}
            return np.array([by_id[question.id] for question in self.exam.questions])

        same = self.exam.questions
        return [(r, slice(None) if r.exam.questions is same else places(r.exam)) for r in self.runs]

    @property
    def manifest(self) -> Manifest:
        return self.runs[0].manifest

    @property
    def all_runs(self) -> tuple[Run, ...]:
        return self.runs + self.copies

    @property
    def tuned(self) -> bool:
        return any(run.tuned for run in self.all_runs)

    @property
    def caveats(self) -> list[str]:
        return list(dict.fromkeys(text for run in self.runs for text in run.manifest.caveats))

    @cached_property
    def missing(self) -> int:
        """How many questions one of its runs refused or lacks."""
        return int(np.count_nonzero(self.values(MISSING))) if self.has(MISSING) else 0

    @property
    def unanswered(self) -> int:
        """The most refusals of any seed, on its whole exam."""
        return max(run.manifest.counts.get(UNANSWERED, 0) for run in self.runs)

    @property
    def absent(self) -> int:
        """`missing`, unless refusals account for them all."""
        most = self.missing and max(MISSING.values(run).sum() for run in self.runs)
        return self.missing if most > self.unanswered else 0

    @property
    def tokens(self) -> Tokens | None:
        """Of one whole run, as are `cost` and `seconds`."""
        used = [own for run in self.runs if (own := tokens(run.manifest))]
        return Tokens(*(round(fmean(each)) for each in zip(*used, strict=True))) if used else None

    @property
    def cost(self) -> float | None:
        costs = [own for run in self.runs if (own := cost(run.manifest)) is not None]
        return fmean(costs) if costs else None

    @property
    def seconds(self) -> float:
        return fmean(run.manifest.seconds.fit + run.manifest.seconds.score for run in self.runs)

    @property
    def rotated(self) -> list[tuple[Manifest, Rotation]]:
        """For each seed that was also scored on every rotation of the options."""
        manifests = (run.manifest for run in self.copies + self.runs)
        return list({m.inputs.seed: (m, m.rotation) for m in manifests if m.rotation}.values())


def grouped(items: Iterable[_Item], key: Callable[[_Item], Hashable]) -> list[list[_Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def gather(runs: Sequence[Run], exam: Exam) -> list[Row]:
    """Sort the runs of one exam into rows, which are in the runs' order and have no labels yet."""
    known = {run.manifest.identity: run.manifest for run in runs}
    made = {r: (recipe(r.manifest, known), r.manifest.inputs.train) for r in runs}
    alike: dict[object, dict[Run, list[Run]]] = defaultdict(dict)
    for run in sorted(runs, key=_precedence):
        originals = alike[made[run], run.manifest.inputs.seed, run.manifest.inputs.state]
        if original := next((other for other in originals if _same(run, other, exam)), None):
            originals[original].append(run)
        else:
            originals[run] = []
    copies = {run: others for originals in alike.values() for run, others in originals.items()}
    rows = [
        Row(tuple(seeds), exam, copies=tuple(copy for run in seeds for copy in copies[run]))
        for peers in grouped(copies, lambda r: (made[r], r.manifest.index, group_key(r.manifest)))
        for seeds in _by_seed(peers)
    ]
    given = {run: place for place, run in enumerate(runs)}
    return sorted(rows, key=lambda row: min(given[run] for run in row.all_runs))


def _precedence(run: Run) -> tuple[object, ...]:
    """Which of several copies stands for them all."""
    manifest = run.manifest
    return -len(run.exam), not manifest.label, not manifest.origin, not manifest.named, run.name


def _same(run: Run, other: Run, exam: Exam) -> bool:
    """Whether two runs of one recipe and seed answer alike. An endpoint asked again may not.

    A sample is scored in other batches than its whole exam, which moves a model's last digits.
    """
    loose = 1e-3 * (len(run.exam) != len(other.exam))

    def alike(id_: str) -> bool:
        a, b = run.scores.get(id_), other.scores.get(id_)
        if a is not None and b is not None:
            return a.tobytes() == b.tobytes() or np.allclose(a, b, rtol=loose, atol=loose)
        hits, others = ([hit for hit, _ in each.rankings.get(id_, ())] for each in (run, other))
        return a is b and run.texts.get(id_) == other.texts.get(id_) and hits == others

    return all(alike(question.id) for question in exam.questions)


def _by_seed(peers: list[Run]) -> list[list[Run]]:
    """If a seed repeats, something unseen also differs, and nothing can safely be averaged."""
    seeds = {run.manifest.inputs.seed for run in peers} - {None}
    if len(seeds) < len(peers):
        return [[run] for run in peers]
    return [sorted(peers, key=lambda run: run.manifest.inputs.seed or 0)]


def for_each_label(exams: Sequence[Sequence[Row]]) -> list[list[Row]]:
    """A run that two systems share stands twice, if they part on another exam."""
    labels = {row: _chosen_label([row]) for rows in exams for row in rows}
    uses = Counter(part for label in set(labels.values()) for part in label.split(" / "))

    def rows_of(row: Row) -> list[Row]:
        parts = labels[row].split(" / ")
        apart = parts[1:] and any(uses[part] > 1 for part in parts)
        return [replace(row, label=part) for part in parts] if apart else [row]

    return [[each for row in rows for each in rows_of(row)] for rows in exams]


def labelled(rows: Sequence[Row]) -> dict[Row, Row]:
    """Name the rows of all exams together, so that a label means one thing in every table."""
    kinds = grouped(rows, lambda row: row.manifest.stage)
    return {row: named for own in kinds for row, named in _labelled(own).items()}


def _labelled(rows: Sequence[Row]) -> dict[Row, Row]:
    traits, trains = _traits(rows), _chosen_trains(rows)
    known = {run.manifest.identity: run.manifest for row in rows for run in row.runs}

    def made(row: Row, *varying: str) -> str:
        inputs = row.manifest.inputs.model_copy(update=dict.fromkeys(varying))
        return recipe(row.manifest.model_copy(update={"inputs": inputs}), known)

    # A dataset may bring its own index and evidence. Where one has had several, `traits` say so.
    setups = {
        row: digest([made(row, *_BROUGHT), trains[row], group_key(row.manifest), traits[row]])
        for row in rows
    }
    for alike in grouped(rows, lambda row: (setups[row], row.exam.name)):
        if alike[1:] and _varies(made(row, "gold") for row in alike):
            setups.update({row: digest([setups[row], made(row, "gold")]) for row in alike})
    # A label is one system, though each exam has chosen its settings.
    for alike in grouped(rows, lambda row: _chosen_label([row])):
        by_exam = grouped(alike, lambda row: row.exam.name)
        steady = not any(_varies(map(setups.get, own)) for own in by_exam)
        parted = _varies(map(setups.get, alike)) or any(row.label for row in alike)
        if (label := _chosen_label(alike)) and steady and parted:
            setups.update(dict.fromkeys(alike, digest(label)))
    for twins in grouped(rows, lambda row: (setups[row], id(row.exam))):
        for number, row in enumerate(twins if twins[1:] else ()):
            traits[row] += _twin_traits(row, twins)
            setups[row] = digest([row.manifest.identity, number])

    systems = {setups[alike[0]]: alike for alike in grouped(rows, setups.__getitem__)}
    texts = {setup: _text(alike, traits[alike[0]]) for setup, alike in systems.items()}
    chosen = {setup: _chosen_label(alike) for setup, alike in systems.items()}
    for namesakes in grouped(filter(chosen.get, systems), chosen.get):
        own = without_shared({setup: texts[setup] for setup in namesakes})
        texts |= {s: chosen[s] + f" ({words})" * bool(words) for s, words in own.items()}
    uses = Counter(texts.values())
    for setup, alike in systems.items():
        texts[setup] += f" #{alike[0].manifest.identity[:8]}" * (uses[texts[setup]] > 1)
    unsaid = {row: "" if chosen[setups[row]] else _unsaid(row, traits[row]) for row in rows}
    return {r: replace(r, label=texts[setups[r]], setup=setups[r], unsaid=unsaid[r]) for r in rows}


_BROUGHT = ("index", "gold", "training_gold")


def without_shared(texts: Mapping[_Item, str]) -> dict[_Item, str]:
    """Each text, less the words that all of them have."""
    shared = set.intersection(*(set(text.split()) for text in texts.values()))
    return {
        key: " ".join(w for w in text.split() if w not in shared) for key, text in texts.items()
    }


def _traits(rows: Sequence[Row]) -> dict[Row, list[str]]:
    """What sets each row apart from the other rows of its system, or its index from all others."""
    traits, trains = {}, _chosen_trains(rows)
    indexes, trained = _sources("index", rows), _sources("train", rows)
    for peers in grouped(rows, lambda row: called(row.manifest)):
        settings, older = _telling_settings(peers), _older(peers)
        chosen_train = _varies(trains[row] for row in peers)
        languages = _varies(row.manifest.inputs.language for row in peers)
        for row in peers:
            manifest, language = row.manifest, row.manifest.inputs.language
            own = [
                *settings[row],
                indexes.get(row),
                trained.get(row, chosen_train and manifest.train and f"train={manifest.train}"),
                languages and language not in (None, "en") and f"language={language}",
                older.get(row),
            ]
            traits[row] = [trait for trait in own if isinstance(trait, str)]
    return traits


def _telling_settings(peers: Sequence[Row]) -> dict[Row, list[str]]:
    """The row with the default needs no word, unless the default itself has changed.

    A setting that older code did not have is no change of default, and a part's setting is compared
    only among the rows that have that part.
    """
    settings = {row: _settings(row) for row in peers}
    changed = {name for row in peers for name in row.manifest.changed}

    def tells(name: str) -> bool:
        if name not in changed:
            return _varies(settings[r][name] for r in peers if name in r.manifest.inputs.settings)
        having = (row for row in peers if "." not in name or name in row.manifest.settings)
        return _varies(settings[row].get(name) for row in having)

    telling = set(filter(tells, {name for row in peers for name in row.manifest.settings}))
    if peers[0].manifest.stage == "retrieval":
        telling.discard("retriever")
    return {
        row: [
            f"{name}={setting_text(value)}"
            for name, value in row.manifest.settings.items()
            if name in telling and (name in row.manifest.changed or name not in changed)
        ]
        for row in peers
    }


def _settings(row: Row) -> dict[str, object]:
    """Members, which `inputs` knows by their identities, are as they were written."""
    return {**row.manifest.changed, **row.manifest.inputs.settings}


def _sources(kind: Literal["index", "train"], rows: Sequence[Row]) -> dict[Row, str]:
    """An index or a training exam is named if some dataset has it beside another.

    A dataset's own corpus, as it last was, needs no name. A hash is added where a name has stood
    for other contents. A system with members knows theirs only by name.
    """
    names = {row: name for row in rows if (name := getattr(row.manifest, kind))}
    contents = {row: getattr(row.manifest.inputs, kind) for row in names}
    by_name = {names[row]: content for row, content in contents.items() if content}
    keys = {row: contents[row] or by_name.get(name, name) for row, name in names.items()}
    datasets = grouped(names, lambda row: row.exam.name)
    rivals = {keys[row] for own in datasets if _varies(map(keys.get, own)) for row in own}
    namesakes = grouped(filter(contents.get, names), lambda row: (row.exam.name, names[row]))
    reused = {keys[row] for own in namesakes if _varies(map(keys.get, own)) for row in own}
    brought = [row for row in names if kind == "index" and is_on_own_corpus(row.manifest)]
    brought.sort(key=lambda row: max(run.manifest.latest for run in row.runs))
    current = {row.exam.name: keys[row] for row in brought}
    return {
        row: f"{kind}={name}" + (f"#{contents[row][:6]}" if contents[row] in reused else "")
        for row, name in names.items()
        if keys[row] in rivals and (keys[row] != current.get(row.exam.name) or keys[row] in reused)
    }


def _chosen_trains(rows: Sequence[Row]) -> dict[Row, str | None]:
    """Each training exam's hash, unless that exam came with the dataset, and so varies with it."""
    trains = {row: (row.exam.name, row.manifest.inputs.train) for row in rows}
    brought = {trains[row] for row in rows if row.manifest.own_train}
    return {row: None if train in brought else train[1] for row, train in trains.items()}


def _older(peers: Sequence[Row]) -> dict[Row, str]:
    """Parts bring their own code, and settings their libraries, so like is compared with like."""

    def parts(row: Row) -> Hashable:
        settings = row.manifest.settings
        rerankers = (value for name, value in settings.items() if name.endswith("reranker"))
        return repr(settings.get("retriever")), any(each not in ("none", "") for each in rerankers)

    def choices(row: Row) -> Hashable:
        return digest([_settings(row), row.manifest.inputs.index, row.manifest.inputs.language])

    def made(row: Row) -> datetime:
        return max(run.manifest.latest for run in row.runs)

    older: dict[Row, str] = {}
    for key, field, word in ((choices, "versions", "libraries"), (parts, "code", "code")):
        for like in grouped(peers, key):
            newest = getattr(max(like, key=made).manifest.inputs, field)
            older |= {
                r: f"older {word}" for r in like if getattr(r.manifest.inputs, field) != newest
            }
    return older


def _twin_traits(row: Row, twins: Sequence[Row]) -> list[str]:
    traits = []
    if _varies(len(twin.runs[0].exam) for twin in twins):
        traits.append(f"questions={len(row.runs[0].exam)}")
    if len(row.runs) == 1 and _varies(twin.manifest.inputs.seed for twin in twins):
        traits.append(f"seed={row.manifest.inputs.seed}")
    return traits


def _chosen_label(rows: Sequence[Row]) -> str:
    labels = (row.label or run.manifest.label for row in rows for run in row.all_runs)
    return next(filter(None, labels), "")


def _text(rows: Sequence[Row], traits: list[str]) -> str:
    system = called(rows[0].manifest)
    runs = (run for row in rows for run in row.all_runs)
    names = dict.fromkeys(run.name for run in runs if run.manifest.named and run.name != system)
    return " ".join([system, *traits, *([f"({', '.join(names)})"] if names else [])])


def _unsaid(row: Row, traits: list[str]) -> str:
    changed = (f"{name}={setting_text(value)}" for name, value in row.manifest.changed.items())
    said = {*traits, f"retriever={called(row.manifest)}"}
    return " ".join(text for text in changed if text not in said)


def _varies(values: Iterable[object]) -> bool:
    return len(set(map(repr, values))) > 1
