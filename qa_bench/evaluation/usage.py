"""What a run asked of a language model, over every rotation of the options."""

from collections.abc import Iterable
from typing import NamedTuple

from qa_bench.run import Manifest, Usage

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
