"""Stand-ins for Typhoon2: its size on the meta device, and its files at a tiny size."""

import copy
import shutil
from types import SimpleNamespace

import pytest
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import (
    AutoConfig,
    AutoTokenizer,
    GenerationConfig,
    GPT2Config,
    GPT2LMHeadModel,
    LlamaConfig,
    LlamaForCausalLM,
    PreTrainedTokenizerFast,
)

from ml.errors import UserError
from ml.models.kinds import load_model
from ml.models.padding import Padded
from ml.models.transcriber import transcribe
from ml.speech_llm.adapter import Adapter, Projector
from ml.speech_llm.backbone import Backbone, check_llm
from ml.speech_llm.prompt import Prompt
from ml.speech_llm.recogniser import SpeechLlm
from ml.speech_llm.search import write_greedily
from ml.speech_llm.settings import AdapterShape, LlmMemory, LoraShape, Wording
from ml.speech_llm.training import align_adapter, tune_projector, tune_with_lora
from ml.stages.creation import PROFILES
from ml.stages.params import read_settings
from ml.stages.settings import PretrainedLlm
from ml.stages.speech_llm import pin_llm
from ml.training.settings import TrainingSettings
from ml.training.team import Team

MARKS = [
    "<|begin_of_text|>",
    "<|end_of_text|>",
    "<|start_header_id|>",
    "<|end_header_id|>",
    "<|eom_id|>",
    "<|eot_id|>",
]
TEMPLATE = (
    "{{ bos_token }}{% for turn in messages %}<|start_header_id|>{{ turn.role }}<|end_header_id|>\n\n"
    "{% if loop.first %}Today: {{ strftime_now('%f') }}\n{% endif %}"
    "{{ turn.content | trim }}<|eot_id|>{% endfor %}"
)
BRIEF = TrainingSettings(1, 0.01, 20, augment=False, accumulate=2)


@pytest.fixture(scope="module")
def llama3(tmp_path_factory):
    """Saved in bfloat16, with three stop tokens, no pad token, sampling on and the time in its template."""
    folder = tmp_path_factory.mktemp("llama3")
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    inner = Tokenizer(models.BPE({letter: place for place, letter in enumerate(letters)}, []))
    inner.pre_tokenizer, inner.decoder = (
        pre_tokenizers.ByteLevel(add_prefix_space=False),
        decoders.ByteLevel(),
    )
    inner.add_special_tokens(MARKS)
    tokeniser = PreTrainedTokenizerFast(
        tokenizer_object=inner, bos_token=MARKS[0], eos_token=MARKS[1], chat_template=TEMPLATE
    )
    stops = tokeniser.convert_tokens_to_ids([MARKS[1], *MARKS[4:]])
    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=len(tokeniser),
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
    )
    llm = LlamaForCausalLM(config).bfloat16()
    llm.generation_config = GenerationConfig(eos_token_id=stops, do_sample=True, temperature=0.6)
    llm.save_pretrained(folder)
    tokeniser.save_pretrained(folder)
    return folder


def speech_llm(zipformer, llama3, folder, **memory):
    pin_llm(PretrainedLlm(kind="pretrained", name=str(llama3), memory=memory), folder, folder / "pinned")
    torch.manual_seed(0)
    return SpeechLlm.untrained(
        copy.deepcopy(zipformer), folder / "pinned", AdapterShape(), Wording("ฟัง"), "float32"
    )


def test_the_8b_model_trains_the_papers_parts(tunes):
    settings = read_settings(PROFILES / "paper.yaml").speech_llm
    config = LlamaConfig(
        vocab_size=128_256,
        hidden_size=4096,
        intermediate_size=14_336,
        num_hidden_layers=32,
        num_attention_heads=32,
        num_key_value_heads=8,
    )
    with torch.device("meta"):
        llm = LlamaForCausalLM(config).requires_grad_(False)
        projector = Projector(768, llm.get_input_embeddings().weight)
        model = SpeechLlm(None, Adapter(768, settings.adapter), projector, Backbone(llm, None, None), None)
    assert llm.num_parameters() == 8_030_261_248
    counts = []

    def count(name, module, *rest, **options):
        counts.append(sum(weight.numel() for weight in module.parameters() if weight.requires_grad))

    counter = SimpleNamespace(seed=0, team=Team(), train=count)
    align_adapter(model, tunes, settings.stage1, counter, settings.alignment_weight)
    model.merge_lora = lambda: llm.requires_grad_(False)  # meta tensors have no values to merge
    tune_with_lora(model, settings.lora, tunes, settings.stage2, counter, settings.alignment_weight)
    tune_projector(model, tunes, settings.stage2, counter)

    projector = 768 * 4096 + 4096
    adapter = 4 * (12 * 768**2 + 13 * 768) + 4 * 768
    lora = 32 * 64 * (2 * (4096 + 4096) + 2 * (4096 + 1024) + 3 * (4096 + 14_336))
    assert counts == [adapter + projector, adapter + projector + lora, projector]


def test_llama3s_template_and_stop_tokens_are_kept_without_its_weights(tune_reader, llama3, tmp_path):
    model = speech_llm(tune_reader, llama3, tmp_path)
    tokeniser, prompt = model.backbone.tokeniser, model.backbone.prompt
    assert tokeniser.decode(prompt.after) == "<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n"
    assert tokeniser.convert_ids_to_tokens(prompt.stops) == ["<|eot_id|>", "<|end_of_text|>", "<|eom_id|>"]
    assert model.backbone.llm.dtype == torch.float32
    model.save(tmp_path / "saved")
    assert load_model(tmp_path / "saved").backbone.prompt == prompt
    assert not list((tmp_path / "saved/llm").glob("*.safetensors"))


def test_logits_are_computed_for_the_label_alone(tune_reader, llama3, tmp_path):
    backbone, shapes = speech_llm(tune_reader, llama3, tmp_path).backbone, []
    backbone.llm.lm_head.register_forward_hook(
        lambda module, inputs, logits: shapes.append(logits.shape[:-1])
    )
    backbone.loss(Padded.of([torch.randn(50, 64), torch.randn(9, 64)]), ["abc", "d"])
    assert shapes == [(4 + 2,)]


def test_checkpointing_recomputes_and_changes_no_weight(tune_reader, llama3, tunes, trainer, tmp_path):
    results = {}
    for checkpointing in (False, True):
        model, calls = speech_llm(tune_reader, llama3, tmp_path, gradient_checkpointing=checkpointing), []
        prompt = results[False][2] if checkpointing else model.backbone.prompt
        model.backbone.prompt = prompt
        model.backbone.llm.model.layers[0].self_attn.register_forward_pre_hook(
            lambda *_, seen=calls: seen.append(1)
        )
        align_adapter(model, tunes, BRIEF, trainer, 0)
        results[checkpointing] = model.projector.linear.weight, len(calls), prompt
    torch.testing.assert_close(results[True][0], results[False][0])
    assert results[True][1] == 2 * results[False][1]


@pytest.mark.filterwarnings("error:.*autograd kernel was not registered")
def test_lora_trains_over_four_bits_and_loads_again(tune_reader, llama3, tunes, trainer, tmp_path):
    pytest.importorskip("bitsandbytes")
    model = speech_llm(tune_reader, llama3, tmp_path, four_bit=True)
    assert model.backbone.llm.model.layers[0].mlp.up_proj.weight.dtype == torch.uint8
    speech = Padded.of([torch.randn(9, 64)])
    before = model.backbone.loss(speech, tunes.texts[:1])
    tune_with_lora(model, LoraShape(4, 8), tunes, TrainingSettings(3, 0.01, 10, False), trainer, 0)
    after = model.backbone.loss(speech, tunes.texts[:1])
    assert after < before
    model.save(tmp_path / "saved")
    loaded = load_model(tmp_path / "saved", precision="float32")
    torch.testing.assert_close(loaded.backbone.loss(speech, tunes.texts[:1]), after)
    assert transcribe(loaded, tunes.speech) == transcribe(model, tunes.speech)


def test_an_llm_in_the_workspace_moves_with_it_and_may_not_change(tune_reader, llama3, tmp_path):
    shutil.copytree(llama3, tmp_path / "old/my llm")
    speech_llm(tune_reader, "my llm", tmp_path / "old").save(tmp_path / "old/saved")
    new = (tmp_path / "old").rename(tmp_path / "new")
    assert load_model(new / "saved").backbone.llm.name_or_path == str(new / "my llm")
    (new / "my llm/config.json").write_text("{}")
    with pytest.raises(UserError, match="my llm, which this model builds on, is gone or has changed"):
        load_model(new / "saved")


def test_a_template_without_a_system_turn_gets_the_instruction_from_the_user(llama3):
    tokeniser = AutoTokenizer.from_pretrained(llama3)
    tokeniser.chat_template = (
        "{% if messages[0].role == 'system' %}{{ raise_exception('No') }}{% endif %}" + TEMPLATE
    )
    assert tokeniser.decode(Prompt.of(tokeniser, "ฟัง").before).endswith("ฟัง\n")


def test_gpt2s_positions_are_not_overrun(llama3):
    tokeniser = AutoTokenizer.from_pretrained(llama3)
    torch.manual_seed(0)
    llm = GPT2LMHeadModel(
        GPT2Config(vocab_size=len(tokeniser), n_positions=24, n_embd=16, n_layer=1, n_head=2)
    )
    backbone, speech = (
        Backbone(llm.eval(), tokeniser, Prompt([1], [2], [3])),
        Padded.of([torch.randn(15, 16)]),
    )
    assert backbone.loss(speech, ["ก" * 20]).isfinite()
    room = backbone.room_after(speech.values[0])
    assert write_greedily(backbone, speech.rows(), [[9] * 60], [room]) == [None]
    with pytest.raises(UserError, match="max_clip_seconds"):
        backbone.room_after(torch.randn(30, 16))


@pytest.mark.parametrize("architecture", ["mamba", "jamba", "bloom", "recurrent_gemma", "qwen3_next"])
def test_an_llm_whose_clips_would_hear_one_another_is_refused(llama3, tmp_path, architecture):
    shutil.copytree(llama3, tmp_path, dirs_exist_ok=True)
    check_llm(tmp_path, LlmMemory())
    AutoConfig.for_model(architecture).save_pretrained(tmp_path)
    with pytest.raises(UserError, match="recurrent layers or ALiBi"):
        check_llm(tmp_path, LlmMemory())
