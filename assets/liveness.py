"""Tells Dagster's live runs from those whose process was killed, which it would show as running for ever."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dagster import DagsterInstance, DagsterRunStatus, RunsFilter
from filelock import FileLock, Timeout

from assets.locking import lock_of
from ml.stages.workspace import Workspace

_UNDER_WAY = [DagsterRunStatus.STARTED, DagsterRunStatus.CANCELING]
_STARTING_SECONDS = 600  # a run is marked as started a moment before it can take its lock


@contextmanager
def alive(workspace: Workspace, run_id: str) -> Iterator[None]:
    path = lock_of(workspace, run_id)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(path):
            yield
    finally:
        _forget(path)


def runs_under_way(instance: DagsterInstance) -> list[str]:
    return list(instance.get_run_ids(RunsFilter(statuses=_UNDER_WAY)))


def close_dead_runs(workspace: Workspace, instance: DagsterInstance) -> None:
    """Left open, ten of them would fill Dagster's queue."""
    for record in instance.get_run_records(RunsFilter(statuses=_UNDER_WAY)):
        path = lock_of(workspace, record.dagster_run.run_id)
        if not path.parent.exists() and time.time() - (record.start_time or time.time()) < _STARTING_SECONDS:
            continue
        try:
            with FileLock(path, blocking=False):
                instance.report_run_failed(
                    record.dagster_run, "The run's process was killed. Its finished stages are kept."
                )
        except Timeout:
            continue
        _forget(path)


def _forget(lock: Path) -> None:
    shutil.rmtree(lock.parent, ignore_errors=True)
