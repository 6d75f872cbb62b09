"""Quicker passes through an LLM's layers while it trains. They compute what transformers' and peft's do."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from peft.helpers import disable_input_dtype_casting
from peft.tuners import lora
from torch import Tensor, nn


@contextmanager
def quick_passes(llm: nn.Module) -> Iterator[None]:
    """LoRA layers of four bits, and those that are merged, keep peft's own pass."""
    layers = list(llm.modules())
    passes: dict[nn.Module, Any] = {
        layer: _lora for layer in layers if type(layer) is lora.Linear and not layer.merged
    }
    # transformers gives this name to the norms that are the same as Llama's.
    passes |= {layer: _norm for layer in layers if getattr(layer, "kernel_layer_name", "") == "RMSNorm"}
    for layer, forward in passes.items():
        vars(layer)["forward"] = partial(forward, layer)
    try:
        with disable_input_dtype_casting(llm):  # to LoRA's float32, which autocast would undo
            yield
    finally:
        for layer in passes:
            del layer.forward


def _lora(layer: Any, x: Tensor) -> Tensor:
    (name,) = layer.active_adapters
    rows, down, up = x.flatten(0, -2), layer.lora_A[name].weight, layer.lora_B[name].weight
    return _AddLora.apply(layer.base_layer(rows), rows, down, up, layer.scaling[name]).view(*x.shape[:-1], -1)


def _norm(layer: Any, x: Tensor) -> Tensor:
    return _FrozenRmsNorm.apply(x, layer.weight, layer.variance_epsilon)


class _AddLora(torch.autograd.Function):
    """It scales the narrow side, and adds within the product. peft passes over the wide side for each."""

    @staticmethod
    def forward(context: Any, frozen: Tensor, x: Tensor, down: Tensor, up: Tensor, scale: float) -> Tensor:
        x, down, up = (one.to(frozen.dtype) for one in (x, down, up * scale))
        narrow = x @ down.T
        context.save_for_backward(x, down, up, narrow)
        context.scale = scale
        context.mark_dirty(frozen)
        return frozen.addmm_(narrow, up.T)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, down, up, narrow = context.saved_tensors
        of_narrow = gradient @ up
        return gradient, of_narrow @ down, of_narrow.T @ x, (narrow.T @ gradient).T * context.scale, None


class _FrozenRmsNorm(torch.autograd.Function):
    """By hand, it makes a third of the passes over its input."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, epsilon: float) -> Tensor:
        exact = x.to(torch.float32, copy=True)
        length = torch.linalg.vector_norm(exact, dim=-1, keepdim=True)
        scale = (length.square() / x.shape[-1] + epsilon).rsqrt()
        unit = exact.mul_(scale).to(x.dtype)
        context.save_for_backward(unit, scale.to(x.dtype), weight)
        return unit * weight

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        unit, scale, weight = context.saved_tensors
        gradient = gradient * weight
        along = (gradient * unit).sum(-1, keepdim=True)
        return gradient.addcmul_(unit, along, value=-1 / unit.shape[-1]).mul_(scale), None, None
