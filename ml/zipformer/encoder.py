"""Stacks of Zipformer layers, each at its own frame rate and width."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ml.models.padding import Padded
from ml.zipformer.attention import relative_positions
from ml.zipformer.layer import ZipformerLayer
from ml.zipformer.parts import Bypass, Downsample
from ml.zipformer.shape import ZipformerShape


class Stack(nn.Module):
    def __init__(self, shape: ZipformerShape, index: int, dropout: float) -> None:
        super().__init__()
        self.position_width = shape.position_width
        self.layers = nn.ModuleList(ZipformerLayer(shape, index, dropout) for _ in range(shape.layers[index]))

    def forward(self, frames: Padded) -> Tensor:
        x, real = frames.values, frames.mask()
        positions = relative_positions(x.shape[1], self.position_width, x.device)
        for layer in self.layers:
            x = layer(x, positions, real)
        return x


class DownsampledStack(nn.Module):
    """A stack that runs at a lower frame rate than its input and output."""

    def __init__(self, shape: ZipformerShape, index: int, dropout: float) -> None:
        super().__init__()
        self.downsample = Downsample(shape.downsampling[index])
        self.encoder = Stack(shape, index, dropout)
        self.out_combiner = Bypass(shape.width[index])

    def forward(self, frames: Padded) -> Tensor:
        upsampled = self.encoder(self.downsample(frames)).repeat_interleave(self.downsample.factor, dim=1)
        return self.out_combiner(frames.values, upsampled[:, : frames.values.shape[1]])


class Encoder(nn.Module):
    def __init__(self, shape: ZipformerShape, dropout: float) -> None:
        super().__init__()
        self.widths = shape.width
        self.encoders = nn.ModuleList(
            (Stack if factor == 1 else DownsampledStack)(shape, index, dropout)
            for index, factor in enumerate(shape.downsampling)
        )
        self.downsample_output = Downsample(2)

    def forward(self, frames: Padded) -> Padded:
        """(batch, time, first width) at 50 Hz → (batch, ⌈time / 2⌉, greatest width) at 25 Hz."""
        x = widest = frames.values
        for stack, width in zip(self.encoders, self.widths, strict=True):
            x = stack(Padded(functional.pad(x, (0, width - x.shape[2])), frames.lengths))
            # Each channel of the output comes from the last stack that is wide enough to have it.
            widest = torch.cat([x, widest[:, :, width:]], dim=2)
        return self.downsample_output(Padded(widest, frames.lengths))
