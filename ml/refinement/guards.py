"""The checks that end refinement before it does harm."""

from collections.abc import Sequence
from typing import NamedTuple

from ml.evaluation.paired import compare
from ml.refinement.settings import Guards


class Check(NamedTuple):
    passed: bool
    finding: str


def keeps_enough(kept_share: float, commonest_reason: str | None, guards: Guards) -> Check:
    finding = f"It keeps {kept_share:.1%} of the weak hours"
    if kept_share >= guards.min_kept_share:
        return Check(True, f"{finding}.")
    return Check(
        False,
        f"{finding}, under refinement.guards.min_kept_share ({guards.min_kept_share:.0%}). Most often, "
        f"{commonest_reason}. Train the models for longer, or raise refinement.threshold.",
    )


def no_worse_on_dev(
    references: Sequence[str],
    after: Sequence[str],
    before: Sequence[str],
    recordings: Sequence[str],
    guards: Guards,
) -> Check:
    change = compare(references, after, before, recordings)
    finding = f"Dev CER moves by {100 * change.difference:+.1f} points (p = {change.p_value:.3f})."
    if change.difference > 0 and change.p_value < guards.significance:
        return Check(False, f"{finding} Listen to its labels, or lower refinement.training.learning_rate.")
    return Check(True, finding)
