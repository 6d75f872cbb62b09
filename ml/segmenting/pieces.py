"""What a recording is cut from, and into. Times are seconds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Piece(NamedTuple):
    """A cue, a whole transcript or a clip."""

    start: float
    end: float
    text: str | None = None
    speaker: str | None = None

    @property
    def seconds(self) -> float:
        return self.end - self.start


class Heard(NamedTuple):
    """One channel of a recording: where there is a voice, and what the aligner makes of it."""

    spans: np.ndarray  # (utterances, 2), in order and apart
    text: str  # as it is scored
    times: np.ndarray  # of each character

    def between(self, start: float, end: float) -> str:
        return self.text[slice(*np.searchsorted(self.times, [start, end]))]

    def voiced_before(self, times: np.ndarray) -> np.ndarray:
        """The seconds of voice up to each time."""
        totals = np.append(0, np.diff(self.spans).cumsum())
        voiced: np.ndarray = np.interp(times, self.spans.ravel(), totals.repeat(2)[1:-1])
        return voiced


def spans_of(pieces: Sequence[Piece]) -> np.ndarray:
    return np.array([piece[:2] for piece in pieces], float).reshape(-1, 2)
