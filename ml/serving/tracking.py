"""An MLflow run for each time that a stage runs."""

import re
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ml.serving.store import connect, mlflow
from ml.stages.workspace import LIBRARY, Workspace

_OUTPUT_TAG = "dvc.output"
_MAX_PARAMETER_CHARS = 6000


@dataclass(frozen=True)
class TrackedRun:
    client: mlflow.MlflowClient
    id: str

    def log_curve(self, name: str, value: float, step: int) -> None:
        self.client.log_metric(self.id, _legal(name), value, step=step)

    def log_output(self, figures: Mapping[str, float], plots: list[Path], dvc_hash: str) -> None:
        now = int(time.time() * 1000)
        metrics = [mlflow.entities.Metric(_legal(name), value, now, 0) for name, value in figures.items()]
        self.client.log_batch(self.id, metrics)
        self.client.set_tag(self.id, _OUTPUT_TAG, dvc_hash)
        for plot in plots:
            self.client.log_artifact(self.id, str(plot))


@contextmanager
def tracked(
    workspace: Workspace, name: str, settings: Mapping[str, Any], tags: Mapping[str, str]
) -> Iterator[TrackedRun]:
    experiment, client = connect(workspace), mlflow.MlflowClient()
    source = {"mlflow.source.git.commit": commit} if (commit := library_commit()) else {}
    all_tags = {_legal(key): value for key, value in {**tags, **source}.items()}
    run = TrackedRun(client, client.create_run(experiment, tags=all_tags, run_name=name).info.run_id)
    status = "FAILED"
    try:
        parameters = [mlflow.entities.Param(_legal(key), value) for key, value in _flatten(settings)]
        client.log_batch(run.id, params=parameters)
        yield run
        status = "FINISHED"
    finally:
        client.set_terminated(run.id, status)


def run_that_made(workspace: Workspace, dvc_hash: str) -> tuple[str, str] | None:
    """The experiment and the latest run whose output had this hash."""
    experiment = connect(workspace)
    runs = mlflow.MlflowClient().search_runs(
        [experiment], f"tags.`{_OUTPUT_TAG}` = '{dvc_hash}'", max_results=1
    )
    return (experiment, runs[0].info.run_id) if runs else None


def library_commit() -> str | None:
    """The commit of the library's own checkout, where it runs from one."""
    if not (LIBRARY.parent / ".git").exists():
        return None
    head = subprocess.run(["git", "rev-parse", "HEAD"], cwd=LIBRARY, capture_output=True, text=True)
    return head.stdout.strip() if head.returncode == 0 else None


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", str(value)[:_MAX_PARAMETER_CHARS]


def _legal(name: str) -> str:
    """MLflow refuses most punctuation in a name, and Thai's vowel and tone marks too."""
    return re.sub(r"[^\w./-]", lambda match: f"_{ord(match[0]):x}", name)
