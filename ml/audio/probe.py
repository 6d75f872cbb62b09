"""What a recording holds, learnt by decoding all of it once."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from ml.audio.blocks import AudioError
from ml.audio.codecs import stream_blocks

DIFFER, CANCEL = "differ", "cancel"

_ALIKE_CORRELATION = 0.9
_CANCELLED_POWER = 0.1  # of the channels' own, left in their mix


class Probe(NamedTuple):
    problem: str | None = None
    seconds: float | None = None
    channels: int | None = None
    file_hash: str | None = None
    sound_hash: str | None = None  # of the samples: the same for a WAV, its FLAC and a retagged copy
    mixing: str | None = None  # DIFFER or CANCEL, unless the mix of the channels stands for them all


def probe(path: Path) -> Probe:
    sound = xxhash.xxh3_128()
    frames, products = 0, np.zeros(())
    try:
        for samples, rate in stream_blocks(path, wary=True):  # noqa: B007
            frames += len(samples)
            sound.update(np.ascontiguousarray(samples).data)
            if samples.shape[1] > 1 and products.shape[:1] in ((), samples.shape[1:]):
                products = products + samples.T @ samples
        mixing = _mixing(products)
        return Probe(None, frames / rate, samples.shape[1], hash_file(path), sound.hexdigest(), mixing)
    except AudioError as error:
        return Probe(error.reason)
    except OSError as error:
        return Probe(f"unreadable audio file ({error.strerror})")


def _mixing(products: np.ndarray) -> str | None:
    """From the sums of the products of each two channels."""
    if not products.any():
        return None
    powers = products.diagonal()
    if products.mean() < _CANCELLED_POWER * powers.mean() * 2 / len(powers):
        return CANCEL
    return DIFFER if (products <= _ALIKE_CORRELATION * np.sqrt(np.outer(powers, powers))).any() else None


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
