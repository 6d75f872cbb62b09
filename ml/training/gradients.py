"""The gradient of one update, in spite of a bad batch or too little memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor, nn

from ml.errors import UserError
from ml.training.memory import is_out_of_memory

_MAX_GRADIENT_NORM = 5.0

BatchLoss = Callable[[np.ndarray], Tensor]
"""The indices of a batch's examples → their mean loss per token."""

Names = Callable[[np.ndarray], Sequence[str]]
"""The indices of some examples → what the user knows them by."""


@dataclass(frozen=True)
class Gradients:
    name: str
    weights: list[Tensor]
    loss_of: BatchLoss
    seconds: np.ndarray
    names_of: Names
    report: Callable[[str], None]

    def compute(self, batches: Sequence[np.ndarray]) -> float | None:
        """Sets each weight's gradient, and returns the loss. None if there is nothing to learn from."""
        parts = 1
        while True:
            self.clear()  # a pass that ran out of memory leaves some behind
            try:
                return self._in_parts(batches, parts)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
            if parts >= max(map(len, batches)):
                rows = np.concatenate(batches)
                (longest,) = self.names_of(rows[[self.seconds[rows].argmax()]])
                raise UserError(
                    f"{self.name} runs out of memory on single clips, such as {longest}. "
                    "Lower data.max_clip_seconds, or take a smaller model."
                )
            parts *= 2
            self.report(f"{self.name} ran out of memory, and splits this batch in {parts}.")

    def clear(self) -> None:
        for weight in self.weights:
            weight.grad = None

    def _in_parts(self, batches: Sequence[np.ndarray], parts: int) -> float | None:
        losses = []
        for batch in batches:
            for part in np.array_split(batch, min(parts, len(batch))):
                loss = self.loss_of(part) / len(batches)
                if len(part) < len(batch):  # its seconds stand in for its tokens
                    loss = loss * (self.seconds[part].sum() / self.seconds[batch].sum())
                if loss.isfinite():
                    loss.backward()
                    losses.append(loss.item())
                else:
                    self._skip(part, "loss")
                del loss
        if losses and not nn.utils.clip_grad_norm_(self.weights, _MAX_GRADIENT_NORM, foreach=True).isfinite():
            self._skip(np.concatenate(batches), "gradient")
            return None
        return sum(losses) if losses else None

    def _skip(self, rows: np.ndarray, what: str) -> None:
        self.report(f"{self.name} skips a batch whose {what} is not finite: {', '.join(self.names_of(rows))}")
