"""Speech that stays in the user's recordings until a model needs it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from ml.audio.clip_cache import map_clips
from ml.audio.clips import read_clips
from ml.audio.fbank import MEL_BINS, filterbank
from ml.cores import across_cores

_RECORDINGS_AT_ONCE = 8


@dataclass(frozen=True)
class RecordedSpeech:
    """Some rows of a table of clips. Filterbanks have 16 bits, whether they are cached or not."""

    clips: pa.Table
    rows: np.ndarray
    cached: tuple[pa.ChunkedArray, np.ndarray] | None = None

    @classmethod
    def of(cls, clips: pa.Table, cache: Path | None = None) -> "RecordedSpeech":
        cached = map_clips(clips, packed_filterbanks, cache, "filterbanks") if cache else None
        return cls(clips.combine_chunks(), np.arange(len(clips)), cached)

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
        if self.cached:
            values, places = self.cached
            packed = [values[place] for place in places[self.rows]]
        else:
            packed = list(_packed(self.samples()))
        halves = (np.frombuffer(clip.as_buffer(), np.float16).reshape(-1, MEL_BINS) for clip in packed)
        return [torch.from_numpy(half.copy()).float() for half in halves]

    def names(self) -> list[str]:
        keys: list[str] = self.clips["key"].take(self.rows).to_pylist()
        return keys


def packed_filterbanks(clips: pa.Table) -> pa.Array:
    """The cores share it by runs of whole recordings."""
    names = clips["recording"]
    changes = 1 + np.flatnonzero(pc.not_equal(names[1:], names[:-1])) if len(names) else np.arange(0)
    bounds = [0, *changes[_RECORDINGS_AT_ONCE - 1 :: _RECORDINGS_AT_ONCE].tolist(), len(clips)]
    runs = [clips[start:end] for start, end in pairwise(bounds)]
    return pa.concat_arrays(across_cores(lambda run: _packed(read_clips(run)), runs))


def _packed(clips: Iterable[np.ndarray]) -> pa.Array:
    return pa.array([filterbank(clip).half().numpy().tobytes() for clip in clips], pa.large_binary())
