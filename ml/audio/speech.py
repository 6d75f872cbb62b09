"""What models listen to: some clips, from memory or from a corpus."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from torch import Tensor

from ml.audio.fbank import RATE_HZ, filterbank


class Speech(Protocol):
    @property
    def seconds(self) -> np.ndarray:
        """Each clip's duration."""

    def take(self, indices: np.ndarray) -> "Speech":
        """These clips alone, in this order."""

    def samples(self) -> list[np.ndarray]:
        """Each clip's 16 kHz samples."""

    def features(self) -> list[Tensor]:
        """Each clip's filterbanks, (frames, 80)."""

    def names(self) -> list[str]:
        """What a message calls each clip."""


@dataclass(frozen=True)
class Waveforms:
    """Speech that is already in memory."""

    clips: Sequence[np.ndarray]

    @property
    def seconds(self) -> np.ndarray:
        return np.array([len(clip) / RATE_HZ for clip in self.clips])

    def take(self, indices: np.ndarray) -> "Waveforms":
        return Waveforms([self.clips[index] for index in indices])

    def samples(self) -> list[np.ndarray]:
        return list(self.clips)

    def features(self) -> list[Tensor]:
        return [filterbank(clip) for clip in self.clips]

    def names(self) -> list[str]:
        return [f"a clip of {seconds:.1f} s" for seconds in self.seconds]


@dataclass(frozen=True)
class Featured:
    """Speech whose filterbanks are computed once, however often they are asked for."""

    speech: Speech
    filterbanks: list[Tensor]

    @classmethod
    def of(cls, speech: Speech) -> "Featured":
        return cls(speech, speech.features())

    @property
    def seconds(self) -> np.ndarray:
        return self.speech.seconds

    def take(self, indices: np.ndarray) -> "Featured":
        return Featured(self.speech.take(indices), [self.filterbanks[index] for index in indices])

    def samples(self) -> list[np.ndarray]:
        return self.speech.samples()

    def features(self) -> list[Tensor]:
        return self.filterbanks

    def names(self) -> list[str]:
        return self.speech.names()


@dataclass(frozen=True)
class Examples:
    """Speech to train on or to score, with a label for each clip."""

    speech: Speech
    texts: Sequence[str]

    def take(self, indices: np.ndarray) -> "Examples":
        return Examples(self.speech.take(indices), [self.texts[index] for index in indices])

    def names(self, indices: np.ndarray) -> list[str]:
        return self.speech.take(indices).names()

    def carried(self) -> list[tuple[object, str]]:
        """The attributes that `take` changes, for a checkpoint to keep."""
        return []
