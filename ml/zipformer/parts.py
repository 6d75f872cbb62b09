"""The Zipformer's small parts. Parameters keep icefall's names, so that its weights load."""

from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from ml.models.padding import Padded

Layer = TypeVar("Layer", nn.Linear, nn.Conv2d)

_LEAK = 0.08


class _Swoosh(torch.autograd.Function):
    """softplus(x - knee) - 0.08·x - drop. By hand, it makes fewer tensors and fewer passes over them."""

    @staticmethod
    def forward(context: Any, x: Tensor, knee: float, drop: float) -> Tensor:
        shifted = x - knee
        context.save_for_backward(shifted)
        return functional.softplus(shifted).sub_(shifted, alpha=_LEAK).sub_(drop + _LEAK * knee)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (shifted,) = context.saved_tensors
        return shifted.sigmoid().sub_(_LEAK).mul_(gradient), None, None

    @staticmethod
    def symbolic(graph: Any, x: Any, knee: float, drop: float) -> Any:
        """ONNX Runtime's Softplus would take half of all the time, and relu(x) - log σ(|x|) is the same."""

        def number(value: float) -> Any:
            return graph.op("Constant", value_t=torch.tensor(value))

        shifted = graph.op("Add", x, number(-knee))
        lines = graph.op(
            "Mul", graph.op("LeakyRelu", shifted, alpha_f=-_LEAK / (1 - _LEAK)), number(1 - _LEAK)
        )
        dent = graph.op("Log", graph.op("Sigmoid", graph.op("Abs", shifted)))
        return graph.op("Add", graph.op("Sub", lines, dent), number(-drop - _LEAK * knee))


def swoosh_l(x: Tensor) -> Tensor:
    """The activation of modules that should be off until they are needed."""
    return _Swoosh.apply(x, 4.0, 0.035)


def swoosh_r(x: Tensor) -> Tensor:
    """The activation that passes through the origin."""
    return _Swoosh.apply(x, 1.0, 0.313261687)


@torch.no_grad()
def scaled(layer: Layer, scale: float) -> Layer:
    """Shrinks a layer's starting weights, so that its residual branch begins near zero."""
    layer.weight.mul_(scale)
    if layer.bias is not None:
        layer.bias.uniform_(-0.1 * scale, 0.1 * scale)
    return layer


class BiasNorm(nn.Module):
    """Divides a frame by its distance from a learnt point, so that its length still says something."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.log_scale = nn.Parameter(torch.tensor(1.0))
        self.bias = nn.Parameter(torch.randn(width) * 1e-4)

    def forward(self, x: Tensor) -> Tensor:
        return x * ((x - self.bias).square().mean(-1, keepdim=True).rsqrt() * self.log_scale.exp())


class Bypass(nn.Module):
    """A learnt blend, per channel, of what went into a module and what came out."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.bypass_scale = nn.Parameter(torch.full((width,), 0.5))

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        return torch.addcmul(before, after - before, self.bypass_scale)


class Downsample(nn.Module):
    """A learnt weighted mean of each group of `factor` frames."""

    def __init__(self, factor: int) -> None:
        super().__init__()
        self.factor = factor
        self.bias = nn.Parameter(torch.zeros(factor))

    def forward(self, frames: Padded) -> Padded:
        """(batch, time, width) → (batch, ⌈time / factor⌉, width)."""
        values, lengths = frames
        batch, time, width = values.shape
        groups = (time + self.factor - 1) // self.factor
        # A clip's last group is filled with its own last frame, never with the batch's padding.
        source = torch.arange(groups * self.factor, device=values.device).minimum(lengths[:, None] - 1)
        source = source + time * torch.arange(batch, device=values.device)[:, None]
        grouped = values.reshape(-1, width).index_select(0, source.flatten())
        grouped = grouped.view(batch, groups, self.factor, width)
        mean = (grouped * self.bias.softmax(0)[:, None]).sum(2)
        return Padded(mean, (lengths + self.factor - 1) // self.factor)
