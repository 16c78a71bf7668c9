"""What a part brings to a run's identity: its settings, files, libraries and objects."""

import pickle
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from uuid import uuid4

from qa_bench.parts.part import Part, Values
from qa_bench.retrieval.lucene.index import Index
from qa_bench.running.code_hash import code_hash
from qa_bench.settings import Settings
from qa_bench.workspace.hashing import digest, digest_path

_SEEN = "_qa_bench_state"
_MOST_STATE = 2**27


def part_code(part: Part) -> str:
    return code_hash([*(each.kind for each in part.walk()), *[Index] * part.needs.index])


def versions(part: Part, language: str) -> dict[str, str]:
    provenance = part.provenance
    libraries = (*provenance.libraries, *provenance.language_libraries(language))
    return {**{name: _version(name) for name in libraries}, **provenance.models}


def settings_by_content(part: Part) -> Values:
    """The settings that can change a score, with each path standing for its contents."""
    return part.flatten(_own_settings)


def object_states(part: Part) -> str | None:
    """Tells apart objects of one class that a user built, such as `M(1)` and `M(-1)`."""
    states = [_state(each.instance) for each in part.walk() if each.instance is not None]
    return digest(states) if states else None


def note_use(part: Part) -> None:
    """What our own calls changed in an object, by fitting it say, makes it no other system."""
    for instance in (each.instance for each in part.walk() if each.instance is not None):
        if seen := vars(instance).get(_SEEN):
            vars(instance)[_SEEN] = seen[0], _attributes(instance)


def _own_settings(part: Part) -> Values:
    values = part.settings.model_dump(mode="json")
    for name, path in part.provenance.files.items():
        values[name] = f"sha256:{digest_path(path)}"
    for name, held in part.held.items():
        if held.kind.named_by:
            values[name] = _own_settings(held)[held.kind.named_by]
        elif not held.kind.__module__.startswith("qa_bench."):
            values[name] = f"sha256:{code_hash([held.kind])} {held.kind.__name__}"
    # Members count by their own identities, not by what they are called.
    return {k: v for k, v in values.items() if part.counts(k) and k not in part.members}


def _state(instance: object) -> str:
    now = _attributes(instance)
    first, last = vars(instance).get(_SEEN, (None, None))
    if first is None or now != last:
        first = now or uuid4().hex
        vars(instance)[_SEEN] = first, now
    return str(first)


def _attributes(instance: object) -> str | None:
    """Their hash; None if they are too large or cannot be pickled. No pickle is kept."""
    sink = _HashSink()
    own = {k: v for k, v in vars(instance).items() if k not in (_SEEN, "context")}
    try:
        pickle.dump({k: v for k, v in own.items() if not isinstance(v, Settings)}, sink)
    except Exception:
        return None
    return sink.hash.hexdigest()


class _HashSink:
    def __init__(self) -> None:
        self.hash, self._size = sha256(), 0

    def write(self, data: bytes) -> None:
        self._size += memoryview(data).nbytes
        if self._size > _MOST_STATE:
            raise OverflowError
        self.hash.update(data)


@cache
def _version(library: str) -> str:
    return version(library)
