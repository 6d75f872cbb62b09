"""Tells running out of memory from other failures."""

import torch


def is_out_of_memory(error: BaseException) -> bool:
    """PyTorch on a CPU, and CTranslate2, say so only in words."""
    phrases = ("can't allocate memory", "out of memory")
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(
        phrase in str(error) for phrase in phrases
    )
