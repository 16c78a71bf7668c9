"""Sequence-to-sequence models, such as FLAN-T5. A prompt passes through the encoder once."""

from collections.abc import Sequence

import torch
from transformers.modeling_outputs import BaseModelOutput

from qa_bench.models.int8 import quantise
from qa_bench.models.local import Encoded, LocalModel
from qa_bench.models.pretrained import Model
from qa_bench.models.prompts import Prompt
from qa_bench.models.settings import LocalSettings

_PROJECTIONS = ("EncDecAttention.k", "EncDecAttention.v")


class Seq2SeqModel(LocalModel):
    auto_class = "AutoModelForSeq2SeqLM"

    def __init__(self, model: Model, settings: LocalSettings) -> None:
        super().__init__(model, settings)
        if self.int8:
            # The decoder stays in floats: it has little to do but project the encoder's output.
            encoder = set(self.network.get_encoder().modules())
            quantise(self.network, lambda name, m: m in encoder or name.endswith(_PROJECTIONS))

    def encode(self, prompt: Prompt) -> Encoded:
        # An answer of no tokens would be certain, so it stands as the end mark.
        nothing = (self.tokenizer.eos_token_id,)
        answers = tuple(answer or nothing for answer in self.tokens(prompt.answers))
        return Encoded(self.tokens([self.text(prompt)], marks=True)[0], answers)

    def score(self, prompts: Sequence[Encoded]) -> list[list[float]]:
        scores: dict[int, list[float]] = {}
        lengths = [len(e.prompt) + len(e.answers) * (max(map(len, e.answers)) - 1) for e in prompts]
        for batch in self.batches(lengths):
            scores |= zip(batch, self._score_batch([prompts[n] for n in batch]), strict=True)
        return [scores[n] for n in range(len(prompts))]

    def _score_batch(self, prompts: Sequence[Encoded]) -> list[list[float]]:
        mask = self.padded([[1] * len(encoded.prompt) for encoded in prompts])
        encoder = self.network.get_encoder()
        if self.int8:
            alone = [encoder(self.padded([e.prompt])).last_hidden_state[0] for e in prompts]
            states = torch.nn.utils.rnn.pad_sequence(alone, batch_first=True)
        else:
            ids = self.padded([encoded.prompt for encoded in prompts])
            states = encoder(ids, attention_mask=mask).last_hidden_state
        # Answers that differ only in their last token, as letters do, share a row of the decoder.
        leads = dict.fromkeys((n, a[:-1]) for n, e in enumerate(prompts) for a in e.answers)
        rows = {lead: row for row, lead in enumerate(leads)}
        owners = [owner for owner, _ in leads]
        start = self.network.generation_config.decoder_start_token_id
        logits = self.network(
            encoder_outputs=BaseModelOutput(last_hidden_state=states[owners]),
            attention_mask=mask[owners],
            decoder_input_ids=self.padded([(start, *lead) for _, lead in leads]),
            use_cache=False,
        ).logits
        chances = torch.log_softmax(logits.float(), -1)  # (rows, steps, vocabulary)
        return [
            [chances[rows[n, a[:-1]], range(len(a)), list(a)].sum().item() for a in e.answers]
            for n, e in enumerate(prompts)
        ]
