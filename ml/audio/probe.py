"""What a recording holds, learnt by decoding all of it once."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from ml.audio.codecs import AudioError, stream_blocks


class Probe(NamedTuple):
    problem: str | None = None
    seconds: float | None = None
    channels: int | None = None
    file_hash: str | None = None
    sound_hash: str | None = None  # of the samples: the same for a WAV, its FLAC and a retagged copy


def probe(path: Path) -> Probe:
    sound = xxhash.xxh3_128()
    frames = 0
    try:
        for samples, rate in stream_blocks(path, wary=True):  # noqa: B007
            frames += len(samples)
            sound.update(np.ascontiguousarray(samples).data)
        return Probe(None, frames / rate, samples.shape[1], hash_file(path), sound.hexdigest())
    except AudioError as error:
        return Probe(error.reason)
    except OSError as error:
        return Probe(f"unreadable audio file ({error.strerror})")


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
