"""Any audio file as 16 kHz mono samples."""

from itertools import chain
from pathlib import Path

import numpy as np
import soxr

from ml.audio.codecs import AudioError, stream_blocks

SAMPLE_RATE = 16_000
MIX = -1  # in place of a channel's number: the mean of all channels


def read_audio(path: Path, channel: int = MIX) -> np.ndarray:
    """Float32 samples of one channel, or of their mix. Raises a UserError for a bad file."""
    return read_channels(path, [channel])[0]


def read_channels(path: Path, channels: list[int]) -> np.ndarray:
    """Several channels from one decoding, shaped (channels, samples)."""
    blocks = stream_blocks(Path(path))
    first = next(blocks)
    if max(channels) >= first.samples.shape[1]:
        raise AudioError(path, f"no channel {max(channels)} (channels count from 0)")
    pieces = (_pick(block.samples, channels) for block in chain([first], blocks))
    if first.rate == SAMPLE_RATE:
        resampled = list(pieces)
    else:  # block by block, so that hours at 48 kHz are never held whole
        resampler = soxr.ResampleStream(first.rate, SAMPLE_RATE, len(channels))
        resampled = [resampler.resample_chunk(piece) for piece in pieces]
        resampled.append(resampler.resample_chunk(np.empty((0, len(channels)), np.float32), last=True))
    return np.ascontiguousarray(np.concatenate(resampled).T)


def _pick(samples: np.ndarray, channels: list[int]) -> np.ndarray:
    if samples.shape[1] == len(channels) == 1:
        return samples
    return np.stack([samples.mean(axis=1) if one == MIX else samples[:, one] for one in channels], axis=1)
