"""Workers on this machine."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from typing import Any

from tqdm import tqdm

from ml.parallel.site import WorkerLost, relayed

_CORES_OF_A_WORKER = 4  # a pass spreads its batches over threads, which fill this many well
LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"


class ThisMachine:
    is_remote = False

    def gpus(self) -> int:
        import torch

        return torch.cuda.device_count()

    def cpu_workers(self) -> int:
        return max(1, _threads() // _CORES_OF_A_WORKER)

    def start(self, slot: int, slots: int, with_gpu: bool) -> "LocalWorker":
        return LocalWorker(
            {
                "CUDA_VISIBLE_DEVICES": _visible_gpu(slot) if with_gpu else "",
                "OMP_NUM_THREADS": str(max(1, _threads() // slots)),
                "GLOO_SOCKET_IFNAME": LOOPBACK,
                "NCCL_SOCKET_IFNAME": LOOPBACK,
                "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",  # or loading a model would count as a leak
            }
        )

    def close(self) -> None:
        pass


class LocalWorker:
    def __init__(self, environment: dict[str, str]) -> None:
        from loky import ProcessPoolExecutor

        self._executor = ProcessPoolExecutor(1, initializer=_follow, initargs=(os.getpid(),), env=environment)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        try:
            future = self._executor.submit(function, *arguments)
        except BrokenExecutor as error:  # it died while idle
            future = Future()
            future.set_exception(error)
        return relayed(future, _translated)

    def stop(self) -> None:
        self._executor.shutdown(kill_workers=True)


def _translated(error: BaseException) -> BaseException:
    return WorkerLost("its process was killed") if isinstance(error, BrokenExecutor) else error


def _threads() -> int:
    import torch

    return torch.get_num_threads()


def _visible_gpu(slot: int) -> str:
    """A scheduler may have lent us only some of the machine's."""
    lent = os.environ.get("CUDA_VISIBLE_DEVICES")
    return lent.split(",")[slot] if lent else str(slot)


def _follow(parent: int) -> None:
    """The parent handles Ctrl-C. If it is killed, its workers must not keep their GPUs."""

    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a stopped worker would leave behind
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
