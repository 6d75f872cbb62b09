"""Stretches of a recording, at a cost in time and memory that does not grow with its length."""

from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ml.audio.decode import SAMPLE_RATE, stream_channels

_NEAR_SAMPLES = 20 * SAMPLE_RATE  # a shorter gap is decoded, and a longer one is skipped


class Span(NamedTuple):
    channel: int
    start: float
    duration: float


def sample_count(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE)


def read_spans(path: Path, spans: Sequence[Span]) -> Iterator[np.ndarray]:
    """Each one's samples, in the order given. Spans that follow one another share one decoding."""
    channels = sorted({span.channel for span in spans})
    blocks: Iterator[np.ndarray] = iter(())
    held: deque[np.ndarray] = deque()
    first_held = end_held = -1
    for span in spans:
        first = sample_count(span.start)
        last = first + sample_count(span.duration)
        if not 0 <= first_held <= first <= end_held + _NEAR_SAMPLES:
            second = int(span.start) if first > _NEAR_SAMPLES else 0
            blocks, held = stream_channels(path, channels, second), deque()
            first_held = end_held = second * SAMPLE_RATE
        while end_held < last and (block := next(blocks, None)) is not None:
            held.append(block)
            end_held += len(block)
        while held and first_held + len(held[0]) <= first:
            first_held += len(held.popleft())
        yield _joined(held, channels.index(span.channel), first - first_held, last - first_held)


def _joined(blocks: deque[np.ndarray], column: int, first: int, last: int) -> np.ndarray:
    """A copy of those samples alone."""
    pieces = [np.empty(0, np.float32)]
    for block in blocks:
        pieces.append(block[max(0, first) : max(0, last), column])
        first, last = first - len(block), last - len(block)
    return np.concatenate(pieces)
