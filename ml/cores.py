"""Spreads pieces of work over a CPU's cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Piece = TypeVar("Piece")
Result = TypeVar("Result")


def across_cores(work: Callable[[Piece], Result], pieces: Sequence[Piece]) -> list[Result]:
    """A thread for each core, with one core each: small tensors gain little from sharing several.

    It takes as many cores as PyTorch may, so within one of its threads it starts no more.
    """
    cores, learns = torch.get_num_threads(), torch.is_grad_enabled()
    if cores == 1 or len(pieces) < 2:
        return list(map(work, pieces))

    def begin() -> None:
        torch.set_num_threads(1)
        torch.set_grad_enabled(learns)

    threads = ThreadPoolExecutor(cores, initializer=begin)
    try:
        return list(threads.map(work, pieces))
    finally:
        threads.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)  # it is also the default of threads to come
