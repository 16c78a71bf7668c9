"""Pretrained models: finding them, loading them and asking them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qa_bench.models.language_model import Decoding, LanguageModel, ModelSettings
    from qa_bench.parts.declaration import Context


def open_model(
    settings: "ModelSettings", context: "Context", decoding: "Decoding"
) -> "LanguageModel":
    """The language model that the settings name. Only a local one imports PyTorch."""
    if settings.endpoint:
        from qa_bench.models.endpoint import Endpoint

        return Endpoint(settings, context, decoding)
    from qa_bench.models.local import load_model

    return load_model(settings, context, decoding)
