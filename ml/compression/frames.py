"""Makes the shorter sequence that a strategy's slots describe."""

from torch import Tensor, nn
from torch.nn import functional

from ml.models.padding import Padded

DROPPED = -1
CONVOLUTION_STRIDE = 4


def pool(frames: Padded, slots: Tensor) -> Padded:
    """(batch, time, width) → (batch, fewer, width): the mean of each slot's frames."""
    return Padded(
        _reduced(frames.values, slots[:, :, None].expand_as(frames.values), "mean"), slots.amax(1) + 1
    )


def pool_pieces(pieces: Tensor, slots: Tensor) -> Tensor:
    """(batch, time) → (batch, fewer): a piece of each slot, and the blank, 0, only where it has no other."""
    return _reduced(pieces, slots, "amax")


def _reduced(values: Tensor, slots: Tensor, how: str) -> Tensor:
    out = values.new_zeros(len(values), int(slots.max()) + 2, *values.shape[2:])
    return out.scatter_reduce(1, slots - DROPPED, values, how, include_self=False)[:, 1:]


class Downsampler(nn.Module):
    """The strided convolution that the paper compares its compression with. It starts as a mean."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolution = nn.Conv1d(width, width, CONVOLUTION_STRIDE, CONVOLUTION_STRIDE, bias=False)
        weight = nn.init.zeros_(self.convolution.weight).detach()
        weight.diagonal().fill_(1 / CONVOLUTION_STRIDE)

    def forward(self, frames: Padded) -> Padded:
        """(batch, time, width) → (batch, ⌈time / 4⌉, width)."""
        x = (frames.values * frames.mask()[:, :, None]).transpose(1, 2)
        x = self.convolution(functional.pad(x, (0, -x.shape[2] % CONVOLUTION_STRIDE)))
        return Padded(x.transpose(1, 2), (frames.lengths + CONVOLUTION_STRIDE - 1) // CONVOLUTION_STRIDE)
