"""Any audio file or array as 16 kHz mono samples."""

from collections.abc import Iterator
from functools import reduce
from itertools import chain
from pathlib import Path

import numpy as np
import soxr

from ml.audio.blocks import BLOCK_FRAMES, AudioError, Block
from ml.audio.codecs import stream_blocks
from ml.errors import UserError

SAMPLE_RATE = 16_000
MIX = -1  # in place of a channel's number: the mean of all channels

_RATES = range(1_000, 768_001)  # a header that states 1 Hz would turn a small file into gigabytes
_MAX_ARRAY_CHANNELS = 32


def read_audio(path: Path, channel: int = MIX) -> np.ndarray:
    """Float32 samples of one channel, or of their mix. Raises a UserError for a bad file."""
    return np.concatenate(list(stream_audio(path, channel)))


def stream_audio(path: Path, channel: int = MIX) -> Iterator[np.ndarray]:
    """`read_audio` in blocks, so that hours are never held whole."""
    return (block[:, 0] for block in stream_channels(path, [channel]))


def stream_array(samples: np.ndarray, rate: int) -> Iterator[np.ndarray]:
    """As `stream_audio`, for (frames,) or (frames, channels) of floats in [-1, 1] or of int16."""
    frames = samples[:, None] if samples.ndim == 1 else samples
    if frames.ndim != 2 or not 0 < frames.shape[1] <= _MAX_ARRAY_CHANNELS:
        raise UserError(
            f"An array shaped {samples.shape} is not audio. Give (frames,) or (frames, channels)."
        )
    if not (frames.dtype.kind == "f" or frames.dtype == np.int16) or not np.isfinite(frames).all():
        raise UserError("Samples must be finite floats in [-1, 1], or int16. Convert the array.")
    if rate not in _RATES:
        raise UserError(f"{rate} is not a sample rate. Give it in hertz, such as 16000.")
    scale = 2**15 if frames.dtype == np.int16 else 1
    blocks = (
        Block(frames[start : start + BLOCK_FRAMES].astype(np.float32) / scale, rate)
        for start in range(0, len(frames), BLOCK_FRAMES)
    )
    return (block[:, 0] for block in _resampled(blocks, rate, [MIX]))


def count_channels(path: Path) -> int:
    return int(next(stream_blocks(Path(path))).samples.shape[1])


def stream_channels(path: Path, channels: list[int], second: int = 0) -> Iterator[np.ndarray]:
    """Blocks of (samples, channels), from a whole second on: there every rate's samples meet."""
    early = min(second, 1)  # the resampler needs what came just before
    return _without_first(_stream_channels(path, channels, second - early), early * SAMPLE_RATE)


def _stream_channels(path: Path, channels: list[int], second: int) -> Iterator[np.ndarray]:
    blocks = stream_blocks(Path(path), second=second)
    if (first := next(blocks, None)) is None:
        return
    if max(channels) >= first.samples.shape[1]:
        raise AudioError(path, f"no channel {max(channels)} (channels count from 0)")
    if first.rate not in _RATES:
        raise AudioError(path, f"undecodable audio (a sample rate of {first.rate} Hz)")
    yield from _resampled(chain([first], blocks), first.rate, channels)


def _without_first(blocks: Iterator[np.ndarray], count: int) -> Iterator[np.ndarray]:
    for block in blocks:
        yield block[count:]
        count = max(0, count - len(block))


def _resampled(blocks: Iterator[Block], rate: int, channels: list[int]) -> Iterator[np.ndarray]:
    pieces = (_pick(block.samples, channels) for block in blocks)
    if rate == SAMPLE_RATE:
        yield from pieces
    else:
        resampler = soxr.ResampleStream(rate, SAMPLE_RATE, len(channels))
        yield from map(resampler.resample_chunk, pieces)
        yield resampler.resample_chunk(np.empty((0, len(channels)), np.float32), last=True)


def _pick(samples: np.ndarray, channels: list[int]) -> np.ndarray:
    if samples.shape[1] == len(channels) == 1:
        return samples
    return np.stack([_mixed(samples) if one == MIX else samples[:, one] for one in channels], axis=1)


def _mixed(samples: np.ndarray) -> np.ndarray:
    """Channel by channel: NumPy's `mean` is slow along a short axis."""
    return reduce(np.add, samples.T) / samples.shape[1]
