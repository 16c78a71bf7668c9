"""Loading a local language model as its own kind."""

import transformers

from qa_bench.errors import QABenchError
from qa_bench.models.causal import CausalModel
from qa_bench.models.local import LocalModel
from qa_bench.models.pretrained import Model, loading
from qa_bench.models.seq2seq import Seq2SeqModel
from qa_bench.models.settings import LocalSettings


def load_model(model: Model, settings: LocalSettings) -> LocalModel:
    with loading(model):
        config = transformers.AutoConfig.from_pretrained(model.name, revision=model.commit)
        if any(name.endswith("ForMaskedLM") for name in config.architectures or ()):
            raise QABenchError(
                f"{model.name} fills in masks. reader needs a causal or sequence-to-sequence model."
            )
        return (Seq2SeqModel if config.is_encoder_decoder else CausalModel)(model, settings)
