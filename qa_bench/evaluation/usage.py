"""What a run asked of a language model, over every rotation of the options."""

from typing import NamedTuple

from qa_bench.run import Manifest

TOKEN_COUNTS = ("input tokens", "output tokens")


class Tokens(NamedTuple):
    input: int
    output: int


def tokens(manifest: Manifest) -> Tokens | None:
    counts = [manifest.counts, manifest.rotation.counts if manifest.rotation else {}]
    used = Tokens(*(sum(each.get(name, 0) for each in counts) for name in TOKEN_COUNTS))
    return used if any(used) else None


def cost(manifest: Manifest) -> float | None:
    """In the currency of the setting `price`, which is per million tokens in and out."""
    match tokens(manifest), manifest.settings.get("price"):
        case Tokens(sent, received), [int() | float() as price_in, int() | float() as price_out]:
            return (sent * price_in + received * price_out) / 1e6
    return None
