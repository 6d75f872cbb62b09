import numpy as np
import pytest

from ml.audio.speech import Waveforms
from ml.errors import UserError
from ml.models.folder import write_description
from ml.models.kinds import load_model
from ml.models.transcriber import hear_each, transcribe
from ml.text.loops import without_loop


class Stopwatch:
    """Writes each clip's length in samples."""

    max_seconds = 2.0

    def transcribe_batch(self, batch):
        return [str(len(clip)) for clip in batch.samples()]


def noise(samples):
    return np.random.default_rng(samples).normal(0, 0.1, samples).astype(np.float32)


@pytest.mark.parametrize("batch_size", [None, 1, 2])
def test_order_is_kept_and_silence_gets_no_text(batch_size):
    clips = [noise(8000), np.zeros(16_000, np.float32), noise(30_000), noise(0), noise(300)]
    assert transcribe(Stopwatch(), Waveforms(clips), batch_size) == ["8000", "", "30000", "", "300"]


def test_each_clip_is_heard_though_its_batch_does_not_fit():
    def hear(batch):
        if len(batch.seconds) > 2:
            raise MemoryError
        return list(map(len, batch.samples()))

    lengths = [500, 9000, 700, 8000, 600]
    assert dict(hear_each(hear, Waveforms(list(map(noise, lengths))))) == dict(enumerate(lengths))


def test_a_long_clip_is_heard_whole():
    (text,) = transcribe(Stopwatch(), Waveforms([noise(200_000)]))
    lengths = list(map(int, text.split()))
    assert sum(lengths) == 200_000
    assert max(lengths) <= 32_000


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("ไปตลาดมามามามาม", "ไปตลาดมา"),
        ("go on and on and on and on an\ufffd", "go on and"),
        ("no no, that is all", "no no, that is all"),
        ("", ""),
    ],
)
def test_a_loop_is_cut_after_its_first_turn(text, left):
    assert without_loop(text) == left


def test_a_folder_without_a_usable_model_is_named(tmp_path):
    (tmp_path / "model.json").write_text('{"format": "layers-model"}')  # another tool's
    with pytest.raises(UserError, match="holds no model"):
        load_model(tmp_path)
    write_description(tmp_path, "zipformer", format_version=99)
    with pytest.raises(UserError, match="newer EThai-ASR"):
        load_model(tmp_path)
