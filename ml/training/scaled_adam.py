"""ScaledAdam, the optimiser of the Zipformer paper (arXiv 2310.11230, section 3.5)."""

import statistics
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _VARIANCE_DECAY, _EPSILON = 0.9, 0.98, 1e-8
_SCALE_RATE = 0.1
_MIN_RMS, _MAX_RMS = 1e-5, 3.0
_CLIP_AT_MEDIANS, _CLIP_MIN_STEPS, _CLIP_MAX_STEPS = 2.0, 10, 100
_CPU_PART_VALUES, _GPU_PART_VALUES = 1 << 18, 1 << 26


class ScaledAdam(torch.optim.Optimizer):
    """Adam whose step is in proportion to each tensor's size, and which learns that size as well."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, clipping: bool = False) -> None:
        """`clipping` shrinks a gradient that is far larger than those of recent steps."""
        super().__init__(parameters, {"lr": lr, "clipping": clipping})

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            self._step_group(group)

    def _step_group(self, group: dict[str, Any]) -> None:
        weights = group["params"]
        gradients = [weight.grad for weight in weights]
        for weight in weights:
            if not self.state[weight]:
                self.state[weight].update(variance=torch.zeros_like(weight), update=torch.zeros_like(weight))
        variances = [self.state[weight]["variance"] for weight in weights]
        updates = [self.state[weight]["update"] for weight in weights]
        group["step"] = group.get("step", 0) + 1
        debias = (1 - _VARIANCE_DECAY ** group["step"]) ** 0.5

        # One entry per tensor: its size, and the gradient of the loss with respect to its log size.
        counts = weights[0].new_tensor([weight.numel() for weight in weights])
        rms = torch.stack(torch._foreach_norm(weights)) / counts.sqrt()
        stride = torch.where(counts == 1, _SCALE_RATE, rms.clamp(min=_MIN_RMS))
        if group["clipping"]:
            _clip(gradients, stride, group.setdefault("recent_norms", []))
        size_gradient = torch.stack([weight.flatten() @ weight.grad.flatten() for weight in weights])
        # `load_state_dict` leaves a group's own tensors on the CPU.
        size_variance = group["size_variance"] = group.get("size_variance", torch.zeros_like(rms)).to(rms)
        size_variance.lerp_(size_gradient.square(), 1 - _VARIANCE_DECAY)
        growth = -_SCALE_RATE * size_gradient / (size_variance.sqrt() + _EPSILON)
        fixed = (counts == 1) | (rms < _MIN_RMS) | ((rms > _MAX_RMS) & (growth > 0))
        rate = group["lr"] * debias * (1 - _MOMENTUM)

        paces, swellings = (-rate * stride).tolist(), (rate * growth * ~fixed).tolist()
        for part in _parts(weights):
            _update(
                weights[part], gradients[part], variances[part], updates[part], paces[part], swellings[part]
            )


def _parts(weights: list[Tensor]) -> Iterator[slice]:
    """Runs of tensors that stay in a CPU's cache through the passes of an update."""
    limit = _CPU_PART_VALUES if weights[0].is_cpu else _GPU_PART_VALUES
    start = values = 0
    for end, weight in enumerate(weights, 1):
        values += weight.numel()
        if values >= limit or end == len(weights):
            yield slice(start, end)
            start, values = end, 0


def _update(
    weights: list[Tensor],
    gradients: list[Tensor],
    variances: list[Tensor],
    updates: list[Tensor],
    paces: list[float],
    swellings: list[float],
) -> None:
    torch._foreach_mul_(variances, _VARIANCE_DECAY)
    torch._foreach_addcmul_(variances, gradients, gradients, 1 - _VARIANCE_DECAY)
    spreads = torch._foreach_sqrt(variances)
    torch._foreach_add_(spreads, _EPSILON)
    torch._foreach_mul_(updates, _MOMENTUM)
    torch._foreach_addcdiv_(updates, gradients, spreads, paces)
    torch._foreach_add_(updates, torch._foreach_mul(weights, swellings))
    torch._foreach_add_(weights, updates)


def _clip(gradients: list[Tensor], stride: Tensor, recent_norms: list[float]) -> None:
    """Each tensor's gradient counts in proportion to the size of its steps."""
    norm = float((torch.stack(torch._foreach_norm(gradients)) * stride).norm())
    recent_norms[:] = [*recent_norms, norm][-_CLIP_MAX_STEPS:]
    limit = _CLIP_AT_MEDIANS * statistics.median(recent_norms)
    if len(recent_norms) >= _CLIP_MIN_STEPS and norm > limit > 0:
        torch._foreach_mul_(gradients, limit / norm)
