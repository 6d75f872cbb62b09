"""Whether two systems differ on the same test set by more than chance."""

from collections.abc import Sequence
from dataclasses import dataclass

from ml.evaluation.bootstrap import error_rate, rate_interval, swap_p_value
from ml.evaluation.cer import align, recording_counts
from ml.text.normalise import scoring_text
from ml.text.rules import Normaliser


@dataclass(frozen=True)
class Comparison:
    difference: float  # the first system's CER minus the second's: negative where the first is better
    ci95: tuple[float, float]
    p_value: float


def compare(
    references: Sequence[str],
    first: Sequence[str | None],
    second: Sequence[str | None],
    recordings: Sequence[str] | None = None,
    normalise: Normaliser = scoring_text,
) -> Comparison:
    """A paired bootstrap interval and a two-sided permutation test, both over whole recordings."""
    first_edits, lengths = recording_counts(align(references, first, normalise), recordings)
    second_edits, _ = recording_counts(align(references, second, normalise), recordings)
    excess = first_edits - second_edits
    return Comparison(
        error_rate(excess.sum(), lengths.sum()), rate_interval(excess, lengths), swap_p_value(excess)
    )
