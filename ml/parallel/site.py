"""What this machine and a cluster have in common."""

import gc
import sys
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol

MAX_LOSSES = 3


class WorkerLost(Exception):
    """A process or its machine has gone, so the same work may succeed elsewhere."""


class Worker(Protocol):
    """One process, with one GPU at most."""

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """The future raises what the function does, or `WorkerLost`."""

    def stop(self) -> None: ...


class Site(Protocol):
    # Whether even a lone worker is worth its start.
    is_remote: bool

    def gpus(self) -> int: ...

    def cpu_workers(self) -> int:
        """How many fill the cores."""

    def start(self, slot: int, slots: int, with_gpu: bool) -> Worker: ...

    def close(self) -> None: ...


def free_gpu_memory() -> None:
    """PyTorch keeps what a model has used, and another process may share this GPU."""
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        gc.collect()
        torch.cuda.empty_cache()


def relayed(future: Future[Any], translate: Callable[[BaseException], BaseException]) -> Future[Any]:
    """The same outcome, with an engine's own errors put in our terms."""
    relay: Future[Any] = Future()

    def pass_on(done: Future[Any]) -> None:
        if error := done.exception():
            relay.set_exception(translate(error))
        else:
            relay.set_result(done.result())

    future.add_done_callback(pass_on)
    return relay
