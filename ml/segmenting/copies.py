"""Finds held-out clips in a long recording by their sound, however they were trimmed or encoded again.

The prints are Haitsma and Kalker's: a bit for whether the difference between two bands rises or falls.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft

from ml.audio.decode import SAMPLE_RATE

_WINDOW, _HOP, _LAG = 4096, 256, 2
_BAND_EDGES = (
    (np.geomspace(300, 3000, 34) * _WINDOW / SAMPLE_RATE).round().astype(int)
)  # a telephone has them
_CHUNK = 10 * SAMPLE_RATE
_LEAST_PRINTS = 60  # a second: shorter clips agree by chance
_MOST_WRONG_BITS = 0.25
_LEAST_BITS = 6  # silence and steady tones have few of one value


def prints(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """32 bits for every 16 ms."""
    found, slopes = [np.empty(0, np.uint32)], np.empty((0, len(_BAND_EDGES) - 2), np.float32)
    for frames in _frames(blocks):
        power = np.abs(rfft(frames * np.hanning(_WINDOW).astype(np.float32))[:, : _BAND_EDGES[-1]]) ** 2
        slopes = np.concatenate([slopes[-_LAG:], np.diff(np.add.reduceat(power, _BAND_EDGES[:-1], axis=1))])
        found.append(np.packbits(slopes[_LAG:] > slopes[:-_LAG], axis=1).view(np.uint32)[:, 0])
    return np.concatenate(found)


@dataclass(frozen=True)
class HeldOut:
    """The prints of some clips, end to end."""

    prints: np.ndarray
    starts: np.ndarray  # of each clip, and the end of the last
    order: np.ndarray  # that sorts the prints

    @classmethod
    def of(cls, clips: Iterable[np.ndarray]) -> "HeldOut":
        each = [np.empty(0, np.uint32), *(prints([clip]) for clip in clips)]
        joined = np.concatenate(each)
        return cls(joined, np.cumsum(list(map(len, each))), np.argsort(joined, kind="stable"))

    def first_in(self, recording: np.ndarray) -> int | None:
        """The number of a clip that the recording's prints hold. One equal print says where to compare."""
        if not len(self.prints):
            return None
        places = self.order[np.searchsorted(self.prints, recording, sorter=self.order) % len(self.order)]
        telling = abs(np.bitwise_count(recording).astype(int) - 16) <= 16 - _LEAST_BITS
        for moment in np.flatnonzero((self.prints[places] == recording) & telling):
            clip = int(np.searchsorted(self.starts, places[moment], "right")) - 1
            before = min(moment, places[moment] - self.starts[clip])
            size = before + min(len(recording) - moment, self.starts[clip + 1] - places[moment])
            ours, theirs = self.prints[places[moment] - before :][:size], recording[moment - before :][:size]
            if size >= _LEAST_PRINTS and np.bitwise_count(ours ^ theirs).mean() < 32 * _MOST_WRONG_BITS:
                return clip
        return None


def _frames(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    held, count = [np.empty(0, np.float32)], 0
    for block in blocks:
        held.append(block)
        if (count := count + len(block)) >= _CHUNK:
            samples = np.concatenate(held)
            yield (frames := sliding_window_view(samples, _WINDOW)[::_HOP])
            held = [samples[len(frames) * _HOP :]]
            count = len(held[0])
    if count >= _WINDOW:
        yield sliding_window_view(np.concatenate(held), _WINDOW)[::_HOP]
