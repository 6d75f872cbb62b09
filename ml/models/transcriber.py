"""The one interface of everything that turns speech into text."""

from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

import numpy as np
import torch

from ml.audio.pauses import split_at_pauses
from ml.audio.speech import Featured, Speech, Waveforms
from ml.cores import across_cores
from ml.errors import UserError
from ml.models.device import batch_seconds, best_device
from ml.training.batching import duration_batches
from ml.training.memory import is_out_of_memory

Heard = TypeVar("Heard")

_SILENT_LOG_ENERGY = -10.0  # a little above the rounding noise of 16-bit audio


class Transcriber(Protocol):
    @property
    def max_seconds(self) -> float:
        """The longest clip that the model takes."""

    def transcribe_batch(self, batch: Speech) -> list[str]: ...


def transcribe(model: Transcriber, speech: Speech, batch_size: int | None = None) -> list[str]:
    """Each clip's text, in order. A clip that is too long for the model is heard in pieces."""
    seconds = speech.seconds
    texts = np.full(len(seconds), "", dtype=object)
    whole = np.flatnonzero(seconds <= model.max_seconds)
    for row, text in hear_audible(model, model.transcribe_batch, speech.take(whole), batch_size).items():
        texts[whole[row]] = one_line(text)
    for index in np.flatnonzero(seconds > model.max_seconds):
        pieces = split_at_pauses(speech.take(np.array([index])).samples()[0], model.max_seconds)
        texts[index] = " ".join(filter(None, transcribe(model, Waveforms(pieces), batch_size)))
    return list(texts)


def transcribe_chosen(model: Transcriber, batch: Speech, chosen: list[bool]) -> list[str]:
    """Each clip's text. A clip that is not chosen never reaches the model, and gets none."""
    heard = iter(model.transcribe_batch(batch.take(np.flatnonzero(chosen))) if any(chosen) else ())
    return [next(heard) if wanted else "" for wanted in chosen]


@torch.no_grad()
def hear_audible(
    model: Transcriber, hear: Callable[[Speech], list[Heard]], speech: Speech, batch_size: int | None
) -> dict[int, Heard]:
    """What `hear` makes of each clip, by its row. Silence is left out: a model might invent words for it.

    A model that sets `batch_per_core` keeps no state, and is fastest with a batch on each core of a CPU.
    """

    def hear_batch(rows: np.ndarray) -> dict[int, Heard]:
        clips = Featured.of(speech.take(rows))
        audible = np.flatnonzero([bool((clip > _SILENT_LOG_ENERGY).any()) for clip in clips.features()])
        heard = _within_memory(hear, clips.take(audible)) if len(audible) else []
        return dict(zip(rows[audible].tolist(), heard, strict=True))

    spread = across_cores if getattr(model, "batch_per_core", False) and best_device().type == "cpu" else map
    return {
        row: one
        for heard in spread(hear_batch, _batches(model, speech.seconds, batch_size))
        for row, one in heard.items()
    }


def hear_each(hear: Callable[[Speech], list[Heard]], speech: Speech) -> Iterator[tuple[int, Heard]]:
    """Each clip's row and what `hear` makes of it, a batch at a time."""
    for rows in duration_batches(speech.seconds, batch_seconds()):
        yield from zip(rows.tolist(), _within_memory(hear, speech.take(rows)), strict=True)


def one_line(text: str) -> str:
    return " ".join(text.split())


def _within_memory(hear: Callable[[Speech], list[Heard]], batch: Speech) -> list[Heard]:
    """A batch that does not fit is heard in halves."""
    try:
        return hear(batch)
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
    if len(batch.seconds) == 1:
        raise UserError(f"The model runs out of memory on one clip alone: {batch.names()[0]}.")
    halves = np.array_split(np.arange(len(batch.seconds)), 2)
    return [one for half in halves for one in _within_memory(hear, batch.take(half))]


def _batches(model: Transcriber, seconds: np.ndarray, batch_size: int | None) -> list[np.ndarray]:
    if batch_size is None:
        return duration_batches(seconds, max(batch_seconds(), getattr(model, "least_batch_seconds", 0)))
    order = np.argsort(-seconds, kind="stable")
    return [order[start : start + batch_size] for start in range(0, len(order), batch_size)]
