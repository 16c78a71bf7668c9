"""The rule for a table's rows.

A row joins runs only if all that they were made from is known to be equal, but for the seed and
the split.
"""

from collections.abc import Mapping

from qa_bench.run import Manifest
from qa_bench.workspace.hashing import digest


def is_unseen(manifest: Manifest) -> bool:
    return manifest.unseen or manifest.inputs.scores is not None


def recipe(manifest: Manifest, known: Mapping[str, Manifest] = {}) -> str:
    """The hash of all that a run is seen to be made from, less its exams and its seed.

    Its training exam is left to the caller, since each dataset may bring its own. A run of format
    1 holds only its members' identities, so `known` gives their manifests.
    """
    members = manifest.member_recipes or [
        recipe(known[each], known) if each in known and not is_unseen(known[each]) else each
        for each in manifest.inputs.members
    ]
    varying = {"exam", "train", "seed", "members", "state", "scores"}
    # All imported runs have the same inputs but for their scores.
    name = manifest.system if manifest.inputs.system == "import" else None
    return digest([manifest.inputs.model_dump(exclude=varying), members, name])


def stored_recipe(member: Manifest) -> str:
    """For a member that was made apart from its system, and so maybe from another training exam."""
    return digest([recipe(member), member.inputs.train, group_key(member)])


def group_key(manifest: Manifest) -> str | None:
    """Equal for runs whose unseen inputs are said to be equal: by a label, or by one experiment."""
    if not is_unseen(manifest):
        return None
    return f"label {manifest.label}" if manifest.label else manifest.origin or manifest.identity
