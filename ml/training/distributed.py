"""A team of several processes, through Accelerate."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import torch
from accelerate import Accelerator
from accelerate.utils import broadcast_object_list
from accelerate.utils.environment import check_cuda_p2p_ib_support
from torch import Tensor, distributed, nn

from ml.training.sharding import sharded
from ml.training.team import Team, Value

_PATIENCE = timedelta(hours=2)  # for a slow process: whoever started the team notices a lost one at once


class TeamBroken(Exception):
    """Another process no longer answers."""


def joined(store: Path, rank: int, size: int, fsdp: bool) -> Team:
    """For a process that sees one GPU at most. The team meets in the file `store`, and so needs no port."""
    if size == 1:
        return Team()
    on_gpu = torch.cuda.is_available()
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(size), LOCAL_RANK="0", LOCAL_WORLD_SIZE="1")
    os.environ.setdefault("MASTER_ADDR", "127.0.0.1")  # Accelerate wants one, and nothing uses it
    if on_gpu and not check_cuda_p2p_ib_support():  # as `accelerate launch` does for RTX 4000 cards
        os.environ.update(NCCL_P2P_DISABLE="1", NCCL_IB_DISABLE="1")
    distributed.init_process_group(
        "nccl" if on_gpu else "gloo",
        store=distributed.FileStore(str(store), size),
        rank=rank,
        world_size=size,
        timeout=_PATIENCE,
    )
    warnings.filterwarnings("ignore", "Grad strides do not match")  # they differ only where a size is 1
    return Processes(Accelerator(cpu=not on_gpu, mixed_precision="no"), fsdp)


class Processes(Team):
    def __init__(self, accelerator: Accelerator, fsdp: bool) -> None:
        self.accelerator, self.fsdp = accelerator, fsdp
        self.rank, self.size = accelerator.process_index, accelerator.num_processes

    def gradient_averager(self, weights: list[Tensor]) -> Callable[[], None]:
        """DDP meets the gradients once, after an update's passes.

        So a process may run more passes than another, or none, or start again when it is out of memory.
        """
        self.accelerator.free_memory()  # of an earlier training
        with _collectively():
            every_weight = self.accelerator.prepare_model(_Weights(weights), device_placement=False)

        def average() -> None:
            with _collectively():
                every_weight(weights[0].new_zeros(())).backward()

        return average

    def means(self, *values: float) -> list[float]:
        own = torch.tensor(values, dtype=torch.float64, device=self.accelerator.device)
        with _collectively():
            means: list[float] = self.accelerator.reduce(own, "mean").tolist()
        return means

    def leaders(self, value: Value) -> Value:
        with _collectively():
            given: Value = broadcast_object_list([value])[0]
        return given

    @contextmanager
    def sharing(self, llm: nn.Module) -> Iterator[None]:
        if not self.fsdp:
            yield
            return
        with sharded(llm, self.accelerator.device.type):
            self.in_lockstep = True
            yield
            self.in_lockstep = False


class _Weights(nn.Module):
    """Its output depends on every weight, and adds nothing to any gradient."""

    def __init__(self, weights: list[Tensor]) -> None:
        super().__init__()
        self.weights = nn.ParameterList(weights)

    def forward(self, zero: Tensor) -> Tensor:
        return sum((weight.flatten()[:0].sum() for weight in self.weights), zero)


@contextmanager
def _collectively() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:  # which is all that gloo raises for a closed connection
        raise TeamBroken(str(error)) from error
