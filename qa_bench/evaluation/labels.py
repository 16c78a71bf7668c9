"""What rows are called, and which of them are one system across exams.

A row is named by whatever sets it apart from the others.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Literal, TypeVar

from qa_bench.evaluation.rows import Row, grouped
from qa_bench.files.hashing import digest
from qa_bench.run import called
from qa_bench.runs.recipes import group_key, is_on_own_corpus, recipe_but_for
from qa_bench.settings import setting_text

_Item = TypeVar("_Item")
_BROUGHT = ("index", "gold", "training_gold")


def for_each_label(exams: Sequence[Sequence[Row]]) -> list[list[Row]]:
    """A run that two systems share stands twice, if they part on another exam."""
    labels = {row: _chosen_label([row]) for rows in exams for row in rows}
    uses = Counter(part for label in set(labels.values()) for part in label.split(" / "))
    # The mark of tuning is the run's. Where the two part, it shows which of them is the grid.
    grids = {label for row, label in labels.items() if row.tuned}
    untuned = {(label, row.exam.split) for row, label in labels.items() if not row.tuned}

    def rows_of(row: Row) -> list[Row]:
        parts = labels[row].split(" / ")
        if not (parts[1:] and any(uses[part] > 1 for part in parts)):
            return [row]
        fixed = () if grids.isdisjoint(parts) else untuned
        return [replace(row, label=part, fixed=(part, row.exam.split) in fixed) for part in parts]

    return [[each for row in rows for each in rows_of(row)] for rows in exams]


def labelled(rows: Sequence[Row]) -> dict[Row, Row]:
    """Name the rows of all exams together, so that a label means one thing in every table."""
    kinds = grouped(rows, lambda row: row.manifest.stage)
    return {row: named for own in kinds for row, named in _labelled(own).items()}


def _labelled(rows: Sequence[Row]) -> dict[Row, Row]:
    trains = _chosen_trains(rows)
    traits = _traits(rows, trains)
    known = {run.manifest.identity: run.manifest for row in rows for run in row.runs}

    def made(row: Row, *varying: str) -> str:
        return recipe_but_for(row.manifest, varying, known)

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
            setups[row] = digest([row.manifest.identity, row.manifest.label, number])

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


def without_shared(texts: Mapping[_Item, str]) -> dict[_Item, str]:
    """Each text, less the words that all of them have."""
    shared = set.intersection(*(set(text.split()) for text in texts.values()))
    return {
        key: " ".join(w for w in text.split() if w not in shared) for key, text in texts.items()
    }


def _traits(rows: Sequence[Row], trains: Mapping[Row, str | None]) -> dict[Row, list[str]]:
    """What sets each row apart from the other rows of its system, or its index from all others."""
    traits = {}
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
    current = {row.exam.name: keys[row] for row in sorted(brought, key=_latest)}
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

    older: dict[Row, str] = {}
    for key, field, word in ((choices, "versions", "libraries"), (parts, "code", "code")):
        for like in grouped(peers, key):
            used = {row: getattr(row.manifest.inputs, field) for row in like}
            newest = used[max(like, key=_latest)]
            older |= {row: f"older {word}" for row in like if used[row] != newest}
    return older


def _latest(row: Row) -> datetime:
    return max(run.manifest.latest for run in row.runs)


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
