"""The convolutions that turn 100 Hz filterbanks into 50 Hz frames."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ml.audio.fbank import MEL_BINS
from ml.models.padding import Padded
from ml.zipformer.parts import BiasNorm, scaled, swoosh_l, swoosh_r
from ml.zipformer.shape import ZipformerShape

_CONTEXT_FRAMES = 7
MIN_FRAMES = _CONTEXT_FRAMES + 2
_BANDS = ((MEL_BINS - 1) // 2 - 1) // 2


class Pointwise(nn.Conv2d):
    """A 1×1 convolution, run as the linear layer that it is: on (…, channels)."""

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.weight.reshape(self.out_channels, -1), self.bias)


class ConvNeXt(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.depthwise_conv = nn.Conv2d(channels, channels, 7, padding=3, groups=channels)
        self.pointwise_conv1 = Pointwise(channels, 3 * channels, 1)
        self.pointwise_conv2 = scaled(Pointwise(3 * channels, channels, 1), 0.01)

    def forward(self, x: Tensor) -> Tensor:
        """(batch, channels, time, bands) → (batch, time, bands, channels), which is how both lie."""
        mixed = self.depthwise_conv(x).permute(0, 2, 3, 1)
        return x.permute(0, 2, 3, 1) + self.pointwise_conv2(swoosh_l(self.pointwise_conv1(mixed)))


class BandsToFrames(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        """(batch, time, bands, channels) → (batch, time, width). The weight is cheaper to reorder than x."""
        weight = (
            self.weight.reshape(self.out_features, -1, _BANDS).transpose(1, 2).reshape(self.out_features, -1)
        )
        return functional.linear(x.flatten(2), weight, self.bias)


class FrontEnd(nn.Module):
    def __init__(self, shape: ZipformerShape, dropout: float) -> None:
        super().__init__()
        first, second, third = shape.front_end_channels
        self.centre_features = shape.centre_features
        # The keys are the places that these layers have in icefall's sequence of modules.
        self.conv = nn.ModuleDict(
            {
                "0": nn.Conv2d(1, first, 3, padding=(0, 1)),
                "4": nn.Conv2d(first, second, 3, stride=2),
                "7": nn.Conv2d(second, third, 3, stride=(1, 2)),
            }
        )
        self.convnext = ConvNeXt(third)
        self.out = BandsToFrames(third * _BANDS, shape.width[0])
        self.out_norm = BiasNorm(shape.width[0])
        self.dropout = nn.Dropout(dropout)

    def forward(self, features: Padded) -> Padded:
        """(batch, time, MEL_BINS) → (batch, (time - 7) // 2, width), and at least one frame."""
        real = features.mask()[:, :, None]
        x = features.values * real
        if self.centre_features:
            x = (x - x.sum(1, keepdim=True) / features.lengths.clamp(min=1)[:, None, None]) * real
        x = functional.pad(x, (0, 0, 0, max(0, MIN_FRAMES - x.shape[1])))[:, None]
        for convolution in self.conv.values():
            x = swoosh_r(convolution(x).contiguous(memory_format=torch.channels_last))
        lengths = (features.lengths.clamp(min=MIN_FRAMES) - _CONTEXT_FRAMES) // 2
        # ConvNeXt looks past a clip's end, where a clip on its own would see zeros.
        real = torch.arange(x.shape[2], device=x.device) < lengths[:, None]
        x = self.convnext(x * real[:, None, :, None])
        return Padded(self.dropout(self.out_norm(self.out(x))), lengths)
