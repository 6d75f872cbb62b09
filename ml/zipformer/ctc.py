"""The CTC loss. The blank is class 0."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ml.models.padding import Padded

BLANK = 0


def ctc_loss(logits: Padded, targets: Sequence[Sequence[int]]) -> Tensor:
    """The summed loss of (batch, time, classes). A label that cannot fit its frames adds nothing."""
    device = logits.values.device
    return functional.ctc_loss(
        logits.values.float().log_softmax(-1).transpose(0, 1),
        torch.tensor([token for target in targets for token in target], dtype=torch.long, device=device),
        logits.lengths,
        torch.tensor([len(target) for target in targets], device=device),
        blank=BLANK,
        reduction="sum",
        zero_infinity=True,
    )
