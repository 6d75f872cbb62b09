"""Where models run, and in which number type."""

from typing import Literal

import torch

from ml.errors import UserError

Precision = Literal["auto", "float32", "bfloat16", "int8"]

_CPU_BATCH_SECONDS, _GPU_BATCH_SECONDS_PER_GIB = 30.0, 10.0


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def batch_seconds() -> float:
    """How much audio a model hears at once. More would cost a CPU more in padding than it saves."""
    if not torch.cuda.is_available():
        return _CPU_BATCH_SECONDS
    return _GPU_BATCH_SECONDS_PER_GIB * torch.cuda.get_device_properties().total_memory / 2**30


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


def require_gpu() -> None:
    if not torch.cuda.is_available():
        cause = (
            "PyTorch finds none"
            if torch.version.cuda
            else f"PyTorch {torch.__version__} is built without CUDA"
        )
        raise UserError(
            f"params.yaml sets needs_gpu, and {cause}. Check the driver with `nvidia-smi`.\n"
            "For a CUDA build, run `pip uninstall torch`, then the command at https://pytorch.org/get-started."
        )
