"""The Zipformer's gradient regularisers (arXiv 2310.11230, appendix A.3). No output is changed by them.

Each watches one activation in a share of the batches, and bends its gradient if it has left its healthy
range. The ranges are those at which icefall's schedules end, so the ones that its checkpoints keep to.
"""

import functools
import math
import random
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn

_TINY = 1e-20


@dataclass(frozen=True)
class Balance:
    """Keeps each channel alive and unsaturated: its share of positive values, and its mean size."""

    positive: tuple[float, float]
    size: tuple[float, float]
    chance: float = 0.125
    strength: float = 0.04

    def bend(self, x: Tensor, gradient: Tensor) -> Tensor:
        """Both are (frames, channels)."""
        mean, power = x.mean(0), x.square().mean(0).clamp(min=_TINY)
        lean = mean / (power - mean.square()).clamp(min=_TINY).sqrt()
        log_size = 0.5 * (power * 2 / math.pi).log()  # as if the channel were Gaussian
        penalty = _excess(lean, *map(_lean_of, self.positive)) + _excess(log_size, *map(math.log, self.size))
        (push,) = torch.autograd.grad(penalty.sum(), x)
        push = push / push.square().mean(0).sqrt().clamp(min=_TINY)
        return gradient + self.strength * gradient.abs() * push


@dataclass(frozen=True)
class Whiten:
    """Keeps a few directions from holding all the variance."""

    limit: float
    chance: float = 0.1
    strength: float = 0.01

    def bend(self, x: Tensor, gradient: Tensor) -> Tensor:
        """Both are (frames, channels)."""
        centred = x - x.mean(0)
        covariance = centred.T @ centred / len(x)
        # The eigenvalues' mean square over their squared mean: 1 if they are all equal.
        unevenness = x.shape[1] * (covariance / (covariance.trace() + _TINY)).square().sum()
        if unevenness < self.limit:
            return gradient
        (push,) = torch.autograd.grad(unevenness, x)
        return gradient + self.strength * push * (gradient.norm() / (push.norm() + _TINY))


@dataclass(frozen=True)
class _Site:
    """The output of each module whose name ends as `name` does, or one of its equal parts."""

    name: str
    rules: tuple[Balance | Whiten, ...]
    part: int = 0
    parts: int = 1


_SITES = (
    _Site(r"encoder_embed\.conv\.0", (Balance((0.05, 0.95), (0.2, 1.0)),)),
    _Site(r"encoder_embed\.conv\.[47]", (Balance((0.05, 0.95), (0.2, 4.0)),)),
    _Site(r"convnext", (Balance((0.4, 0.6), (1.0, 6.0)), Whiten(5.0))),
    _Site(r"encoder_embed\.out", (Whiten(8.0, strength=0.02),)),
    _Site(r"(feed_forward\d\.in_proj|pointwise_conv1)", (Balance((0.3, 1.0), (0.75, 5.0)),)),
    _Site(r"(feed_forward\d|nonlin_attention|conv_module\d\.depthwise_conv)", (Whiten(15.0),)),
    _Site(r"feed_forward2", (Balance((0.3, 0.7), (0.1, 2.0), chance=0.05),)),
    _Site(r"feed_forward3", (Balance((0.3, 0.7), (0.2, 4.0), chance=0.05),)),
    _Site(r"nonlin_attention", (Balance((0.3, 0.7), (0.02, 100.0), chance=0.05),)),
    _Site(r"nonlin_attention\.in_proj", (Balance((0.05, 0.95), (0.5, 5.0)),), part=0, parts=3),
    _Site(r"nonlin_attention\.in_proj", (Whiten(10.0),), part=1, parts=3),
    _Site(r"self_attn\d", (Whiten(22.5),)),
    _Site(r"conv_module\d\.in_proj", (Balance((0.025, 1.0), (1.5, 10.0)),), part=1, parts=2),
    _Site(r"conv_module\d\.depthwise_conv", (Balance((0.05, 1.0), (0.5, 10.0)),)),
    _Site(r"layers\.\d+\.before_norm", (Balance((0.45, 0.55), (0.2, 4.0)),)),
    _Site(r"layers\.\d+", (Balance((0.45, 0.55), (0.1, 4.0)), Whiten(12.0))),
    _Site(r"decoder(\.embedding)?", (Balance((0.0, 1.0), (0.5, 1.0), chance=0.05),)),
)
_PARAMETER_LIMITS = {"bypass_scale": (0.2, 1.0), "log_scale": (-1.5, 1.5)}


class Dice(random.Random):
    """A generator whose state a checkpoint can carry."""

    state = property(random.Random.getstate, random.Random.setstate)


@contextmanager
def regularised(model: nn.Module, rng: random.Random) -> Iterator[None]:
    """Inside it, the gradients of a Zipformer are regularised."""
    with ExitStack() as hooks:
        for name, module in model.named_modules():
            for site in _SITES:
                if re.search(rf"(^|\.){site.name}$", name):
                    hooks.enter_context(module.register_forward_hook(functools.partial(_watch, site, rng)))
        for name, weight in model.named_parameters():
            if weight.requires_grad and (limits := _PARAMETER_LIMITS.get(name.rpartition(".")[2])):
                hooks.enter_context(weight.register_hook(functools.partial(_turn_back, weight, *limits)))
        yield


def _watch(site: _Site, rng: random.Random, module: nn.Module, inputs: object, output: Tensor) -> None:
    channel_axis = 1 if type(module) is nn.Conv2d else -1
    for rule in site.rules:
        if output.requires_grad and rng.random() < rule.chance:
            output.register_hook(functools.partial(_bend, site, rule, output.detach(), channel_axis))


def _bend(site: _Site, rule: Balance | Whiten, x: Tensor, channel_axis: int, gradient: Tensor) -> Tensor:
    bent = gradient.clone()
    x, part = (whole.movedim(channel_axis, -1).chunk(site.parts, -1)[site.part] for whole in (x, bent))
    rows = part.flatten(0, -2).to(torch.float32, copy=True)
    real = rows.ne(0).any(1)  # padding has no gradient, and must not sway the statistics
    if real.sum() > 1:
        with torch.enable_grad(), torch.autocast(x.device.type, enabled=False):
            rows[real] = rule.bend(x.flatten(0, -2)[real].float().requires_grad_(), rows[real])
        part.copy_(rows.view(part.shape))
    return bent


def _turn_back(weight: Tensor, low: float, high: float, gradient: Tensor) -> Tensor:
    """Reverses the gradient wherever a step would take a weight further out of its range."""
    return torch.where(torch.where(gradient > 0, weight < low, weight > high), -gradient, gradient)


def _excess(x: Tensor, low: float, high: float) -> Tensor:
    return (x - x.clamp(low, high)).abs()


def _lean_of(positive: float) -> float:
    """About the mean, in standard deviations, of a Gaussian with this share of positive values."""
    return 0.8139535 * 0.5 * math.log((positive + 1e-10) / (1 - positive + 1e-10))
