"""The gradient of one update, in spite of a bad batch or too little memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from ml.errors import UserError
from ml.training.memory import is_out_of_memory
from ml.training.team import Team
from ml.training.updates import Part

_MAX_GRADIENT_NORM = 5.0

BatchLoss = Callable[[np.ndarray], Tensor]
"""The indices of a batch's examples → their mean loss per token."""

Tokens = Callable[[np.ndarray], float]
"""The indices of some examples → how many tokens their loss is the mean of."""

Names = Callable[[np.ndarray], Sequence[str]]
"""The indices of some examples → what the user knows them by."""


@dataclass(frozen=True)
class Gradients:
    name: str
    weights: list[Tensor]
    loss_of: BatchLoss
    tokens_of: Tokens
    seconds: np.ndarray
    names_of: Names
    report: Callable[[str], None]
    team: Team
    # Whether an update may have several parts.
    is_shared: bool

    @cached_property
    def average(self) -> Callable[[], None]:
        return self.team.gradient_averager(self.weights)

    def compute(self, parts: Sequence[Part], begin: Callable[[Part], None]) -> float | None:
        """Sets each weight's gradient for the loss per token of the whole team's parts, and returns that.

        None if there is nothing to learn from.
        """
        average = self.average
        loss, tokens = self._within_memory(parts, begin)
        average()
        loss, tokens = self.team.means(loss, tokens)
        if not tokens:
            return None
        if tokens != 1:
            torch._foreach_div_([weight.grad for weight in self.weights if weight.grad is not None], tokens)
        if not nn.utils.clip_grad_norm_(self.weights, _MAX_GRADIENT_NORM, foreach=True).isfinite():
            if parts:
                self._skip(np.concatenate([part.rows for part in parts]), "gradient")
            return None
        return loss / tokens

    def clear(self) -> None:
        for weight in self.weights:
            weight.grad = None

    def _within_memory(self, parts: Sequence[Part], begin: Callable[[Part], None]) -> tuple[float, float]:
        pieces = 1
        while True:
            self.clear()  # a pass that ran out of memory leaves some behind
            try:
                return self._summed(parts, pieces, begin)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
            if self.team.in_lockstep:
                raise UserError(f"{self.name} runs out of memory. With fsdp, lower its batch_seconds.")
            if pieces >= max(len(part.rows) for part in parts):
                rows = np.concatenate([part.rows for part in parts])
                (longest,) = self.names_of(rows[[self.seconds[rows].argmax()]])
                raise UserError(
                    f"{self.name} runs out of memory on single clips, such as {longest}. "
                    "Lower data.max_clip_seconds, or take a smaller model."
                )
            pieces *= 2
            self.report(f"{self.name} ran out of memory, and splits this batch in {pieces}.")

    def _summed(
        self, parts: Sequence[Part], pieces: int, begin: Callable[[Part], None]
    ) -> tuple[float, float]:
        """The loss and the tokens of this process. A pass that is the whole update counts as one token."""
        is_whole = pieces == 1 and not self.is_shared
        total_loss = total_tokens = 0.0
        for part in parts:
            begin(part)
            for rows in np.array_split(part.rows, min(pieces, len(part.rows))):
                tokens = 1.0 if is_whole else float(self.tokens_of(rows)) * part.counts
                loss = self.loss_of(rows)
                is_finite = bool(loss.isfinite())
                if is_finite or self.team.in_lockstep:
                    (loss if is_whole else loss * tokens).backward()
                if is_finite:
                    total_loss, total_tokens = total_loss + loss.item() * tokens, total_tokens + tokens
                else:
                    self._skip(rows, "loss")
                del loss
        return total_loss, total_tokens

    def _skip(self, rows: np.ndarray, what: str) -> None:
        self.report(f"{self.name} skips a batch whose {what} is not finite: {', '.join(self.names_of(rows))}")
