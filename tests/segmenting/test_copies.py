import json

import numpy as np
import pytest

from ml.audio.decode import read_audio
from ml.audio.degrading import through_a_codec
from ml.segmenting.copies import HeldOut, prints


@pytest.fixture(scope="module")
def clips(shared):
    """A few speakers, who say much the same words again and again."""
    rows = map(json.loads, (shared / "data/an4/dev.jsonl").read_text().splitlines())
    return [read_audio(shared / "data/an4" / row["audio_filepath"]) for row in rows if row["duration"] > 2][
        :40
    ]


def test_a_trimmed_quieter_lossy_copy_is_found_and_other_speech_is_not(clips):
    recording, others = prints(clips[::2]), clips[1::2]
    assert HeldOut.of(others).first_in(recording) is None
    rng = np.random.default_rng(0)
    copies = [through_a_codec(0.5 * clip[rng.integers(3000) :], rng) for clip in clips[:20:2]]
    assert [HeldOut.of([*others[:2], copy]).first_in(recording) for copy in copies] == [2] * 10


def test_silence_is_no_copy():
    silence = np.zeros(80_000, np.float32)
    assert HeldOut.of([silence]).first_in(prints([silence])) is None
