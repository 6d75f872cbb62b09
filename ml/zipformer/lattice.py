"""The transducer's lattice: node (t, u) stands at frame t with u pieces of the label written."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

IMPOSSIBLE = -1e5
"""The score of a pruned arc. It is finite because running sums of arcs are subtracted from one another."""


class Lattice(NamedTuple):
    """The log-probabilities of the two arcs out of each node, and each clip's size, (batch,)."""

    wait: Tensor  # (batch, time, pieces + 1): the blank, to (t + 1, u)
    write: Tensor  # (batch, time, pieces + 1): the next piece, to (t, u + 1); the last column is unused
    frames: Tensor
    pieces: Tensor

    def log_likelihood(self) -> Tensor:
        """(batch,): the sum over all paths. A row of nodes takes one step, however many frames it has."""
        waited = functional.pad(self.wait.double().cumsum(1), (0, 0, 1, 0))  # from frame 0, along each row
        climbs = waited[:, :-1, :-1] + self.write[:, :, :-1] - waited[:, :-1, 1:]
        rows = [torch.zeros_like(waited[:, 1:, 0])]  # each node's forward score, less `waited`
        for climb in climbs.unbind(2):
            rows.append((rows[-1] + climb).logcumsumexp(1))
        leaving = torch.stack(rows, dim=2) + waited[:, 1:]
        clips = torch.arange(len(leaving), device=leaving.device)
        return leaving[clips, self.frames - 1, self.pieces].to(self.wait.dtype)

    def likeliest_band(self, size: int) -> Tensor:
        """(batch, time, size): for each frame, the neighbouring values of u that most paths keep within.

        A path leads through the band if the label has no more pieces than frames.
        """
        with torch.enable_grad():
            arcs = self.wait.detach().requires_grad_(), self.write.detach().requires_grad_()
            total = Lattice(*arcs, self.frames, self.pieces).log_likelihood().sum()
            # An arc's gradient is the share of paths that take it.
            waits, writes = torch.autograd.grad(total, arcs, materialize_grads=True)
        size = min(size, waits.shape[2])
        entering_from_below = functional.pad(writes, (1, 0))[:, :, :-size]
        starts = (waits.unfold(2, size, 1).sum(3) - entering_from_below).argmax(2)
        return self._connected(starts, size)[:, :, None] + torch.arange(size, device=starts.device)

    def _connected(self, starts: Tensor, size: int) -> Tensor:
        """Moves the starts (batch, time) so that bands rise from u = 0 to the label's end, and overlap."""
        time = torch.arange(starts.shape[1], device=starts.device)
        highest, reach = (self.pieces[:, None] + 1 - size).clamp(min=0), time * (size - 1)
        starts = torch.where(time >= self.frames[:, None] - 1, highest, starts)
        starts = starts.minimum(highest).minimum(reach).cummax(1).values
        return (starts - reach).flip(1).cummax(1).values.flip(1) + reach
