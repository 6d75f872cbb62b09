"""Draft decoding against transformers' own greedy search, on LLMs with random weights."""

import random

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from ml.speech_llm.backbone import Backbone
from ml.speech_llm.prompt import Prompt
from ml.speech_llm.search import Line, generate, write_greedily

SIZE = {"vocab_size": 24, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
GROUPED = {"intermediate_size": 32, "num_key_value_heads": 1, "head_dim": 16}


@pytest.fixture(params=["llama", "gpt2", "qwen3", "gemma3_text"])
def backbone(request):
    torch.manual_seed(0)
    sizes = SIZE | ({} if request.param == "gpt2" else GROUPED)
    config = AutoConfig.for_model(request.param, **sizes, initializer_range=0.5, tie_word_embeddings=False)
    return Backbone(AutoModelForCausalLM.from_config(config).eval(), None, Prompt([1, 2, 3], [4, 5], [6, 7]))


def passes_of(backbone):
    passes = []
    backbone.opening()
    backbone.llm.base_model.register_forward_pre_hook(lambda *_: passes.append(1))
    return passes


def spoilt(tokens, rng):
    tokens = list(tokens or [9, 9, 9])
    for _ in range(rng.randint(0, 3)):
        place = rng.randint(0, len(tokens))
        tokens[place : place + rng.randint(0, 3)] = rng.choices(range(8, 24), k=rng.randint(0, 3))
    return tokens


def test_any_draft_and_any_batch_give_the_greedy_text(backbone):
    rng = random.Random(0)
    speech = [torch.randn(rng.choice([1, 2, 3, 5, 30]), 32) for _ in range(40)]
    limits = [rng.choice([1, 4, 40, 40]) for _ in speech]
    alone = [generate(backbone, [clip], [limit], 1)[0] for clip, limit in zip(speech, limits, strict=True)]
    assert None in alone
    assert sum(len(tokens or ()) > 3 for tokens in alone) > 2
    assert write_greedily(backbone, speech, [[]] * 40, limits, speculate=False) == alone
    for _ in range(3):
        assert write_greedily(backbone, speech, [spoilt(tokens, rng) for tokens in alone], limits) == alone


def test_a_right_draft_takes_one_pass_and_a_wrong_token_few_more(backbone):
    speech = list(torch.randn(40, 4, 32))
    texts = write_greedily(backbone, speech, [[]] * 40, [17] * 40)
    clip, text = max(zip(speech, texts, strict=True), key=lambda pair: len(pair[1] or ()))
    passes = passes_of(backbone)
    assert len(text) > 6
    assert write_greedily(backbone, [clip], [text], [60]) == [text]
    assert len(passes) == 1
    assert write_greedily(backbone, [clip], [[*text[:2], 0, *text[3:]]], [60]) == [text]
    assert len(passes) - 1 in (2, 3)  # where a token repeats, the place in the draft is ambiguous


@pytest.mark.parametrize(
    ("written", "rest"), [("กขง", "จ"), ("กฃ", "คงจ"), ("กขมค", "งจ"), ("กขคงจ", ""), ("", "กขคงจ")]
)
def test_the_place_in_a_draft_of_bytes_is_found_again(written, rest):
    line = Line(list("กขคงจ".encode()), 99)
    line.extend(list(written.encode()))
    assert bytes(line.guesses()).decode() in (rest, "ง" + rest)  # a changed letter may be a dropped one


def test_a_bonus_draws_the_text_to_the_draft_with_speculation_or_without(backbone):
    rng, speech, limits = random.Random(1), list(torch.randn(30, 3, 32)), [30] * 30
    drafts = [spoilt(tokens, rng) for tokens in write_greedily(backbone, speech, [[]] * 30, limits)]
    accepted = []
    for bonus in (0, 3, 1000):
        texts = write_greedily(backbone, speech, drafts, limits, True, bonus)
        assert texts == write_greedily(backbone, speech, drafts, limits, False, bonus)
        accepted.append(sum(text == draft for text, draft in zip(texts, drafts, strict=True)))
    assert accepted[0] < accepted[2] == sum(len(draft) < 30 for draft in drafts)
