import copy

import numpy as np
import pytest
import torch

from ml.audio.speech import Waveforms
from ml.models.kinds import load_model
from ml.models.padding import Padded
from ml.models.transcriber import transcribe
from ml.speech_llm.prompt import Prompt
from ml.speech_llm.recogniser import SpeechLlm
from ml.speech_llm.settings import AdapterShape, LlamaShape, LoraShape
from ml.speech_llm.tiny_llama import train_tiny_llama
from ml.speech_llm.training import align_adapter, tune_projector, tune_with_lora, warm_start
from ml.training.loop import Trainer
from ml.training.settings import TrainingSettings

BRIEF = TrainingSettings(1, 0.01, 20, augment=False)


@pytest.fixture(scope="module")
def llm_folder(tunes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("llm")
    trainer = Trainer(0, lambda *point: None)
    train_tiny_llama(
        tunes.texts, LlamaShape(32, 2, 4), "ฟัง", TrainingSettings(250, 0.005, 10), trainer, folder
    )
    return folder


@pytest.fixture
def model(tune_reader, llm_folder):
    torch.manual_seed(0)
    return SpeechLlm.untrained(copy.deepcopy(tune_reader), llm_folder, AdapterShape(), "ฟัง", "float32")


def weights(model):
    parts = {"encoder": model.zipformer.model, "adapter": model.adapter, "projector": model.projector}
    values = {name: torch.nn.utils.parameters_to_vector(part.parameters()) for name, part in parts.items()}
    return values | {"llm": torch.nn.utils.parameters_to_vector(model.backbone.llm.parameters())}


def changed(model, train):
    before = weights(model)
    train()
    return {name for name, values in weights(model).items() if not torch.equal(values, before[name])}


def test_each_stage_trains_its_own_parts(model, tunes, trainer):
    assert changed(model, lambda: warm_start(model, tunes, BRIEF, trainer)) == {"adapter", "projector"}
    assert changed(model, lambda: align_adapter(model, tunes, BRIEF, trainer, 0)) == {"adapter", "projector"}
    stage2 = changed(model, lambda: tune_with_lora(model, LoraShape(2, 4), tunes, BRIEF, trainer, 0))
    assert stage2 == {"adapter", "projector", "llm"}
    model.theta = 0.9
    assert changed(model, lambda: tune_projector(model, tunes, BRIEF, trainer)) == {"projector"}


def test_it_learns_and_is_the_same_once_saved_and_in_any_batch(model, tunes, trainer, tmp_path):
    warm_start(model, tunes, TrainingSettings(30, 0.005, 5, False), trainer)
    tune_with_lora(model, LoraShape(8, 16), tunes, TrainingSettings(100, 0.003, 5, False), trainer, 0.1)
    texts = transcribe(model, tunes.speech)
    assert np.mean(np.array(texts) == tunes.texts) >= 0.9
    assert model.loops == 0

    model.save(tmp_path)
    loaded = load_model(tmp_path, precision="float32")
    torch.testing.assert_close(weights(loaded), weights(model))
    assert transcribe(loaded, tunes.speech, batch_size=1) == texts


@torch.no_grad()
def test_the_loss_is_transformers_own_over_the_transcript(model):
    backbone, texts = model.backbone, ["มาหมา", "ม้า"]
    clips = [torch.randn(3, 32), torch.randn(9, 32)]
    total = count = 0
    for clip, text in zip(clips, texts, strict=True):
        answer = [*backbone.tokeniser.encode(text), backbone.tokeniser.eos_token_id]
        parts = [backbone.embed(backbone.prompt.before), clip, backbone.embed(backbone.prompt.after + answer)]
        embeddings = torch.cat(parts)[None]
        labels = torch.tensor([[-100] * (embeddings.shape[1] - len(answer)) + answer])
        total += backbone.llm(inputs_embeds=embeddings, labels=labels).loss * len(answer)
        count += len(answer)
    torch.testing.assert_close(backbone.loss(Padded.of(clips), texts), total / count)


@torch.no_grad()
def test_decoding_sees_the_prompt_that_training_saw(model):
    seen, speech = [], Padded.of([torch.randn(5, 32)])
    model.backbone.llm.base_model.register_forward_pre_hook(
        lambda module, args, kwargs: seen.append(kwargs["inputs_embeds"]), with_kwargs=True
    )
    model.backbone.loss(speech, [""])
    model.backbone.write(speech, [1])
    torch.testing.assert_close(seen[0], seen[1])


@torch.no_grad()
def test_the_adapter_ignores_padding(model):
    clips = [torch.randn(frames, 32) for frames in (1, 7, 30)]
    for clip, together in zip(clips, model.embed(Padded.of(clips)).rows(), strict=True):
        torch.testing.assert_close(together, model.embed(Padded.of([clip])).values[0], atol=1e-5, rtol=0)


def test_a_looping_llm_gives_way_to_the_zipformer_and_silence_stays_silent(model, tunes):
    favourite = torch.nn.functional.one_hot(
        torch.tensor(model.backbone.spell("มา")[0]), len(model.backbone.tokeniser)
    )
    model.backbone.llm.lm_head.register_forward_hook(lambda module, args, logits: logits + 1e4 * favourite)
    assert transcribe(model, tunes.speech) == tunes.texts
    assert model.loops == len(tunes.texts)
    assert transcribe(model, Waveforms([np.zeros(16_000, np.float32)])) == [""]


def test_a_label_that_looks_like_a_stop_token_stays_text(model):
    assert not set(model.backbone.spell("มา</s>")) & set(model.backbone.prompt.stops)


def test_a_chat_template_frames_the_speech(model):
    tokeniser = model.backbone.tokeniser
    tokeniser.add_special_tokens({"additional_special_tokens": ["<end>"]})
    tokeniser.chat_template = (
        "{% for turn in messages %}[{{ turn.role }}]{{ turn.content }}<end>\n{% endfor %}"
    )
    prompt = Prompt.of(tokeniser, "ฟัง")
    assert tokeniser.decode(prompt.before) == "[system]ฟัง<end>\n[user]"
    assert tokeniser.decode(prompt.after) == "<end>\n[assistant]"
    assert tokeniser.convert_ids_to_tokens(prompt.stops) == ["<end>", "</s>"]
