"""On the real whisper-tiny, which these tests download."""

import json

import numpy as np
import pytest

from ml.audio.decode import read_audio
from ml.audio.speech import Examples, Waveforms
from ml.errors import UserError
from ml.evaluation.cer import score
from ml.models.hub import fetch
from ml.models.kinds import load_model
from ml.models.transcriber import transcribe
from ml.training.settings import TrainingSettings
from ml.whisper.recogniser import WhisperRecogniser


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


def test_the_language_is_forced(whisper_tiny, shared):
    clip = read_audio(min((shared / "data/cv-th").rglob("*.mp3")))
    thai, english = (
        transcribe(load_model(whisper_tiny, code), Waveforms([clip]))[0] for code in ("th", "en")
    )
    assert np.mean(["ก" <= letter <= "๛" for letter in thai.replace(" ", "")]) > 0.8
    assert english != thai
    with pytest.raises(UserError, match="no language 'xx'"):
        load_model(whisper_tiny, "xx")


def test_tuning_on_a_short_window_survives_saving(whisper_tiny, short_clips, trainer, tmp_path):
    whisper = WhisperRecogniser.load(whisper_tiny, "en", "float32")
    whisper.shorten_window(1.9)
    whisper.train(short_clips, TrainingSettings(12, 1e-4, 8, augment=False), trainer)
    whisper.save(tmp_path)
    loaded = load_model(tmp_path)
    assert (loaded.max_seconds, loaded.language) == (2, "en")
    assert score(short_clips.texts, transcribe(loaded, short_clips.speech)).cer == 0
