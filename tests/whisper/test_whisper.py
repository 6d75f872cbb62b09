"""On the real whisper-tiny, which these tests download."""

import dataclasses
import json
import shutil

import numpy as np
import pytest
import torch
from transformers import WhisperFeatureExtractor

from ml.audio.decode import read_audio
from ml.audio.speech import Examples, Waveforms
from ml.errors import UserError
from ml.evaluation.cer import score
from ml.models.hub import fetch
from ml.models.kinds import load_model
from ml.models.transcriber import transcribe
from ml.training.settings import TrainingSettings
from ml.whisper.recogniser import WhisperRecogniser
from ml.whisper.tuning import tune_whisper
from ml.whisper.window import log_mels


@pytest.fixture(scope="module")
def whisper_tiny():
    try:
        return fetch("openai/whisper-tiny")
    except UserError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def short_clips(shared):
    folder = shared / "data/an4"
    rows = [json.loads(line) for line in (folder / "precise.jsonl").read_text().splitlines()]
    rows = [row for row in rows if 1 < row["duration"] < 2][:4]
    clips = [read_audio(folder / row["audio_filepath"]) for row in rows]
    return Examples(Waveforms(clips), [row["text"] for row in rows])


@pytest.fixture(scope="module")
def thai_clip(shared):
    return Waveforms([read_audio(min((shared / "data/cv-th").rglob("*.mp3")))])


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_the_language_is_forced(whisper_tiny, thai_clip, precision):
    thai, english = (
        transcribe(load_model(whisper_tiny, code, precision), thai_clip)[0] for code in ("th", "en")
    )
    assert np.mean(["ก" <= letter <= "๛" for letter in thai.replace(" ", "")]) > 0.8
    assert english != thai
    with pytest.raises(UserError, match="no language 'xx'"):
        load_model(whisper_tiny, "xx")


@torch.no_grad()
def test_decoding_is_transformers_own_even_if_the_checkpoint_forces_another_task(
    whisper_tiny, thai_clip, tmp_path
):
    plain = WhisperRecogniser.load(whisper_tiny, "th", "float32")
    (expected,) = plain.engine.model.generate(
        log_mels(plain.extractor, thai_clip, 30), language="th", task="transcribe"
    )
    shutil.copytree(whisper_tiny, tmp_path, dirs_exist_ok=True)
    old = json.loads((tmp_path / "generation_config.json").read_text())
    old = {key: old[key] for key in ("suppress_tokens", "begin_suppress_tokens")}
    (tmp_path / "generation_config.json").write_text(
        json.dumps(old | {"forced_decoder_ids": [[1, 50259], [2, 50358]]})
    )
    heard = transcribe(load_model(tmp_path, "th", "float32"), thai_clip)
    assert heard == [plain.text.tokeniser.decode(expected, skip_special_tokens=True).strip()]


@pytest.mark.parametrize(("bins", "window"), [(80, 30), (128, 2)])
def test_log_mels_are_the_extractors(bins, window):
    extractor, rng = WhisperFeatureExtractor(bins), np.random.default_rng(0)
    clips = [
        rng.normal(0, size, length).astype("f4") for size, length in ((0.3, 40_000), (1e-4, 900), (0, 5))
    ]
    expected = extractor(clips, sampling_rate=16_000, max_length=16_000 * window).input_features
    np.testing.assert_allclose(log_mels(extractor, Waveforms(clips), window), expected, atol=1e-5)


def test_noise_gets_no_words(whisper_tiny):
    noise = Waveforms([np.random.default_rng(0).normal(0, 0.02, 48_000).astype(np.float32)])
    gated = load_model(whisper_tiny, "th", "float32")
    assert transcribe(gated.model, noise) != [""]
    assert transcribe(gated, noise) == [""]


@torch.no_grad()
def test_int8_can_fill_the_decoder(whisper_tiny, thai_clip):
    whisper = WhisperRecogniser.load(whisper_tiny, "th", "int8")
    whisper.engine.suppressed.append(whisper.text.tokeniser.eos_token_id)
    (tokens,) = whisper.engine.decode(
        log_mels(whisper.extractor, thai_clip, 30), whisper.text.prompt, whisper.text.room
    )
    assert len(tokens) == whisper.text.room


def test_a_loop_is_cut_and_speech_that_fills_the_decoder_is_heard_in_pieces(whisper_tiny):
    whisper = WhisperRecogniser.load(whisper_tiny, "en", "float32")

    class Scripted:
        def __init__(self, *answers):
            self.answers = iter(answers)

        def decode(self, mels, prompt, limit):
            spell = whisper.text.tokeniser.encode
            return [spell(next(self.answers), add_special_tokens=False)[:limit] for _ in mels]

    speech = Waveforms([np.linspace(1, 0.1, 400_000, dtype=np.float32) * np.sin(np.arange(400_000))])
    looping = dataclasses.replace(whisper, engine=Scripted(" well" + " go on" * 400))
    assert transcribe(looping, speech) == ["well go on"]
    brisk = dataclasses.replace(whisper, engine=Scripted(" ".join(map(str, range(500))), "first", "second"))
    assert transcribe(brisk, speech) == ["first second"]


def test_tuning_on_a_short_window_survives_saving(whisper_tiny, short_clips, trainer, tmp_path):
    tune_whisper(
        whisper_tiny, "en", 2, tmp_path, short_clips, TrainingSettings(12, 1e-4, 8, False), trainer, True
    )
    for precision in ("float32", "int8"):
        loaded = load_model(tmp_path, "th", precision)
        assert loaded.max_seconds == 2
        assert score(short_clips.texts, transcribe(loaded, short_clips.speech)).cer == 0


@pytest.mark.parametrize("fits", [True, False])
def test_only_a_whisper_that_learnt_it_hears_each_clip_in_its_own_window(
    whisper_tiny, short_clips, trainer, tmp_path, fits
):
    tune_whisper(whisper_tiny, "en", 10, tmp_path, short_clips, TrainingSettings(0, 1, 8), trainer, fits)
    whisper, frames = load_model(tmp_path, "en", "float32").model, []
    whisper.engine.model.get_encoder().conv1.register_forward_pre_hook(
        lambda layer, inputs: frames.extend([inputs[0].shape[2]] * len(inputs[0]))
    )
    tone = np.sin(np.arange(160_000, dtype=np.float32))
    transcribe(whisper, Waveforms([tone[: int(16_000 * seconds)] for seconds in (0.5, 1.9, 10)]))
    assert sorted(frames) == ([100, 300, 1000] if fits else [1000] * 3)


def test_loading_short_windows_leaves_pytorch_its_cores(whisper_tiny):
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    WhisperRecogniser.load(whisper_tiny, "en", "int8", fits_window=True)
    after = torch.get_num_threads()
    torch.set_num_threads(before)
    assert after == 2
