"""An MLflow run for each time that a stage runs."""

import json
import re
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from ml.files import flattened
from ml.serving.evidence import datasets_read, reports_in, summary_points
from ml.serving.names import OUTPUT_TAG
from ml.serving.outbox import Dataset, Letter, Outbox, Status, now_ms
from ml.serving.wheel import DISTRIBUTION
from ml.stages.workspace import LIBRARY, Workspace

_MAX_PARAMETER_CHARS = 6000


class TrackedRun:
    """MLflow hears nothing of it until it is opened."""

    def __init__(self, outbox: Outbox, name: str, parent: "TrackedRun | None" = None) -> None:
        self.outbox, self.is_open = outbox, False
        self.letter: Letter = Letter(name=name, parent_key=parent.letter.key if parent else None)
        if commit := library_commit():
            self.add(tags={"mlflow.source.git.commit": commit})

    @property
    def id(self) -> str:
        """Empty while the store has been out of reach since the run began."""
        return self.letter.run_id or ""

    def begin(self) -> None:
        """As its stage starts."""
        self.open()

    def open(self) -> None:
        if not self.is_open:
            self.outbox.hold(self.letter)
            self.is_open = True
            self.outbox.send()

    def add(
        self,
        tags: Mapping[str, str] = {},
        settings: Mapping[str, Any] = {},
        points: Iterable[tuple[str, float, int]] = (),
        datasets: Iterable[Dataset] = (),
    ) -> None:
        """They go with the next thing that is sent."""
        self.letter.tags |= {_legal(key): value for key, value in tags.items()}
        self.letter.parameters |= {
            _legal(key): str(value)[:_MAX_PARAMETER_CHARS] for key, value in flattened(settings)
        }
        self.letter.points += [(_legal(name), float(value), now_ms(), step) for name, value, step in points]
        self.letter.datasets += datasets

    def log_curve(self, name: str, value: float, step: int) -> None:
        self.open()
        self.add(points=[(name, value, step)])
        self.outbox.send()

    def log_output(self, figures: Mapping[str, float], plots: list[Path], dvc_hash: str) -> None:
        self.describe_output(figures, plots, {OUTPUT_TAG: dvc_hash})

    def describe_output(self, figures: Mapping[str, float], plots: list[Path], tags: dict[str, str]) -> None:
        """It is sent when the run closes."""
        self.open()
        folder = self.outbox.workspace.artifact(self.letter.name)
        points = {(name, 0): value for name, value in figures.items()} | summary_points(folder)
        self.add(tags, points=[(name, value, step) for (name, step), value in points.items()])
        for file in (*plots, *reports_in(folder)):
            self.outbox.enclose(self.letter, file)

    def close(self, status: Status) -> None:
        self.letter.status, self.letter.end_ms = status, now_ms()
        self.open()
        self.outbox.send()


CHILD_RUN: ContextVar[Callable[[str], TrackedRun] | None] = ContextVar("CHILD_RUN", default=None)
"""Within a pipeline run, what makes a stage's run from its name."""


@contextmanager
def tracked(
    workspace: Workspace, name: str, settings: Mapping[str, Any], tags: Mapping[str, str]
) -> Iterator[TrackedRun]:
    with ExitStack() as stack:
        if child_run := CHILD_RUN.get():
            run = child_run(name)
        else:
            run = TrackedRun(Outbox(workspace), name)
            stack.callback(run.outbox.close)
        run.add(tags, settings, datasets=datasets_read(tags))
        status: Status = "KILLED"  # what interrupts, such as Ctrl-C, is no Exception
        try:
            run.begin()
            yield run
            status = "FINISHED"
        except Exception:
            status = "FAILED"
            raise
        finally:
            run.close(status)


@cache
def library_commit() -> str | None:
    """The commit of the library's own checkout, or the one that pip installed it from."""
    if (LIBRARY.parent / ".git").exists():
        with suppress(FileNotFoundError):  # of git
            head = subprocess.run(["git", "rev-parse", "HEAD"], cwd=LIBRARY, capture_output=True, text=True)
            return head.stdout.strip() if head.returncode == 0 else None
    origin = json.loads(metadata.distribution(DISTRIBUTION).read_text("direct_url.json") or "{}")
    commit: str | None = origin.get("vcs_info", {}).get("commit_id")
    return commit


def _legal(name: str) -> str:
    """MLflow refuses most punctuation in a name, and Thai's vowel and tone marks too."""
    return re.sub(r"[^\w./-]", lambda match: f"_{ord(match[0]):x}", name)
