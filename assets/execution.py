"""Brings a stage up to date. Dagster and `dvc repro` both run stages through `execute`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from filelock import FileLock, Timeout

from assets.versioning import VersionedStage, versioned
from ml.corpora.freshness import sources_changed
from ml.errors import UserError
from ml.serving.tracking import tracked
from ml.stages.dvc_files import prepare
from ml.stages.running import drop_partial_work, run_stage
from ml.stages.settings import Settings
from ml.stages.table import Stage, stage_table
from ml.stages.workspace import ARTIFACTS, Workspace


@dataclass(frozen=True)
class Outcome:
    how: Literal["up to date", "restored", "computed", "written"]
    dvc_hash: str | None  # of a stage that DVC versions


def bring_up_to_date(workspace: Workspace, name: str, tags: dict[str, str]) -> Outcome:
    with exclusive(workspace):
        settings = prepare(workspace)
        stage = find_stage(workspace, settings, name)
        if not stage.versioned:
            with tracked(workspace, name, settings.values_of(stage.settings), tags) as run:
                run_stage(stage, workspace, settings, run.log_curve)
            return Outcome("written", None)
        with versioned(workspace, name) as dvc:
            fresh = dvc.is_fresh()
            if (fresh or dvc.restore()) and not _audio_changed(workspace, settings, stage):
                return Outcome("up to date" if fresh else "restored", dvc.output_hash())
            execute(workspace, settings, stage, dvc, tags)
            dvc.record()
            drop_partial_work(workspace, name)
            return Outcome("computed", dvc.output_hash())


def execute(
    workspace: Workspace, settings: Settings, stage: Stage, dvc: VersionedStage, tags: dict[str, str]
) -> None:
    hashes = dvc.note_inputs()
    read = {f"dvc.input.{path}": hashes[f"{ARTIFACTS}/{path}"] for path in stage.inputs}
    with tracked(workspace, stage.name, settings.values_of(stage.settings), tags | read) as run:
        figures = run_stage(stage, workspace, settings, run.log_curve)
        run.log_output(figures, sorted(workspace.artifact(stage.name).glob("*.png")), dvc.output_hash())


def find_stage(workspace: Workspace, settings: Settings, name: str) -> Stage:
    """A stage whose inputs all exist."""
    stages = stage_table(settings)
    if name not in stages:
        raise UserError(f"params.yaml has no stage {name}. It has {', '.join(stages)}.")
    for path in stages[name].inputs:
        workspace.made(path)
    return stages[name]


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


def _audio_changed(workspace: Workspace, settings: Settings, stage: Stage) -> bool:
    """Recordings stay where the user keeps them, out of DVC's sight."""
    return stage.name == "raw_corpora" and sources_changed(
        settings.data, workspace.root, workspace.artifact(stage.name), workspace.corpora_cache
    )
