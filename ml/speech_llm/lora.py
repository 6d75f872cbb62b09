"""A quicker forward pass for peft's LoRA layers, while they train."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from peft.helpers import disable_input_dtype_casting
from peft.tuners import lora
from torch import Tensor, nn


@contextmanager
def quick_lora(llm: nn.Module) -> Iterator[None]:
    """Layers of four bits, and those that are merged, keep peft's own pass."""
    layers = [layer for layer in llm.modules() if type(layer) is lora.Linear and not layer.merged]
    for layer in layers:
        vars(layer)["forward"] = partial(_forward, layer)
    try:
        with disable_input_dtype_casting(llm):  # to LoRA's float32, which autocast would undo
            yield
    finally:
        for layer in layers:
            del layer.forward


def _forward(layer: Any, x: Tensor) -> Tensor:
    """It scales the narrow side, and adds within the product. peft passes over the wide side for each."""
    (name,) = layer.active_adapters
    narrow = layer.lora_A[name](x).flatten(0, -2) * layer.scaling[name]
    frozen = layer.base_layer(x)
    return torch.addmm(frozen.flatten(0, -2), narrow, layer.lora_B[name].weight.T).view_as(frozen)
