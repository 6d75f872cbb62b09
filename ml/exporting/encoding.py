"""A clip's samples as the bytes of an audio file."""

import io
from pathlib import Path

import numpy as np
import soundfile

from ml.audio.decode import SAMPLE_RATE

_FULL_SCALE = 2**15


def encode(samples: np.ndarray, pcm16: bool, container: str = "WAV") -> bytes:
    """16 bits in `container` if that loses nothing, or if `pcm16` allows the loss. Otherwise a float WAV."""
    file = io.BytesIO()
    scaled = samples * _FULL_SCALE
    rounded = scaled.round().clip(-_FULL_SCALE, _FULL_SCALE - 1)
    if pcm16 or np.array_equal(rounded, scaled):
        soundfile.write(file, rounded.astype(np.int16), SAMPLE_RATE, "PCM_16", format=container)
    else:
        soundfile.write(file, samples, SAMPLE_RATE, "FLOAT", format="WAV")
    return file.getvalue()


def write_wav(path: Path, samples: np.ndarray, pcm16: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode(samples, pcm16))
