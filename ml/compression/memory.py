"""The memory that some work takes, counted alike on any device and whatever the allocator keeps."""

import weakref
from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class _Ledger(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.live = self.peak = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        known = {id(one.untyped_storage()) for one in tree_leaves((args, kwargs)) if isinstance(one, Tensor)}
        for storage in (one.untyped_storage() for one in tree_leaves(result) if isinstance(one, Tensor)):
            if id(storage) not in known:  # or it is a view, or was changed in place
                self._add(storage.nbytes())
                weakref.finalize(storage, self._add, -storage.nbytes())
        return result

    def _add(self, size: int) -> None:
        self.live += size
        self.peak = max(self.peak, self.live)


def peak_bytes(work: Callable[[], object]) -> int:
    """The most that the tensors which `work` makes hold at one time."""
    ledger = _Ledger()
    with ledger:
        work()
    return ledger.peak
