"""How much work a model takes for an hour of audio."""

import time

import numpy as np

from ml.audio.speech import Speech
from ml.models.transcriber import Transcriber, transcribe
from ml.training.batching import random_rows

_TIMED_SECONDS = 60


def timed_sample(speech: Speech) -> Speech:
    return speech.take(random_rows(speech.seconds, _TIMED_SECONDS, seed=0))


def seconds_for_an_hour(model: Transcriber, sample: Speech, passes: int = 1) -> float:
    """With the model warm. The best of its passes, since other work only ever adds time."""
    transcribe(model, sample.take(np.arange(1)))
    times = []
    for _ in range(passes):
        start = time.perf_counter()
        transcribe(model, sample)
        times.append(time.perf_counter() - start)
    return min(times) * 3600 / float(sample.seconds.sum())
