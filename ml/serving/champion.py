"""Moves the `champion` alias, one move at a time, and remembers where it has been."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ml.errors import UserError
from ml.serving import registry
from ml.serving.names import CHAMPION, NAME
from ml.serving.store import mlflow, store_errors

LOCK = f"{NAME}-promotion-lock"
LOCK_WAIT_SECONDS = 20

_LINE_TAG = "champions"
_REMEMBERED = 100


def crown(number: str, instead_of: str | None, event: str) -> None:
    """Makes a version the champion, unless the one that it was measured against has been replaced."""
    with _locked():
        if (now := registry.aliases().get(CHAMPION)) != instead_of:
            raise UserError(
                f"The champion changed meanwhile, to version {now}, so version {number} was not promoted.\n"
                f"Run `ethai promote {number}` again."
            )
        line = _line_of_champions()
        registry.record(number, event)
        _move([*line, number])


def roll_back() -> str:
    """Returns to the champion before this one."""
    before = registry.aliases().get(CHAMPION)
    if before is None:
        raise UserError("There is no champion to roll back.")
    with _locked():
        line = _line_of_champions()
        if line[-1:] != [before]:  # or two people's answer to one bad model would go back two steps
            raise UserError("The champion changed meanwhile, so nothing was rolled back.")
        present = registry.versions()
        while line and (line[-1] == before or line[-1] not in present):
            line.pop()
        if not line:
            raise UserError(f"No champion before version {before} is known. Use `ethai promote VERSION`.")
        registry.record(before, f"Rolled back to version {line[-1]}.")
        _move(line)
    return f"Version {line[-1]} is the champion again, in place of version {before}."


def _line_of_champions() -> list[str]:
    """Oldest first. It ends with today's, even if MLflow's UI put the alias there."""
    line: list[str] = json.loads(mlflow.MlflowClient().get_registered_model(NAME).tags.get(_LINE_TAG, "[]"))
    now = registry.aliases().get(CHAMPION)
    return line if now is None or line[-1:] == [now] else [*line, now]


def _move(line: list[str]) -> None:
    registry.set_alias(CHAMPION, line[-1])
    mlflow.MlflowClient().set_registered_model_tag(NAME, _LINE_TAG, json.dumps(line[-_REMEMBERED:]))


@contextmanager
def _locked() -> Iterator[None]:
    """MLflow has no compare-and-set, and a file's lock binds one machine. A model's name is unique to all."""
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    with store_errors():
        while not registry.create_if_absent(LOCK):
            if time.monotonic() > deadline:
                raise UserError(
                    "Another promotion is moving the champion, or was killed while it did.\n"
                    f"If none is running, delete the registered model {LOCK} in MLflow's UI."
                )
            time.sleep(0.1)
        try:
            yield
        finally:
            mlflow.MlflowClient().delete_registered_model(LOCK)
