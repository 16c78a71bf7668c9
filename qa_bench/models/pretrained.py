"""Pretrained models, named as on the Hugging Face Hub or by a folder."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from qa_bench.errors import QABenchError, require_extra
from qa_bench.files.hashing import digest_path
from qa_bench.parts.declaration import Provenance
from qa_bench.progress import log

_ROOT_FILES = ("config.json", "modules.json")
"""A model has one of these. One of static vectors has only the second."""


@dataclass(frozen=True)
class Model:
    """A folder, or a Hub repository pinned to one commit."""

    name: str
    commit: str | None = None

    @property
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


def classifies(config: Any) -> bool:
    """Whether a transformers config is of a model with a scoring layer, as a cross-encoder is."""
    return any("SequenceClassification" in name for name in config.architectures or ())


def scores_pairs(model: Model) -> bool:
    """Whether it is a cross-encoder, and not an encoder. What is neither is refused."""
    from transformers import AutoConfig
    from transformers.utils import cached_file

    def has(file: str) -> bool:
        with suppress(OSError):
            return bool(cached_file(model.name, file, revision=model.commit))
        return False

    with loading(model):
        config = has("config.json") and AutoConfig.from_pretrained(
            model.name, revision=model.commit
        )
    if config and classifies(config) and config.num_labels == 1:
        return True
    # The loaders would give any other model a scoring layer of random numbers, or pool its states.
    if (config and classifies(config)) or not has("modules.json"):
        raise QABenchError(
            f"{model.name} does not score a pair of texts. Name a cross-encoder, such as "
            "cross-encoder/ms-marco-MiniLM-L6-v2, or an encoder of sentence-transformers."
        )
    return False


def _first_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")[:300]
