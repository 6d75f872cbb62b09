"""Runs one stage. Its output appears whole or not at all."""

import functools
import importlib
import shutil
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ml.disk import full_disk_named
from ml.files import flush, read_json, write_json, written_whole
from ml.parallel.cluster import Cluster
from ml.parallel.local import ThisMachine
from ml.parallel.workers import Workers
from ml.partial_work import PartialWork
from ml.stages.settings import Settings
from ml.stages.stage import Stage
from ml.stages.workspace import Workspace

if TYPE_CHECKING:
    from ml.training.loop import Trainer
    from ml.training.team import Team

FIGURES = "figures.json"

Figures = dict[str, float]
"""What a stage reports to Dagster and MLflow. They are stored with its output, so they hold no timing."""


@dataclass(frozen=True)
class Run:
    """What a stage's function is given."""

    workspace: Workspace
    settings: Settings
    out: Path
    log_curve: Callable[[str, float, int], None]
    partial_work: PartialWork | None = None
    workers: Workers = field(default_factory=Workers)
    # In a worker that trains with others.
    team: "Team | None" = None

    def input(self, name: str) -> Path:
        return self.workspace.artifact(name)

    def trainer(self, seed: int | None = None) -> "Trainer":
        from ml.training.loop import Trainer  # imports PyTorch

        trainer = Trainer(self.settings.seed if seed is None else seed, self.log_curve, self.partial_work)
        return replace(trainer, team=self.team) if self.team else trainer


def run_stage(
    stage: Stage,
    workspace: Workspace,
    settings: Settings,
    log_curve: Callable[[str, float, int], None],
    recipe: str | None = None,
) -> Figures:
    """The caller holds the workspace's lock, and calls `drop_partial_work` once the output is recorded.

    `recipe` is a hash of all that the stage reads. Without one it cannot resume, as suits one that is timed.
    """
    check_device(settings)
    resume = _resume_folder(workspace, stage.name)
    work = PartialWork(resume / recipe, settings.checkpoint_seconds) if recipe else None
    unfinished = workspace.scratch / "unfinished"
    shutil.rmtree(unfinished, ignore_errors=True)
    out = unfinished / stage.name
    try:
        with full_disk_named(workspace.root), closing(_workers(workspace, settings)) as workers:
            out.mkdir(parents=True)
            figures = _call(stage, Run(workspace, settings, out, log_curve, work, workers))
            write_json(out / FIGURES, figures)
            _put_in_place(stage, workspace, out)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)
    return figures


def check_device(settings: Settings) -> None:
    if settings.needs_gpu:
        from ml.models.device import require_gpu  # imports PyTorch

        require_gpu()


def drop_partial_work(workspace: Workspace, name: str) -> None:
    shutil.rmtree(_resume_folder(workspace, name), ignore_errors=True)


def read_figures(folder: Path) -> Figures:
    figures: Figures = read_json(folder / FIGURES)
    return figures


def _put_in_place(stage: Stage, workspace: Workspace, out: Path) -> None:
    for file in filter(Path.is_file, out.rglob("*")):
        flush(file)
    final = workspace.artifact(stage.name)
    final.parent.mkdir(exist_ok=True)
    if final.exists():
        shutil.move(final, out.with_name("replaced"))
    shutil.move(out, final)
    for name in stage.published:
        with written_whole(workspace.reports / name) as partial:
            shutil.copyfile(final / name, partial)


def _workers(workspace: Workspace, settings: Settings) -> Workers:
    site = Cluster(address, workspace.root) if (address := settings.ray.address) else ThisMachine()
    return Workers(site, settings.workers, settings.shard_seconds)


def _call(stage: Stage, run: Run) -> Figures:
    module, _, name = stage.function.partition(":")
    function: Callable[[Run], Figures] = functools.partial(
        getattr(importlib.import_module(f"ml.stages.{module}"), name), **stage.arguments
    )
    if stage.trains and run.workers.team_size():
        from ml.stages.team import train_together  # imports Accelerate

        return train_together(function, run)
    return function(run)


def _resume_folder(workspace: Workspace, name: str) -> Path:
    return workspace.scratch / "resume" / name
