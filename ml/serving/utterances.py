"""Cuts a stream of samples into what a model can hear, holding about a minute of it at a time."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ml.audio.decode import SAMPLE_RATE
from ml.audio.pauses import split_at_pauses
from ml.models.voice import has_voice, voiced_spans

_WINDOW_SECONDS = 60
_UNSETTLED_SAMPLES = 2 * SAMPLE_RATE  # speech that ends this near a window's end may yet go on


class Utterance(NamedTuple):
    start: int  # in samples of the recording
    samples: np.ndarray

    @property
    def end(self) -> int:
        return self.start + len(self.samples)


def utterances(blocks: Iterable[np.ndarray], max_seconds: float) -> Iterator[Utterance]:
    """The speech between pauses, whatever the blocks' sizes. A clip that fits the model stays whole."""
    window = int((_WINDOW_SECONDS + max_seconds) * SAMPLE_RATE)
    held, count, offset = [np.empty(0, np.float32)], 0, 0
    for block in blocks:
        held.append(block)
        count += len(block)
        while count > window:
            samples = np.concatenate(held)
            resume = window - _UNSETTLED_SAMPLES
            for utterance in _cut(samples[:window], offset, max_seconds):
                if utterance.end - offset > window - _UNSETTLED_SAMPLES:
                    resume = min(resume, utterance.start - offset)
                else:
                    yield utterance
            held, count, offset = [samples[resume:]], count - resume, offset + resume
    samples = np.concatenate(held)
    if offset or count > max_seconds * SAMPLE_RATE:
        yield from _cut(samples, offset, max_seconds)
    elif has_voice(samples):
        yield Utterance(0, samples)


def _cut(samples: np.ndarray, offset: int, max_seconds: float) -> Iterator[Utterance]:
    for start, end in voiced_spans(samples):
        for piece in split_at_pauses(samples[start:end], max_seconds):
            yield Utterance(offset + start, piece.copy())  # a view would keep the whole window in memory
            start += len(piece)
