"""Networks from the Hugging Face Hub or a folder: finding them, and running them quickly."""

import ctypes
import json
import logging
import platform
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, Literal

from qa_bench.errors import QABenchError, require_extra
from qa_bench.files.hashing import digest_path
from qa_bench.parts.declaration import Provenance
from qa_bench.progress import log

Precision = Literal["float32", "bfloat16", "int8"]

_ROOT_FILES = ("config.json", "modules.json")
"""A model has one of these. One of static vectors has only the second."""
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@dataclass(frozen=True)
class Model:
    """A folder, or a Hub repository pinned to one commit."""

    name: str
    commit: str | None = None

    @cached_property
    def contents(self) -> str:
        """What stands for its weights in a cache key."""
        return self.commit or digest_path(Path(self.name))


def find_model(spec: str) -> Model:
    """The model that `spec` names: a folder, `owner/name` or `owner/name@revision`."""
    require_extra("neural", f"The model {spec}", "sentence_transformers")
    folder = Path(spec).expanduser() if spec.startswith("~/") else Path(spec)
    if folder.is_dir():
        if not any((folder / file).is_file() for file in _ROOT_FILES):
            raise QABenchError(f"The folder {spec} holds no model: it has no config.json.")
        return Model(str(folder))
    if spec.startswith(".") or folder.is_absolute() or folder.exists():
        raise QABenchError(f"There is no folder {spec}. A model is a folder, or a name on the Hub.")
    return _on_hub(spec)


def model_provenance(spec: str, *libraries: str) -> Provenance:
    """For the setting `model`: one from the Hub counts by its commit, a folder by its files."""
    model, libraries = find_model(spec), ("torch", "transformers", *libraries)
    if model.commit:
        return Provenance(libraries=libraries, models={spec: model.commit})
    return Provenance(libraries=libraries, files={"model": Path(model.name)})


@cache
def _on_hub(spec: str) -> Model:
    """Asked once, so that the commit in a run's identity is the commit that is loaded."""
    from huggingface_hub import hf_hub_download

    name, _, revision = spec.partition("@")
    errors = []
    for file in _ROOT_FILES:
        try:
            return Model(
                name, Path(hf_hub_download(name, file, revision=revision or None)).parent.name
            )
        except Exception as error:
            errors.append(error)
    raise QABenchError(
        f'The model "{spec}" is not a folder, and the Hugging Face Hub did not give it '
        f"({_first_line(errors[0])}). Write it as owner/name, and check your connection; a gated "
        "model needs HF_TOKEN."
    ) from errors[0]


@contextmanager
def loading(model: Model) -> Iterator[None]:
    """Keep the loader's chatter for --verbose, and turn its failures into a message."""
    from transformers.utils import logging as chatter

    if not log.isEnabledFor(logging.DEBUG):
        chatter.set_verbosity_error()
        chatter.disable_progress_bar()
    try:
        yield
    except QABenchError:
        raise
    except Exception as error:
        raise QABenchError(f"{model.name} cannot be loaded: {_first_line(error)}.") from error


def scores_pairs(model: Model) -> bool:
    """Whether it is a cross-encoder, and not an encoder."""
    saved = _saved(model, "config_sentence_transformers.json").get("model_type")
    return saved == "CrossEncoder" or has_head(model, "SequenceClassification")


def writes_text(model: Model) -> bool:
    """Whether it is a language model that nobody has made into an encoder."""
    heads = ("ConditionalGeneration", "CausalLM", "LMHead")
    return any(has_head(model, head) for head in heads) and not _saved(model, "modules.json")


def has_head(model: Model, head: str) -> bool:
    return any(head in name for name in _saved(model, "config.json").get("architectures") or ())


def _saved(model: Model, file: str) -> Any:
    from huggingface_hub import hf_hub_download

    with suppress(OSError, ValueError):
        path = hf_hub_download(model.name, file, revision=model.commit) if model.commit else None
        return json.loads(Path(path or Path(model.name, file)).read_bytes())
    return {}


def _first_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")[:300]


def best_device() -> Any:
    """The GPU, if PyTorch finds one."""
    import torch

    return torch.accelerator.current_accelerator(check_available=True) or "cpu"


def speed_up(network: Any, int8: Iterable[Any] = ()) -> None:
    """On x86, have oneDNN multiply the linear layers: those of `int8` in 8 bits, others as ever.

    PyTorch's own choice, MKL, gives the same floats, but at half the speed on AMD's processors.
    """
    import torch

    rounded, x86 = set(int8), torch.backends.cpu.get_cpu_capability().startswith("AVX")
    x86 = x86 and torch.backends.mkldnn.is_available()
    if rounded and platform.libc_ver()[0] == "glibc":
        # Rounding frees large tensors at every layer, and would fault their pages in again.
        for option, size in ((_M_TRIM_THRESHOLD, 256 << 20), (_M_MMAP_THRESHOLD, 32 << 20)):
            ctypes.CDLL(None).mallopt(option, size)
    for layer in network.modules():
        if type(layer) is torch.nn.Linear and layer in rounded:
            _round_to_int8(layer)
        elif (
            type(layer) is torch.nn.Linear
            and x86
            and layer.weight.is_cpu
            and layer.weight.dtype == torch.float32
        ):
            layer.forward = partial(_multiply, layer.weight, layer.bias)


def _multiply(weight: Any, bias: Any, states: Any) -> Any:
    import torch

    if states.shape[:-1].numel() < 32:  # too few to pay for laying the weights out anew
        return torch.nn.functional.linear(states, weight, bias)
    return torch.ops.mkldnn._linear_pointwise(states, weight, bias, "none", [], "")


def _round_to_int8(layer: Any) -> None:
    """Each token has a scale of its own, as has each row of weights.

    PyTorch's dynamic quantisation takes one scale for the whole batch, which the few huge
    activations of a language model use up. Rounding magnifies the last bit of the layer's input,
    which depends on the batch, so a prompt must pass through alone.
    """
    import torch

    # Weights take 7 bits: without VNNI, the sum of two 8-bit products overflows.
    weight, bias = layer.weight.detach(), layer.bias
    rows = weight.abs().amax(1).clamp_min(1e-12) / 63
    zeros = torch.zeros(len(weight), dtype=torch.long)
    packed = torch.ops.onednn.qlinear_prepack((weight / rows[:, None]).round().to(torch.int8), None)

    def forward(states: Any) -> Any:
        scales = states.abs().amax(-1, keepdim=True).clamp_min_(1e-12).div_(127)
        whole = (states / scales).add_(128.5).to(torch.uint8)
        products = torch.ops.onednn.qlinear_pointwise(
            whole, 1.0, 128, packed, rows, zeros, None, 1.0, 0, torch.float32, "none", [], ""
        ).mul_(scales)
        return products if bias is None else products.add_(bias)

    layer.forward, layer.weight = forward, None
