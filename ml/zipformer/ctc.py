"""The CTC loss. The blank is class 0."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ml.models.padding import Padded

BLANK = 0


def ctc_loss(logits: Padded, targets: Sequence[Sequence[int]]) -> Tensor:
    """The summed loss of (batch, time, classes). A label that cannot fit its frames adds nothing."""
    chances = Padded(logits.values.float().log_softmax(-1), logits.lengths)
    return _losses(chances, targets, zero_infinity=True).sum()


def ctc_log_likelihoods(logits: Tensor, targets: Sequence[Sequence[int]]) -> Tensor:
    """(targets,): each one's log-probability under one clip's (time, classes), over all alignments."""
    used = sorted({BLANK}.union(*targets))  # each target gets a copy, so of these classes alone
    chances = logits.float().log_softmax(-1)[:, used].expand(len(targets), -1, -1)
    place = {piece: number for number, piece in enumerate(used)}
    renumbered = [[place[piece] for piece in target] for target in targets]
    return -_losses(Padded(chances, torch.full((len(targets),), len(logits))), renumbered, False)


def _losses(chances: Padded, targets: Sequence[Sequence[int]], zero_infinity: bool) -> Tensor:
    device = chances.values.device
    return functional.ctc_loss(
        chances.values.transpose(0, 1),
        torch.tensor([token for target in targets for token in target], dtype=torch.long, device=device),
        chances.lengths,
        torch.tensor([len(target) for target in targets], device=device),
        blank=BLANK,
        reduction="none",
        zero_infinity=zero_infinity,
    )
