"""The lock that keeps runs and commands in one workspace apart."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ml.errors import UserError
from ml.stages.workspace import Workspace


@contextmanager
def exclusive(workspace: Workspace) -> Iterator[None]:
    """One stage at a time: a second run waits, and then finds the work done."""
    workspace.scratch.mkdir(exist_ok=True)
    lock = FileLock(workspace.scratch / "stage.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print("Waiting for another run in this workspace.", file=sys.stderr)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def lock_of(workspace: Workspace, run_id: str) -> Path:
    """A Dagster run holds it while its process lives."""
    return workspace.scratch / "runs" / run_id / "lock"


@contextmanager
def between_runs(workspace: Workspace) -> Iterator[None]:
    """For commands that replace the settings and outputs, which a run must not meet between its stages."""
    _require_no_run(workspace)
    with exclusive(workspace):
        _require_no_run(workspace)  # one may have begun during the wait
        yield


def _require_no_run(workspace: Workspace) -> None:
    for folder in workspace.scratch.glob("runs/*"):
        try:
            with FileLock(lock_of(workspace, folder.name), blocking=False):
                continue
        except Timeout:
            raise UserError("A run is under way in this workspace. Wait for it, or stop it.") from None
