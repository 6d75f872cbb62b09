"""What a worker does with a shard of clips. A job is sent to it once, and loads its model on first use."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
from torch import Tensor

from ml.audio.clips import read_clips
from ml.audio.recorded import RecordedSpeech
from ml.audio.shelf import Browser, Shelf
from ml.audio.speech import Featured, Speech, Waveforms
from ml.models.kinds import load_model
from ml.models.transcriber import Transcriber, transcribe

AUDIO_COLUMNS = ("key", "recording", "channel", "start", "duration")


def speech_of(clips: pa.Table, filterbanks: Shelf | None) -> RecordedSpeech:
    """With a shelf, the column `filterbank` has each clip's place on it."""
    cached = (Browser(filterbanks), clips["filterbank"].to_numpy()) if filterbanks else None
    return RecordedSpeech(clips.combine_chunks(), np.arange(len(clips)), cached)


@dataclass(frozen=True)
class ShelvedSpeech:
    """Clips with cached filterbanks. Their keys and paths take gigabytes, and are read only if asked for."""

    # Its table has only `duration` and `filterbank`.
    shelved: RecordedSpeech
    # Gives the `AUDIO_COLUMNS` of that table.
    clips: Callable[[], pa.Table]

    @property
    def seconds(self) -> np.ndarray:
        return self.shelved.seconds

    def take(self, indices: np.ndarray) -> "ShelvedSpeech":
        return replace(self, shelved=self.shelved.take(indices))

    def samples(self) -> list[np.ndarray]:
        return replace(self.shelved, clips=self.clips()).samples()

    def features(self) -> list[Tensor]:
        return self.shelved.features()

    def names(self) -> list[str]:
        return replace(self.shelved, clips=self.clips()).names()


@dataclass
class Transcribing:
    folder: Path
    # Otherwise it reads the samples.
    reads_filterbanks: bool
    filterbanks: Shelf | None

    @cached_property
    def model(self) -> Transcriber:
        return load_model(self.folder)

    def __call__(self, shard: pa.Table) -> pa.Array:
        """Each recording is decoded once at most, however its clips are then batched."""
        if self.reads_filterbanks:
            clips: Speech = Featured.of(speech_of(shard, self.filterbanks))
        else:
            clips = Waveforms(list(read_clips(shard)))
        return pa.array(transcribe(self.model, clips), pa.large_string())
