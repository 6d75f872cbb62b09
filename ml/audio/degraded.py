"""Speech of which some clips sound worse each time that they are heard."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ml.audio.codecs import estimated_seconds
from ml.audio.decode import MIX, SAMPLE_RATE
from ml.audio.degrading import coloured_noise, over_the_telephone, through_a_codec, with_noise
from ml.audio.fbank import filterbank
from ml.audio.settings import Augmentation
from ml.audio.spans import Span, read_spans
from ml.audio.speech import Speech


@dataclass(frozen=True)
class Degraded:
    """It draws on torch's generator, which a checkpoint keeps. A clip that is left alone is not decoded."""

    speech: Speech
    settings: Augmentation
    noises: Sequence[Path] = ()

    @property
    def seconds(self) -> np.ndarray:
        return self.speech.seconds

    def take(self, indices: np.ndarray) -> "Degraded":
        return replace(self, speech=self.speech.take(indices))

    def names(self) -> list[str]:
        return self.speech.names()

    def samples(self) -> list[np.ndarray]:
        rng, steps = self._draw()
        return [self._degraded(*pair, rng) for pair in zip(self.speech.samples(), steps, strict=True)]

    def features(self) -> list[Tensor]:
        rng, steps = self._draw()
        chosen = steps.any(axis=1)
        plain = iter(self.speech.take(np.flatnonzero(~chosen)).features() if not chosen.all() else ())
        clips = iter(self.speech.take(np.flatnonzero(chosen)).samples() if chosen.any() else ())
        return [
            filterbank(self._degraded(next(clips), own, rng)) if own.any() else next(plain) for own in steps
        ]

    def _draw(self) -> tuple[np.random.Generator, np.ndarray]:
        """A generator, and (clips, 3): whether each gets noise, the telephone and a codec."""
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        shares = self.settings.noise, self.settings.telephone, self.settings.codec
        return rng, rng.random((len(self.seconds), len(shares))) < shares

    def _degraded(self, samples: np.ndarray, steps: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """In the order in which a call meets them: the room, the line, the archive."""
        noise, telephone, codec = steps
        if noise:
            samples = with_noise(samples, self._noise(len(samples), rng), rng.uniform(*self.settings.snr_db))
        if telephone:
            samples = over_the_telephone(samples, rng)
        return through_a_codec(samples, rng) if codec else samples

    def _noise(self, count: int, rng: np.random.Generator) -> np.ndarray:
        if not self.noises:
            return coloured_noise(count, rng)
        path, seconds = self.noises[int(rng.integers(len(self.noises)))], count / SAMPLE_RATE
        start = rng.uniform(0, max(0, estimated_seconds(path) - seconds))
        return next(read_spans(path, [Span(MIX, start, seconds)]))
