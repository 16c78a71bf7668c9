"""The rule for a table's rows.

A row joins runs only if all that they were made from is known to be equal, but for the seed and
the split.
"""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from qa_bench.files.hashing import digest
from qa_bench.run import Manifest, Usage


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
    name = (manifest.label or manifest.system) if manifest.inputs.system == "import" else None
    return digest([manifest.inputs.model_dump(exclude=varying), members, name])


def recipe_but_for(
    manifest: Manifest, inputs: Iterable[str], known: Mapping[str, Manifest] = {}
) -> str:
    """Equal for runs that differ in no other inputs than these."""
    rest = manifest.inputs.model_copy(update=dict.fromkeys(inputs))
    return recipe(manifest.model_copy(update={"inputs": rest}), known)


def stored_recipe(member: Manifest) -> str:
    """For a member that was made apart from its system, and so maybe from another training exam."""
    return digest([recipe(member), member.inputs.train, group_key(member)])


def group_key(manifest: Manifest) -> str | None:
    """Equal for runs whose unseen inputs are said to be equal: by a label, or by one experiment."""
    if not is_unseen(manifest):
        return None
    return f"label {manifest.label}" if manifest.label else manifest.origin or manifest.identity


def is_on_own_corpus(manifest: Manifest) -> bool:
    """Whether its index is the one that its dataset brought. Once edited, that gains a hash."""
    return manifest.dataset in (manifest.index, re.sub(r"-[0-9a-f]{8}$", "", manifest.index or ""))


TOKEN_COUNTS = ("input tokens", "output tokens")


class Tokens(NamedTuple):
    input: int
    output: int


def tokens(manifest: Manifest) -> Tokens | None:
    if members := manifest.member_usage:
        return Tokens(members.input, members.output)
    counts = [manifest.counts, manifest.rotation.counts if manifest.rotation else {}]
    used = Tokens(*(sum(each.get(name, 0) for each in counts) for name in TOKEN_COUNTS))
    return used if any(used) else None


def cost(manifest: Manifest) -> float | None:
    """In the currency of the setting `price`, which is per million tokens in and out."""
    match tokens(manifest), manifest.settings.get("price"):
        case Tokens(sent, received), [int() | float() as price_in, int() | float() as price_out]:
            return (sent * price_in + received * price_out) / 1e6
    return manifest.member_usage.cost if manifest.member_usage else None


def total_usage(members: Iterable[Manifest]) -> Usage | None:
    """Of their runs on the exam, in the given order. It has a cost if each that asks has one."""
    alone = (member.model_copy(update={"rotation": None}) for member in members)
    asked = [(used, cost(member)) for member in alone if (used := tokens(member))]
    if not asked:
        return None
    costs = [own for _, own in asked if own is not None]
    return Usage(
        input=sum(used.input for used, _ in asked),
        output=sum(used.output for used, _ in asked),
        cost=sum(costs) if len(costs) == len(asked) else None,
    )
