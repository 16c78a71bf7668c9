"""What to call a row: its system, and whatever sets it apart from the other rows."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from qa_bench.evaluation.entries import Entry
from qa_bench.settings import setting_text
from qa_bench.workspace.hashing import digest


@dataclass(frozen=True)
class Label:
    text: str
    setup: str
    """Equal for the rows of different exams that are one system, set up one way."""
    unsaid: str = ""
    """Changed settings that the text leaves out, since every row of the system has them."""


def label_entries(exams: Sequence[Sequence[Entry]]) -> dict[Entry, Label]:
    """Label the entries of all exams together, so that a label means one thing in every table."""
    everyone = [entry for entries in exams for entry in entries]
    traits = {entry: _traits(entry, everyone) for entry in everyone}
    setups = {entry: _setup(entry, traits[entry]) for entry in everyone}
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
    uses = Counter(texts.values())
    for setup, text in texts.items():
        if uses[text] > 1:
            texts[setup] += f" #{alike[setup][0].manifest.identity[:8]}"
    return {e: Label(texts[setups[e]], setups[e], _unsaid(e, traits[e])) for e in everyone}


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
        if _sets_apart(name, entry, peers)
    ]
    if manifest.index and _several("index", everyone):
        traits.append(f"index={manifest.index}")
    # Each dataset has its own training split, which sets nothing apart.
    on_dataset = [other for other in everyone if other.manifest.dataset == manifest.dataset]
    if manifest.train and _several("train", on_dataset):
        traits.append(f"train={manifest.train}")
    if inputs.language not in (None, "en") and _varies(e.manifest.inputs.language for e in peers):
        traits.append(f"language={inputs.language}")
    # Settings may bring in other libraries, so only like is compared with like.
    like = [other for other in peers if _choices(other) == _choices(entry)]
    if inputs.code != max(peers, key=_created).manifest.inputs.code:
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
        if setting in other.manifest.settings
    )


def _several(source: Literal["index", "train"], entries: Sequence[Entry]) -> bool:
    """Whether more than one is in use. A system with members knows theirs only by name."""
    used = {(getattr(e.manifest, source), getattr(e.manifest.inputs, source)) for e in entries}
    seen = {name for name, content in used if content}
    return _varies(
        content or name for name, content in used if content or name not in {*seen, None}
    )


def _choices(entry: Entry) -> list[object]:
    inputs = entry.manifest.inputs
    return [entry.manifest.system, _settings(entry), inputs.index, inputs.language]


def _settings(entry: Entry) -> dict[str, object]:
    return {**entry.manifest.inputs.settings, **entry.manifest.named_members}


def _setup(entry: Entry, traits: list[str]) -> str:
    inputs = entry.manifest.inputs
    # Where a run's inputs cannot be seen, only its name says what it is.
    names = entry.names if inputs.scores else []
    return digest([_choices(entry), inputs.code, inputs.versions, traits, names])


def _twin_traits(entry: Entry, twins: Sequence[Entry]) -> list[str]:
    traits = []
    if _varies(len(twin.runs[0].exam) for twin in twins):
        traits.append(f"questions={len(entry.runs[0].exam)}")
    if len(entry.runs) == 1 and _varies(twin.manifest.inputs.seed for twin in twins):
        traits.append(f"seed={entry.manifest.inputs.seed}")
    return traits


def _text(entries: Sequence[Entry], traits: list[str]) -> str:
    system = entries[0].manifest.system
    names = dict.fromkeys(name for entry in entries for name in entry.names if name != system)
    return " ".join([system, *traits, *([f"({', '.join(names)})"] if names else [])])


def _unsaid(entry: Entry, traits: list[str]) -> str:
    changed = (f"{name}={setting_text(value)}" for name, value in entry.manifest.changed.items())
    return " ".join(text for text in changed if text not in traits)


def _same_system(entry: Entry, other: Entry) -> bool:
    return entry.manifest.system == other.manifest.system


def _created(entry: Entry) -> datetime:
    return max(run.manifest.created for run in entry.runs)


def _varies(values: Iterable[object]) -> bool:
    return len(set(map(repr, values))) > 1
