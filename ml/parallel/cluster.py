"""Workers on a Ray cluster whose nodes share the workspace's file system."""

import logging
import os
import re
import signal
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cached_property
from pathlib import Path
from typing import Any

from ml.errors import UserError
from ml.files import code_digest
from ml.parallel.local import LOOPBACK
from ml.parallel.site import WorkerLost, relayed

_CONNECTING_SECONDS = 10


class Cluster:
    is_remote = True

    def __init__(self, address: str, workspace: Path) -> None:
        self.address, self.workspace = address, workspace

    @cached_property
    def ray(self) -> Any:
        """Connects at first use."""
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        try:
            import ray
        except ImportError:
            raise UserError("ray.address needs Ray. Run `pip install '.[ray]'` in the checkout.") from None
        on_stop = signal.getsignal(signal.SIGTERM)
        try:
            if known := re.fullmatch(r"([\w.-]+):(\d+)", self.address):  # Ray would try for minutes
                socket.create_connection((known[1], int(known[2])), _CONNECTING_SECONDS).close()
            ray.init(self.address, logging_level=logging.ERROR)
        except (OSError, OverflowError, RuntimeError, ValueError) as error:
            raise UserError(
                f"ray.address: no cluster answers at {self.address} ({str(error).splitlines()[0]}).\n"
                "Start one with `ray start`, or take ray.address out of params.yaml."
            ) from None
        finally:
            if threading.current_thread() is threading.main_thread():  # Ray's handler would exit at once
                signal.signal(signal.SIGTERM, on_stop)
        return ray

    def gpus(self) -> int:
        return int(self.ray.cluster_resources().get("GPU", 0))

    def cpu_workers(self) -> int:
        return max(1, int(self.ray.cluster_resources().get("CPU", 0)))

    def start(self, slot: int, slots: int, with_gpu: bool) -> "RayWorker":
        actor = self.ray.remote(_Process).options(
            num_cpus=0 if with_gpu else 1, num_gpus=int(with_gpu), scheduling_strategy="SPREAD"
        )
        threads = max(1, self.cpu_workers() // self.gpus()) if with_gpu else 1
        return RayWorker(self.ray, actor.remote(self.workspace, code_digest(), threads))

    def close(self) -> None:
        if ray := vars(self).pop("ray", None):
            ray.shutdown()


class RayWorker:
    def __init__(self, ray: Any, actor: Any) -> None:
        self.ray, self.actor = ray, actor

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        return relayed(self.actor.call.remote(function, *arguments).future(), self._translated)

    def stop(self) -> None:
        self.ray.kill(self.actor)

    def _translated(self, error: BaseException) -> BaseException:
        errors = self.ray.exceptions
        if isinstance(error, errors.RayTaskError):  # whose message is a traceback
            return error.cause if isinstance(error.cause, UserError | WorkerLost) else error
        if isinstance(error, errors.RayActorError) and "No module named 'ml'" in str(error):
            return UserError("A node of the cluster lacks EThai-ASR. Run `ray start` from its environment.")
        return WorkerLost("its process or node has gone") if isinstance(error, errors.RayError) else error


class _Process:
    def __init__(self, workspace: Path, code: str, threads: int) -> None:
        import ray

        os.environ["OMP_NUM_THREADS"] = str(threads)  # before anything imports PyTorch
        if ray.util.get_node_ip_address() == "127.0.0.1":
            os.environ.setdefault("GLOO_SOCKET_IFNAME", LOOPBACK)
        self.fault, node = None, socket.gethostname()
        if not workspace.is_dir():
            self.fault = f"The node {node} cannot see {workspace}. Mount it at that path on every node."
        elif code_digest() != code:
            self.fault = f"The node {node} has another version of EThai-ASR. Install this one on every node."

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if self.fault:
            raise UserError(self.fault)
        return function(*arguments)
