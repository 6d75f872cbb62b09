"""The lock that keeps runs and commands in one workspace apart."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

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
