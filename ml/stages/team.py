"""Runs a stage that trains in several workers at once.

Each calls the stage's function, and their trainings share every update. The first one's output is kept.
"""

import json
import shutil
import sys
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from ml.errors import UserError
from ml.parallel.site import MAX_LOSSES, WorkerLost
from ml.parallel.workers import Workers
from ml.stages.pool import Split
from ml.stages.running import Figures, Run
from ml.training.curves import CurveLog
from ml.training.distributed import TeamBroken, joined

_POLLING_SECONDS, _LAST_WORDS_SECONDS = 0.5, 5


def train_together(function: Callable[[Run], Figures], run: Run) -> Figures:
    """If a worker is lost, those that are left go on from the last checkpoint."""
    if run.settings.cache_filterbanks:
        Split.of(run, "train").audio()  # now, while every worker is free to help
    relay = _Relay(run.log_curve)
    for losses in range(MAX_LOSSES + 1):
        shutil.rmtree(run.out)
        run.out.mkdir()
        try:
            return _attempt(function, run, relay)
        except (WorkerLost, TeamBroken):
            if losses < MAX_LOSSES:
                print("A worker was lost. Training goes on from its last checkpoint.", file=sys.stderr)
        finally:
            run.workers.dismiss()
    raise UserError(
        f"Training lost a worker {MAX_LOSSES + 1} times. They may be out of memory, so lower workers or "
        "batch_seconds. Its checkpoint is kept."
    )


def _attempt(function: Callable[[Run], Figures], run: Run, relay: "_Relay") -> Figures:
    team, meeting = run.workers.team(), Path(mkdtemp(dir=run.out.parent))
    sent = replace(run, log_curve=_ignore, workers=Workers(shard_seconds=run.settings.shard_seconds))
    (meeting / "curves").touch()
    futures = [
        worker.submit(_take_part, function, sent, meeting, rank, len(team))
        for rank, worker in enumerate(team)
    ]
    while True:
        done, waiting = wait(futures, _POLLING_SECONDS, FIRST_EXCEPTION)
        relay.pass_on(meeting / "curves")
        if any(future.exception() for future in done):
            raise _cause(futures)
        if not waiting:
            figures: Figures = futures[0].result()
            return figures


def _cause(futures: list[Future[Figures]]) -> BaseException:
    """One worker's failure breaks the others' connections, and they may be the first to tell."""
    if all(isinstance(future.exception(), TeamBroken | None) for future in futures if future.done()):
        wait(futures, _LAST_WORDS_SECONDS)
    errors = [error for future in futures if future.done() and (error := future.exception())]
    return min(errors, key=lambda error: isinstance(error, WorkerLost | TeamBroken))


def _take_part(function: Callable[[Run], Figures], run: Run, meeting: Path, rank: int, size: int) -> Figures:
    if rank:
        run = replace(run, out=Path(mkdtemp(dir=meeting)))
    else:
        run = replace(run, log_curve=partial(_append_point, meeting))
    return function(replace(run, team=joined(meeting / "store", rank, size, run.settings.fsdp)))


def _append_point(meeting: Path, curve: str, value: float, step: int) -> None:
    with (meeting / "curves").open("a") as file:
        file.write(json.dumps([curve, value, step]) + "\n")


@dataclass
class _Relay:
    """Logs each of the first worker's points once, though a team that starts again repeats them."""

    log: CurveLog
    logged: int = 0

    def pass_on(self, file: Path) -> None:
        for line in file.read_text().split("\n")[self.logged : -1]:
            self.log(*json.loads(line))
            self.logged += 1


def _ignore(curve: str, value: float, step: int) -> None:
    pass
