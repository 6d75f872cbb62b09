"""The one interface of everything that turns speech into text."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
import torch

from ml.audio.pauses import split_at_pauses
from ml.audio.speech import Featured, Speech, Waveforms
from ml.errors import UserError
from ml.training.batching import duration_batches
from ml.training.memory import is_out_of_memory

BATCH_SECONDS = 60.0

_SILENT_LOG_ENERGY = -10.0  # a little above the rounding noise of 16-bit audio


class Transcriber(Protocol):
    @property
    def max_seconds(self) -> float:
        """The longest clip that the model takes."""

    def transcribe_batch(self, batch: Speech) -> list[str]: ...


@torch.no_grad()
def transcribe(model: Transcriber, speech: Speech, batch_size: int | None = None) -> list[str]:
    """Each clip's text, in order. A clip that is too long for the model is heard in pieces."""
    seconds = speech.seconds
    texts = np.full(len(seconds), "", dtype=object)
    for rows, batch in audible_batches(speech, np.flatnonzero(seconds <= model.max_seconds), batch_size):
        texts[rows] = [one_line(text) for text in _within_memory(model, batch)]
    for index in np.flatnonzero(seconds > model.max_seconds):
        pieces = split_at_pauses(speech.take(np.array([index])).samples()[0], model.max_seconds)
        texts[index] = " ".join(filter(None, transcribe(model, Waveforms(pieces), batch_size)))
    return list(texts)


def transcribe_chosen(model: Transcriber, batch: Speech, chosen: list[bool]) -> list[str]:
    """Each clip's text. A clip that is not chosen never reaches the model, and gets none."""
    heard = iter(model.transcribe_batch(batch.take(np.flatnonzero(chosen))) if any(chosen) else ())
    return [next(heard) if wanted else "" for wanted in chosen]


def audible_batches(
    speech: Speech, rows: np.ndarray, batch_size: int | None, batch_seconds: float = BATCH_SECONDS
) -> Iterator[tuple[np.ndarray, Speech]]:
    """Batches of `rows`, each with its clips. Silence is left out: a model might invent words for it."""
    for batch in _batches(speech.seconds[rows], batch_size, batch_seconds):
        clips = Featured.of(speech.take(rows[batch]))
        audible = np.flatnonzero([bool((clip > _SILENT_LOG_ENERGY).any()) for clip in clips.features()])
        if len(audible):
            yield rows[batch][audible], clips.take(audible)


def one_line(text: str) -> str:
    return " ".join(text.split())


def _within_memory(model: Transcriber, batch: Speech) -> list[str]:
    """A batch that does not fit is heard in halves."""
    try:
        return model.transcribe_batch(batch)
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
    if len(batch.seconds) == 1:
        raise UserError(f"The model runs out of memory on one clip alone: {batch.names()[0]}.")
    halves = np.array_split(np.arange(len(batch.seconds)), 2)
    return [text for half in halves for text in _within_memory(model, batch.take(half))]


def _batches(seconds: np.ndarray, batch_size: int | None, batch_seconds: float) -> list[np.ndarray]:
    if batch_size is None:
        return duration_batches(seconds, batch_seconds)
    order = np.argsort(-seconds, kind="stable")
    return [order[start : start + batch_size] for start in range(0, len(order), batch_size)]
