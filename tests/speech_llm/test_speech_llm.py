import numpy as np
import pytest
import torch

from ml.audio.speech import Waveforms
from ml.compression.strategies import Compression
from ml.errors import UserError
from ml.files import read_json, write_json
from ml.models.decoding import Decoding
from ml.models.kinds import load_model
from ml.models.padding import Padded
from ml.models.transcriber import transcribe
from ml.speech_llm.prompt import Prompt
from ml.speech_llm.recogniser import SpeechLlm
from ml.speech_llm.search import write_greedily
from ml.speech_llm.settings import AdapterShape, LoraShape, Wording
from ml.speech_llm.training import align_adapter, tune_projector, tune_with_lora, warm_start
from ml.training.settings import TrainingSettings
from ml.zipformer.encoded import Encoded
from ml.zipformer.heads import Heads
from ml.zipformer.recogniser import ZipformerRecogniser

BRIEF = TrainingSettings(1, 0.01, 20, augment=False)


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
    model.compression = Compression("cosine", 0.9)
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
    backbone, texts = model.backbone, ["มาหมา", "ม้า", "มา", ""]
    clips = [torch.randn(frames, 32) for frames in (3, 19, 1, 2)]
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
    write_greedily(model.backbone, speech.rows(), [[]], [1])
    torch.testing.assert_close(seen[0], torch.cat(seen[1:], dim=1))


@torch.no_grad()
def test_the_adapter_ignores_padding(model):
    clips = [torch.randn(frames, 32) for frames in (1, 7, 30)]
    for clip, together in zip(
        clips, model.embed(Encoded(model.zipformer, Padded.of(clips))).rows(), strict=True
    ):
        alone = model.embed(Encoded(model.zipformer, Padded.of([clip]))).values[0]
        torch.testing.assert_close(together, alone, atol=1e-5, rtol=0)


@pytest.mark.parametrize("heads", [Heads(), Heads(transducer=True, ctc=False)])
@torch.no_grad()
def test_a_hint_is_the_llms_embedding_of_the_piece_that_is_written(llm_folder, tiny_shape, tunes, heads):
    zipformer = ZipformerRecogniser.untrained(tiny_shape, tunes.texts, 32, 0, heads)
    (piece, *_), output = zipformer.pieces.encode("หมา")[::-1], zipformer.model
    (output.joiner.output_linear if heads.transducer else output.ctc_output[1]).bias[piece] = 100
    model = SpeechLlm.untrained(
        zipformer, llm_folder, AdapterShape(), Wording("ฟัง"), "float32", Compression("tokens", 0), hints=True
    )
    model.projector.linear.weight.zero_()
    tokens = model.backbone.tokeniser.encode(zipformer.spellings()[piece], add_special_tokens=False)
    expected = model.backbone.llm.get_input_embeddings().weight[tokens].mean(0)
    for clip in model.embed(Encoded.of(zipformer, tunes.speech)).rows():
        torch.testing.assert_close(clip, expected.expand_as(clip))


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


@pytest.mark.parametrize(
    "compression", [Compression("tokens", 0.5), Compression("merge", 0.9), Compression("convolution")]
)
def test_a_compressing_model_trains_from_scratch_and_loads_again(
    model, tunes, trainer, tmp_path, compression
):
    model = SpeechLlm.untrained(
        model.zipformer, model.llm_folder, AdapterShape(), Wording("ฟัง"), "float32", compression, hints=True
    )
    tune_with_lora(model, LoraShape(2, 4), tunes, BRIEF, trainer, 0.1)
    model.save(tmp_path)
    loaded, encoded = load_model(tmp_path, precision="float32"), Encoded.of(model.zipformer, tunes.speech)
    assert loaded.compression == compression
    assert (model.embed(encoded).lengths < encoded.frames.lengths).all()
    torch.testing.assert_close(loaded.embed(encoded), model.embed(encoded))


@pytest.mark.parametrize("theta", [None, 0.9])
def test_a_model_of_format_1_opens(model, tmp_path, theta):
    model.save(tmp_path)
    saved = read_json(tmp_path / "model.json")
    first = {key: saved[key] for key in ("kind", "adapter", "prompt", "lora")}
    write_json(tmp_path / "model.json", first | {"format_version": 1, "theta": theta})
    zipformer = read_json(tmp_path / "zipformer/model.json")
    del zipformer["shape"]["dropout"]
    write_json(tmp_path / "zipformer/model.json", zipformer | {"format_version": 1})
    assert load_model(tmp_path).compression == (theta and Compression("cosine", theta))


def test_decoding_options_change_a_copy_or_are_refused(model):
    model.compression = Compression("tokens", 0.5)
    assert Decoding("off", draft=False).applied_to(model).compression is None
    assert Decoding(theta=0.7).applied_to(model).compression == Compression("tokens", 0.7)
    assert Decoding(beam=3).applied_to(model).compression == model.compression == Compression("tokens", 0.5)
    assert (model.draft, model.beam) == (True, 1)
    for wrong in (
        Decoding("cosine"),
        Decoding("convolution"),
        Decoding("x"),
        Decoding(theta=2),
        Decoding("off", 0.5),
    ):
        with pytest.raises(UserError):
            wrong.applied_to(model)
    for wrong in (Decoding("cosine", 0.9), Decoding(beam=2)):
        with pytest.raises(UserError, match="Leave out"):
            wrong.applied_to(model.zipformer)


@pytest.mark.parametrize(
    ("text", "fell_back"), [("Sure! Here is a poem about the sea.", True), ("มา", False)]
)
def test_a_reply_to_the_speech_gives_way_to_the_zipformer(model, tunes, monkeypatch, text, fell_back):
    monkeypatch.setattr("ml.speech_llm.recogniser.write_greedily", lambda *_: [model.backbone.spell(text)])
    clip = tunes.speech.take(np.arange(1))
    assert model.write_batch(clip) == [
        (transcribe(model.zipformer, clip)[0] if fell_back else text, fell_back)
    ]
