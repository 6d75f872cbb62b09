"""Uncertainty of error rates. Whole recordings are resampled, since their clips err together."""

from collections.abc import Sequence

import numpy as np

RESAMPLES = 2_000
SEED = 0


def error_rate(edits: float, length: float) -> float:
    """With no reference at all, each insertion counts as 1, as in jiwer."""
    return float(edits / max(length, 1))


def recording_totals(counts: np.ndarray, recordings: Sequence[str] | None) -> np.ndarray:
    """Sums counts per clip into counts per recording."""
    if recordings is None:
        return counts
    _, groups = np.unique(np.asarray(recordings, dtype=object), return_inverse=True)
    return np.bincount(groups, weights=counts)


def rate_interval(edits: np.ndarray, lengths: np.ndarray) -> tuple[float, float]:
    """The 95% percentile interval of total edits over total length, from counts per recording."""
    generator = np.random.default_rng(SEED)
    draws = (generator.integers(len(edits), size=len(edits)) for _ in range(RESAMPLES))
    rates = [error_rate(edits[draw].sum(), lengths[draw].sum()) for draw in draws]
    low, high = np.quantile(rates, [0.025, 0.975])
    return float(low), float(high)


def swap_p_value(excess: np.ndarray) -> float:
    """How often swapping two systems' outputs on random recordings gives as large a gap in edits."""
    generator = np.random.default_rng(SEED)
    gaps = (excess @ generator.choice((-1, 1), size=len(excess)) for _ in range(RESAMPLES))
    observed = abs(excess.sum())
    return float((1 + sum(abs(gap) >= observed for gap in gaps)) / (1 + RESAMPLES))
