"""A map over shards that outlives its workers."""

import sys
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, NamedTuple

from ml.errors import UserError
from ml.parallel.site import MAX_LOSSES, Worker, WorkerLost, free_gpu_memory

_SHARDS_AHEAD = 4  # for each worker, of the first one that is unfinished

_job: Callable[[Any], Any] | None = None
"""In a worker: the job of the present map, with the model that it has loaded."""


class _Task(NamedTuple):
    number: int
    shard: Any


def spread(
    job: Callable[[Any], Any],
    shards: Iterable[Any],
    count: int,
    crew: list[Worker],
    replace: Callable[[int], None],
) -> Iterator[Any]:
    """Yields each shard's result, in order. `replace` puts a new worker in a slot of the crew."""
    fresh = (_Task(*numbered) for numbered in enumerate(shards))
    again: deque[_Task] = deque()
    busy: dict[Future[Any], tuple[int, _Task | None]] = {
        worker.submit(_take_up, job): (slot, None) for slot, worker in enumerate(crew)
    }
    idle: list[int] = []  # only a worker that has answered gets a shard: a cluster may have no room for it
    losses: Counter[str] = Counter()
    results: dict[int, Any] = {}
    issued = yielded = 0
    while yielded < count:
        while idle and (again or issued < min(count, yielded + _SHARDS_AHEAD * len(crew))):
            slot, issued = idle.pop(), issued + (not again)
            given = again.popleft() if again else next(fresh)
            busy[crew[slot].submit(_do, given.shard)] = slot, given
        for future in wait(busy, return_when=FIRST_COMPLETED).done:
            slot, task = busy.pop(future)
            try:
                result = future.result()
            except WorkerLost as loss:
                _note(losses, f"shard {task.number + 1}" if task else f"the start of worker {slot + 1}", loss)
                again.extend([task] if task else [])
                replace(slot)
                busy[crew[slot].submit(_take_up, job)] = slot, None
                continue
            idle.append(slot)
            if task:
                results[task.number] = result
        while yielded in results:
            yield results.pop(yielded)
            yielded += 1
    wait([crew[slot].submit(_take_up, None) for slot in idle])  # which frees their GPUs' memory


def _note(losses: Counter[str], work: str, loss: WorkerLost) -> None:
    losses[work] += 1
    if losses[work] > MAX_LOSSES:
        raise UserError(
            f"{losses[work]} workers in turn were lost on {work}: {loss}. They may be out of memory, so "
            "lower workers or shard_seconds. Finished shards are kept."
        )
    print(f"A worker was lost on {work}, which is tried again.", file=sys.stderr)


def _take_up(job: Callable[[Any], Any] | None) -> None:
    global _job
    _job = job
    free_gpu_memory()


def _do(shard: Any) -> Any:
    assert _job
    return _job(shard)
