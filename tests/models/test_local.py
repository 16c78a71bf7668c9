"""Batched, packed scoring against the networks themselves, run on one answer at a time."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qa_bench.files.cache import Cache
from qa_bench.models.language_model import Decoding, ModelSettings
from qa_bench.parts.declaration import Context

pytest.importorskip("sentence_transformers", reason="needs the neural extra")

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from qa_bench.errors import QABenchError
from qa_bench.models.language_model import Prompt
from qa_bench.models.local import load_model
from qa_bench.models.pretrained import find_model

WORDS = ["ice", "rock", "melts", "in", "the", "old", "grey", "and", "snow", "spring", "A", "B"]
SMALL = {"vocab_size": 20, "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
LLAMA = SMALL | {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "initializer_range": 0.5,
}
GPT = SMALL | {"n_layer": 2, "n_head": 2, "initializer_range": 0.5}
NETWORKS = {
    "llama": LLAMA | {"max_position_embeddings": 64},
    "gpt2": GPT | {"n_embd": 16, "n_positions": 64},
    "mistral": LLAMA | {"sliding_window": 8},
    "gemma2": LLAMA | {"head_dim": 8, "final_logit_softcapping": 2.0},
    "bloom": GPT | {"hidden_size": 16},
    "mpt": SMALL | {"d_model": 16, "n_heads": 2, "n_layers": 2, "initializer_range": 0.5},
    "t5": SMALL
    | {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 2, "decoder_start_token_id": 0},
}

phrases = st.lists(st.sampled_from(WORDS), min_size=1, max_size=6).map(" ".join)
prompts = st.tuples(phrases, st.lists(phrases, min_size=2, max_size=5).map(tuple)).map(
    lambda parts: Prompt(*parts)
)


def save_model(folder, kind, auto_class):
    vocabulary = {word: n for n, word in enumerate(["<pad>", "<s>", "</s>", "<unk>", *WORDS])}
    words = Tokenizer(models.WordLevel(vocabulary, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    template = {"t5": "$A </s>", "gpt2": "$A"}.get(kind, "<s> $A")
    words.post_processor = processors.TemplateProcessing(template, None, [("<s>", 1), ("</s>", 2)])
    marks = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, **marks).save_pretrained(folder)
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **NETWORKS.get(kind, LLAMA))
    auto_class.from_config(config).save_pretrained(folder)
    return find_model(str(folder))


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """Networks of each kind with random weights, loaded from folders."""
    loaded = {}
    for kind in NETWORKS:
        name = "AutoModelForSeq2SeqLM" if kind == "t5" else "AutoModelForCausalLM"
        model = save_model(tmp_path_factory.mktemp(kind), kind, getattr(transformers, name))
        loaded[kind] = load(
            model,
        )
    return loaded


@torch.inference_mode()
def plain_score(model, text, answer):
    prompt = model.tokenizer(text)["input_ids"]
    target = model.tokenizer(answer, add_special_tokens=False)["input_ids"]
    if model.network.config.is_encoder_decoder:
        ids, labels = prompt, target
    else:
        ids, labels = prompt + target, [-100] * len(prompt) + target
    ids, labels = (torch.tensor([row], device=model.device) for row in (ids, labels))
    return -model.network(input_ids=ids, labels=labels).loss.item() * len(target)


@pytest.mark.parametrize("kind", NETWORKS)
@settings(max_examples=8)
@given(batch=st.lists(prompts, min_size=1, max_size=4))
def test_scores_are_the_networks_own_loss_whatever_the_batch(tiny, kind, batch):
    for prompt, found in zip(batch, tiny[kind].likelihoods(batch), strict=True):
        expected = [plain_score(tiny[kind], prompt.text, answer) for answer in prompt.answers]
        assert found.log_probabilities == pytest.approx(expected, rel=1e-4, abs=1e-4)
        assert found.tokens == [len(answer.split()) for answer in prompt.answers]


@pytest.mark.parametrize(("kind", "read"), [("llama", 7 + 3), ("gpt2", 6 + 3), ("t5", 7)])
def test_a_prompt_is_read_once_for_all_its_options(tiny, kind, read):
    model, sizes = tiny[kind], []
    prompt = Prompt("the old ice melts in spring", ("old ice", "grey rock", "the snow"))
    model.likelihoods([prompt])
    first = model.network.get_encoder() if kind == "t5" else model.network
    embedding = first.get_input_embeddings()
    with embedding.register_forward_pre_hook(lambda _, ids: sizes.append(ids[0].numel())):
        model.likelihoods([prompt])
    assert sizes[0] == read
    assert len(sizes) == 1 or kind == "t5"


@pytest.mark.parametrize("kind", ["llama", "t5"])
def test_equal_answers_tie_and_an_empty_one_is_not_certain(tiny, kind):
    (found,) = tiny[kind].likelihoods([Prompt("ice", ("old rock", "snow", "old rock", ""))])
    first, _, again, empty = found.log_probabilities
    assert first == again
    assert empty < 0


def test_a_long_prompt_keeps_its_end(tiny):
    text = " ".join(["rock"] * 100 + ["ice", "melts"])
    kept = " ".join(text.split()[-62:])
    long, short = tiny["gpt2"].likelihoods([Prompt(t, ("in spring", "A")) for t in (text, kept)])
    assert (long.cut, short.cut) == (True, False)
    assert long.log_probabilities == pytest.approx(short.log_probabilities, abs=1e-4)


def test_an_answer_longer_than_the_model_is_cut(tiny):
    (found,) = tiny["gpt2"].likelihoods([Prompt("ice", ("rock " * 100, "old snow"))])
    assert (found.cut, found.tokens) == (True, [32, 2])


def test_a_mark_in_a_question_stays_text(tiny):
    model = tiny["llama"]
    assert model.tokenizer.eos_token_id not in model.encode(Prompt("ice </s> rock", ("A",))).prompt


def test_bfloat16_gives_nearly_the_same_scores(tiny):
    half = load(find_model(tiny["llama"].network.name_or_path), precision="bfloat16")
    prompt = Prompt("ice melts in", ("the spring", "old grey rock"))
    (rough,), (exact,) = half.likelihoods([prompt]), tiny["llama"].likelihoods([prompt])
    assert rough.log_probabilities != exact.log_probabilities
    assert rough.log_probabilities == pytest.approx(exact.log_probabilities, rel=0.05)


@pytest.mark.parametrize(
    ("auto_class", "message"),
    [("AutoModelForMaskedLM", "fills in masks"), ("AutoModel", "is no language model")],
)
def test_an_encoder_is_refused(tmp_path, auto_class, message):
    with pytest.raises(QABenchError, match=message):
        load(
            save_model(tmp_path, "bert", getattr(transformers, auto_class)),
        )


def test_damaged_weights_are_named(tmp_path):
    model = save_model(tmp_path, "llama", transformers.AutoModelForCausalLM)
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(QABenchError, match="cannot be loaded"):
        load(
            model,
        )


def load(model, **settings):
    context = Context(cache=Cache(Path(model.name)))
    return load_model(ModelSettings(model=model.name, **settings), context, Decoding(0))
