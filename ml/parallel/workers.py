"""A stage's workers. They start when work is large enough to share, and serve until the stage ends."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import wait
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from ml.parallel.local import ThisMachine
from ml.parallel.mapping import spread
from ml.parallel.settings import SHARD_SECONDS
from ml.parallel.site import Site, Worker, free_gpu_memory

_RECOUNTING_SECONDS = 5

Shard = TypeVar("Shard")
Result = TypeVar("Result")


@dataclass
class Workers:
    """By default, the calling process does everything."""

    site: Site = field(default_factory=ThisMachine)
    # The most at once. None takes every GPU, or every core.
    most: int | None = 1
    shard_seconds: float = SHARD_SECONDS
    _crew: list[Worker] = field(default_factory=list)
    _with_gpus: bool = False

    def cut(self, seconds: np.ndarray, times_longer: int = 1) -> list[slice]:
        """Each shard is filled from its own start, so a resumed pass cuts and batches as a whole one does."""
        ends = np.append(0, (1000 * seconds).round().astype(np.int64).cumsum())
        shards, start, length = [], 0, round(1000 * self.shard_seconds * times_longer)
        while start < len(seconds):
            end = max(start + 1, int(np.searchsorted(ends, ends[start] + length, "right")) - 1)
            shards.append(slice(start, end))
            start = end
        return shards

    def map(
        self, job: Callable[[Shard], Result], shards: Iterable[Shard], count: int, name: str, gpu: bool = True
    ) -> Iterator[Result]:
        """Each of `count` shards' results, in order. `gpu` says that the job can use one.

        A worker gets `job` once, so a model that it loads and keeps serves all of that worker's shards.
        """
        fewest = 1 if self.site.is_remote else 2
        if count >= fewest and (size := min(count, self.size(gpu))) >= fewest:
            results = spread(job, shards, count, self.crew(size, gpu, at_least=True), self._replace)
        else:
            results = map(job, shards)
        yield from tqdm(results, name, count, unit="shard", disable=True if count < 2 else None)

    def size(self, gpu: bool) -> int:
        if self.most == 1:
            return 1
        if gpu and (gpus := self.site.gpus()):
            return min(gpus, self.most or gpus)
        if not self.most:
            return self.site.cpu_workers()
        return min(self.most, self.site.cpu_workers()) if self.site.is_remote else self.most

    def team_size(self) -> int:
        """How many workers train, or 0 for this process alone. On CPUs that takes asking for them."""
        gpus = self.site.gpus()
        size = self.size(gpu=True) if gpus or self.most else 1
        return size if size > 1 or (gpus and self.site.is_remote) else 0

    def team(self) -> list[Worker]:
        """New workers that have all answered. A cluster may still count a node that it has just lost."""
        crew = self.crew(max(1, self.team_size()), gpu=True)
        greetings = {worker.submit(os.getpid): worker for worker in crew}
        while True:
            answered = wait(greetings, _RECOUNTING_SECONDS).done
            ready = [
                worker for greeting, worker in greetings.items() if greeting in answered and greeting.result()
            ]
            if len(ready) >= min(len(crew), max(1, self.team_size())):
                return ready

    def crew(self, size: int, gpu: bool, at_least: bool = False) -> list[Worker]:
        """New workers, unless `at_least` allows those that are there."""
        with_gpus = gpu and bool(self.site.gpus())
        if not (at_least and len(self._crew) >= size and with_gpus == self._with_gpus):
            self.dismiss()
            free_gpu_memory()
            self._with_gpus = with_gpus
            self._crew.extend(self.site.start(slot, size, with_gpus) for slot in range(size))
        return self._crew

    def dismiss(self) -> None:
        while self._crew:
            self._crew.pop().stop()

    def close(self) -> None:
        self.dismiss()
        self.site.close()

    def _replace(self, slot: int) -> None:
        self._crew[slot].stop()
        self._crew[slot] = self.site.start(slot, len(self._crew), self._with_gpus)
