"""Linear layers in 8-bit integers, which a CPU multiplies about twice as fast as floats."""

from collections.abc import Callable
from typing import Any

import torch


class Int8Linear(torch.nn.Module):  # type: ignore[misc]
    """Each token has a scale of its own, as has each row of weights.

    PyTorch's dynamic quantisation takes one scale for the whole batch, which the few huge
    activations of a language model use up.
    """

    weight = None  # T5 looks at its layers' weights, to cast their input

    def __init__(self, layer: Any) -> None:
        super().__init__()
        weight = layer.weight.detach()
        # Weights take 7 bits: without VNNI, the sum of two 8-bit products overflows.
        self._scales = weight.abs().amax(1).clamp_min(1e-12) / 63
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        whole = (weight / self._scales[:, None]).round_().to(torch.int8)
        self._packed = torch.ops.onednn.qlinear_prepack(whole, None)
        self._bias = layer.bias

    def forward(self, states: Any) -> Any:
        scales = states.abs().amax(-1, keepdim=True).clamp_min_(1e-12).div_(127)
        whole = (states / scales).add_(128.5).to(torch.uint8)
        products = torch.ops.onednn.qlinear_pointwise(
            *(whole, 1.0, 128, self._packed, self._scales, self._zeros),
            *(None, 1.0, 0, torch.float32, "none", [], ""),
        ).mul_(scales)
        return products if self._bias is None else products.add_(self._bias)


def quantise(network: Any, chosen: Callable[[str, Any], bool]) -> None:
    """Replace the chosen linear layers.

    Their input must be the same to the last bit in any batch, since rounding to 8 bits magnifies
    that bit. So a prompt passes through them alone.
    """
    for name in [name for name, module in network.named_modules() if chosen(name, module)]:
        if isinstance(layer := network.get_submodule(name), torch.nn.Linear):
            network.set_submodule(name, Int8Linear(layer))
