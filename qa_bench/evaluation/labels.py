"""What to call a row: its system, and whatever sets it apart from the other rows."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from qa_bench.evaluation.entries import Entry
from qa_bench.files.hashing import digest
from qa_bench.run import Manifest
from qa_bench.runs.recipes import group_key, recipe
from qa_bench.settings import setting_text


@dataclass(frozen=True)
class Label:
    text: str
    setup: str
    """Equal for the rows of different exams that are one system, set up one way."""
    unsaid: str = ""
    """Changed settings that the text leaves out, since every row of the system has them."""


def label_entries(exams: Sequence[Sequence[Entry]]) -> dict[Entry, Label]:
    """Label the entries of all exams together, so that a label means one thing in every table."""
    by_stage = defaultdict(list)
    for entries in filter(None, exams):
        by_stage[entries[0].manifest.stage].append(entries)
    return {entry: label for own in by_stage.values() for entry, label in _labels(own).items()}


def _labels(exams: Sequence[Sequence[Entry]]) -> dict[Entry, Label]:
    everyone = [entry for entries in exams for entry in entries]
    traits = {entry: _traits(entry, everyone) for entry in everyone}
    known = {r.manifest.identity: r.manifest for entry in everyone for r in entry.runs}
    setups = {entry: _setup(entry, traits[entry], everyone, known) for entry in everyone}
    for entries in exams:
        shared = Counter(setups[entry] for entry in entries)
        twins = [entry for entry in entries if shared[setups[entry]] > 1]
        for entry in twins:
            traits[entry] += _twin_traits(entry, [e for e in twins if _same_system(e, entry)])
        for number, entry in enumerate(twins):
            setups[entry] = digest([entry.manifest.identity, number])

    alike = defaultdict(list)
    for entry in everyone:
        alike[setups[entry]].append(entry)
    texts = {setup: _text(entries, traits[entries[0]]) for setup, entries in alike.items()}
    chosen = {setup: next(filter(None, (e.label for e in alike[setup])), None) for setup in alike}
    for label in filter(None, set(chosen.values())):
        texts |= _told_apart(label, {s: texts[s] for s in alike if chosen[s] == label})
    uses = Counter(texts.values())
    for setup, text in texts.items():
        if uses[text] > 1:
            texts[setup] += f" #{alike[setup][0].manifest.identity[:8]}"
    return {
        e: Label(texts[setups[e]], setups[e], "" if chosen[setups[e]] else _unsaid(e, traits[e]))
        for e in everyone
    }


def _told_apart(label: str, texts: Mapping[str, str]) -> dict[str, str]:
    """The user's label, with only those words of each text that its namesakes do not all have."""
    shared = set.intersection(*(set(text.split()) for text in texts.values()))
    own = {key: " ".join(w for w in text.split() if w not in shared) for key, text in texts.items()}
    return {key: f"{label} ({words})" if words else label for key, words in own.items()}


def fitting(asked: str, entries: Sequence[Entry]) -> list[Entry]:
    """The entries of one exam that a label means, as it stands in any table.

    A label leaves out what its table's rows share, so its words are matched against all that is
    true of an entry. One whose own label says no more is preferred: `lucene` is not `lucene top=1`.
    """
    words, labels = set(asked.split()), label_entries([entries])

    def facts(entry: Entry) -> set[str]:
        manifest = entry.manifest
        sources = {"index": manifest.index, "train": manifest.train}
        values = {**manifest.settings, **sources, "language": manifest.inputs.language}
        given = (f"{name}={setting_text(value)}" for name, value in values.items())
        return set(" ".join([labels[entry].text, *given]).split())

    found = [entry for entry in entries if words <= facts(entry)]
    return [entry for entry in found if set(labels[entry].text.split()) <= words] or found


def choices_text(entries: Sequence[Entry]) -> str:
    """For a message: each entry's label, and a run that stands for it."""
    labels = label_entries([entries])
    return ", ".join(f'"{labels[entry].text}" ({entry.runs[0].name})' for entry in entries)


def _traits(entry: Entry, everyone: Sequence[Entry]) -> list[str]:
    manifest, inputs = entry.manifest, entry.manifest.inputs
    peers = [other for other in everyone if _same_system(other, entry)]
    traits = [
        f"{name}={setting_text(value)}"
        for name, value in manifest.settings.items()
        if _sets_apart(name, entry, peers) and (name, manifest.stage) != ("retriever", "retrieval")
    ]
    if manifest.index and _several("index", everyone):
        traits.append(_source("index", entry, everyone))
    # Each dataset has its own training split, which sets nothing apart.
    on_dataset = [other for other in everyone if other.manifest.dataset == manifest.dataset]
    given = not all(other.manifest.own_train for other in peers)
    if manifest.train and (
        _several("train", on_dataset)
        or (given and _varies(_train(other, everyone) for other in peers))
    ):
        traits.append(_source("train", entry, everyone))
    if inputs.language not in (None, "en") and _varies(e.manifest.inputs.language for e in peers):
        traits.append(f"language={inputs.language}")
    # Settings may bring in other libraries, so only like is compared with like.
    like = [other for other in peers if _choices(other) == _choices(entry)]
    same_parts = [other for other in peers if _parts(other) == _parts(entry)]
    if inputs.code != max(same_parts, key=_created).manifest.inputs.code:
        traits.append("older code")
    elif inputs.versions != max(like, key=_created).manifest.inputs.versions:
        traits.append("older libraries")
    return traits


def _sets_apart(setting: str, entry: Entry, peers: Sequence[Entry]) -> bool:
    """The row with the default needs no word, unless the default itself has changed.

    A setting that older code did not have is no change of default.
    """
    values = [_settings(other).get(setting) for other in peers]
    if setting in entry.manifest.changed:
        return _varies(values)
    return not any(setting in other.manifest.changed for other in peers) and _varies(
        value
        for value, other in zip(values, peers, strict=True)
        if setting in other.manifest.inputs.settings
    )


def _several(source: Literal["index", "train"], entries: Sequence[Entry]) -> bool:
    """Whether more than one is in use. A system with members knows theirs only by name."""
    used = {(getattr(e.manifest, source), getattr(e.manifest.inputs, source)) for e in entries}
    seen = {name for name, content in used if content}
    return _varies(
        content or name for name, content in used if content or name not in {*seen, None}
    )


def _source(source: Literal["index", "train"], entry: Entry, everyone: Sequence[Entry]) -> str:
    """By its name, and by its hash too where the name has stood for other contents."""
    name, content = getattr(entry.manifest, source), getattr(entry.manifest.inputs, source)
    namesakes = (e.manifest.inputs for e in everyone if getattr(e.manifest, source) == name)
    changed = content and _varies(filter(None, (getattr(each, source) for each in namesakes)))
    return f"{source}={name}" + (f"#{content[:6]}" if changed else "")


def _train(entry: Entry, everyone: Sequence[Entry]) -> str | None:
    """Its training exam's hash, unless that exam came with the dataset, and so varies with it."""
    train = entry.manifest.inputs.train
    comes_with = (e.manifest for e in everyone if e.manifest.dataset == entry.manifest.dataset)
    return None if any(m.own_train and m.inputs.train == train for m in comes_with) else train


def _parts(entry: Entry) -> tuple[object, bool]:
    """Each part brings its own code."""
    settings = entry.manifest.settings
    reranks = any(
        key.endswith("reranker") and settings[key] not in ("none", "") for key in settings
    )
    return settings.get("retriever"), reranks


def _choices(entry: Entry) -> list[object]:
    inputs = entry.manifest.inputs
    return [entry.manifest.system, _settings(entry), inputs.index, inputs.language]


def _settings(entry: Entry) -> dict[str, object]:
    """Members, which `inputs` knows by their identities, are as they were written."""
    return {**entry.manifest.changed, **entry.manifest.inputs.settings}


def _setup(
    entry: Entry, traits: list[str], everyone: Sequence[Entry], known: Mapping[str, Manifest]
) -> str:
    """Where one dataset has had several training exams, `traits` tells them apart."""
    made = recipe(entry.manifest, known), _train(entry, everyone), group_key(entry.manifest)
    return digest([made, traits])


def _twin_traits(entry: Entry, twins: Sequence[Entry]) -> list[str]:
    traits = []
    if _varies(len(twin.runs[0].exam) for twin in twins):
        traits.append(f"questions={len(entry.runs[0].exam)}")
    if len(entry.runs) == 1 and _varies(twin.manifest.inputs.seed for twin in twins):
        traits.append(f"seed={entry.manifest.inputs.seed}")
    return traits


def _text(entries: Sequence[Entry], traits: list[str]) -> str:
    system = called(entries[0].manifest)
    names = dict.fromkeys(name for entry in entries for name in entry.names if name != system)
    return " ".join([system, *traits, *([f"({', '.join(names)})"] if names else [])])


def _unsaid(entry: Entry, traits: list[str]) -> str:
    changed = (f"{name}={setting_text(value)}" for name, value in entry.manifest.changed.items())
    said = {*traits, f"retriever={called(entry.manifest)}"}
    return " ".join(text for text in changed if text not in said)


def _same_system(entry: Entry, other: Entry) -> bool:
    return called(entry.manifest) == called(other.manifest)


def called(manifest: Manifest) -> str:
    """A retrieval goes by its retriever."""
    return str(manifest.settings["retriever"] if manifest.stage == "retrieval" else manifest.system)


def _created(entry: Entry) -> datetime:
    return max(run.manifest.latest for run in entry.runs)


def _varies(values: Iterable[object]) -> bool:
    return len(set(map(repr, values))) > 1
