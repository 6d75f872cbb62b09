"""Batches of clips of like duration, so that little of a batch is padding."""

import numpy as np

_DURATION_JITTER = 0.1


def duration_batches(
    seconds: np.ndarray, batch_seconds: float, rng: np.random.Generator | None = None
) -> list[np.ndarray]:
    """Splits the indices of `seconds` into batches of at most `batch_seconds`, padding included.

    A longer clip goes alone. With `rng`, both the batches' members and their order are shuffled.
    """
    jitter = rng.uniform(1, 1 + _DURATION_JITTER, len(seconds)) if rng else 1
    order = _stable_order(-seconds * jitter)
    longest_left = np.maximum.accumulate(seconds[order][::-1])[::-1]
    batches, start = [], 0
    while start < len(order):
        size = max(1, int(batch_seconds / max(longest_left[start], 0.01)))
        batches.append(order[start : start + size])
        start += size
    if rng:
        return [batches[index] for index in rng.permutation(len(batches))]
    return batches


def _stable_order(values: np.ndarray) -> np.ndarray:
    """NumPy's unstable sort is several times faster, and gives the same order unless two values tie."""
    order = np.argsort(values)
    return order if (np.diff(values[order]) > 0).all() else np.argsort(values, kind="stable")


def random_rows(seconds: np.ndarray, total_seconds: float, seed: int) -> np.ndarray:
    """The indices of just enough clips to last so long, or of them all."""
    order = np.random.default_rng(seed).permutation(len(seconds))
    return order[: np.searchsorted(seconds[order].cumsum(), total_seconds) + 1]
