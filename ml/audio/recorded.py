"""Speech that stays in the user's recordings until a model needs it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from ml.audio.clips import read_clips
from ml.audio.fbank import MEL_BINS, filterbank, frame_count
from ml.audio.spans import sample_count
from ml.cores import across_cores

_RECORDINGS_AT_ONCE = 8
_CLIPS_AHEAD = 8


@dataclass(frozen=True)
class RecordedSpeech:
    """Some rows of a table of clips. Filterbanks have 16 bits, whether they are cached or not."""

    clips: pa.Table
    rows: np.ndarray
    cached: tuple[pa.ChunkedArray, np.ndarray] | None = None

    @classmethod
    def of(cls, clips: pa.Table) -> "RecordedSpeech":
        return cls(clips.combine_chunks(), np.arange(len(clips)))

    @property
    def seconds(self) -> np.ndarray:
        seconds: np.ndarray = self.clips["duration"].take(self.rows).to_numpy()
        return seconds

    def take(self, indices: np.ndarray) -> "RecordedSpeech":
        return replace(self, rows=self.rows[indices])

    def samples(self) -> list[np.ndarray]:
        """Read in the table's order, in which a recording's segments share one decoding."""
        rows, places = np.unique(self.rows, return_inverse=True)
        clips = list(read_clips(self.clips.take(rows)))
        return [clips[place] for place in places]

    def features(self) -> list[Tensor]:
        if not self.cached:
            return [filterbank(clip).half().float() for clip in self.samples()]
        values, places = self.cached
        halves = (np.frombuffer(values[place].as_buffer(), np.float16) for place in places[self.rows])
        return [torch.from_numpy(half.reshape(-1, MEL_BINS).copy()).float() for half in halves]

    def names(self) -> list[str]:
        keys: list[str] = self.clips["key"].take(self.rows).to_pylist()
        return keys


def packed_filterbanks(clips: pa.Table) -> pa.Array:
    """Each clip's, as bytes. The cores share runs of whole recordings, and write straight into the result."""
    room = [frame_count(sample_count(seconds)) for seconds in clips["duration"].to_pylist()]
    starts = np.cumsum([0, *room], dtype=np.int64)
    halves, ends = np.empty((starts[-1], MEL_BINS), np.float16), starts[1:].copy()

    def fill(run: slice) -> None:
        for row, samples in enumerate(_read_ahead(read_clips(clips[run])), run.start):
            features = filterbank(samples)
            ends[row] = starts[row] + len(features)
            torch.from_numpy(halves[starts[row] : ends[row]]).copy_(features)

    across_cores(fill, _runs(clips["recording"]))
    if np.array_equal(ends, starts[1:]):
        return _cut_at(starts, halves)
    # A clip that overruns its recording has left a gap.
    with_gaps = _cut_at(np.column_stack([starts[:-1], ends]).ravel(), halves)
    return with_gaps.take(np.arange(0, len(with_gaps), 2))


def _read_ahead(clips: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """Decoding and filtering are a tenth faster in long turns than clip by clip."""
    while some := list(islice(clips, _CLIPS_AHEAD)):
        yield from some


def _runs(recordings: pa.ChunkedArray) -> list[slice]:
    if not len(recordings):
        return []
    changes = 1 + np.flatnonzero(pc.not_equal(recordings[1:], recordings[:-1]))
    bounds = [0, *changes[_RECORDINGS_AT_ONCE - 1 :: _RECORDINGS_AT_ONCE].tolist(), len(recordings)]
    return [slice(start, end) for start, end in pairwise(bounds)]


def _cut_at(frames: np.ndarray, halves: np.ndarray) -> pa.Array:
    """The bytes between each two of `frames`, uncopied."""
    offsets = frames * MEL_BINS * halves.itemsize
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(halves)]
    return pa.Array.from_buffers(pa.large_binary(), len(frames) - 1, buffers)
