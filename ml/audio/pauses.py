"""Cuts audio that is too long for a model where it is quietest."""

import numpy as np

from ml.audio.fbank import RATE_HZ

_PAUSE_SAMPLES = RATE_HZ // 5


def split_at_pauses(samples: np.ndarray, max_seconds: float) -> list[np.ndarray]:
    """Pieces of at most `max_seconds` that together hold every sample."""
    longest = int(max_seconds * RATE_HZ)
    pieces = []
    while len(samples) > longest:
        earliest = longest // 3
        energy = np.square(samples[earliest:longest], dtype=np.float64).cumsum()
        width = min(_PAUSE_SAMPLES, len(energy) // 2)
        cut = earliest + int(np.argmin(energy[width:] - energy[:-width])) + width // 2
        pieces.append(samples[:cut])
        samples = samples[cut:]
    return [*pieces, samples]
