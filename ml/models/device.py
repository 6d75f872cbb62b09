"""Where models run, and in which number type."""

from typing import Literal

import torch

Precision = Literal["auto", "float32", "bfloat16"]


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def number_type(precision: Precision) -> torch.dtype:
    """`auto` is bfloat16 only on hardware that has it: emulated, it can be 500 times slower."""
    if precision != "auto":
        return torch.bfloat16 if precision == "bfloat16" else torch.float32
    if torch.cuda.is_available():
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if native else torch.float32


def autocast(dtype: torch.dtype) -> torch.autocast:
    """Lets float32 weights that are being trained take part in products of type `dtype`."""
    return torch.autocast(best_device().type, torch.bfloat16, enabled=dtype == torch.bfloat16)
