"""Batches of sequences of unequal length."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence


class Padded(NamedTuple):
    """`values` is (batch, time, width); a row means nothing past its entry in `lengths`."""

    values: Tensor
    lengths: Tensor

    @classmethod
    def of(cls, rows: Sequence[Tensor]) -> "Padded":
        values = pad_sequence(list(rows), batch_first=True)
        return cls(values, torch.tensor([len(row) for row in rows], device=values.device))

    def mask(self) -> Tensor:
        """(batch, time): true on real frames."""
        return torch.arange(self.values.shape[1], device=self.values.device) < self.lengths[:, None]

    def rows(self) -> list[Tensor]:
        return [row[:length] for row, length in zip(self.values, self.lengths.tolist(), strict=True)]

    def to(self, device: torch.device) -> "Padded":
        return Padded(self.values.to(device), self.lengths.to(device))
