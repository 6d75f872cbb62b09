"""Runs one stage. Its output appears whole or not at all."""

import functools
import importlib
import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import xxhash

from ml.disk import full_disk_named
from ml.files import digest, flush, read_json, write_json, written_whole
from ml.partial_work import PartialWork
from ml.stages.settings import Settings
from ml.stages.stage import Stage
from ml.stages.workspace import LIBRARY, Workspace

if TYPE_CHECKING:
    from ml.training.loop import Trainer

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

    def input(self, name: str) -> Path:
        return self.workspace.artifact(name)

    def trainer(self, seed: int | None = None) -> "Trainer":
        from ml.training.loop import Trainer  # imports PyTorch

        return Trainer(self.settings.seed if seed is None else seed, self.log_curve, self.partial_work)


def run_stage(
    stage: Stage, workspace: Workspace, settings: Settings, log_curve: Callable[[str, float, int], None]
) -> Figures:
    """The caller holds the workspace's lock, and calls `drop_partial_work` once the output is recorded."""
    check_device(settings)
    module, _, name = stage.function.partition(":")
    function = getattr(importlib.import_module(f"ml.stages.{module}"), name)
    unfinished = workspace.scratch / "unfinished"
    shutil.rmtree(unfinished, ignore_errors=True)
    out = unfinished / stage.name
    try:
        with full_disk_named(workspace.root):
            out.mkdir(parents=True)
            run = Run(workspace, settings, out, log_curve, _partial_work(stage, workspace, settings))
            figures: Figures = function(run, **stage.arguments)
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


def _partial_work(stage: Stage, workspace: Workspace, settings: Settings) -> PartialWork | None:
    """An unversioned stage may time its work, and so does all of it each time."""
    code = digest([LIBRARY / path for path in stage.all_code], "*.py")  # now, while it is what was imported

    @functools.cache
    def folder() -> Path:
        sources = (workspace.root / Path(source).expanduser() for source in stage.sources)
        data = digest([*map(workspace.artifact, stage.inputs), *filter(Path.exists, sources)])
        recipe = json.dumps([settings.values_of(stage.settings), data, code])
        return _resume_folder(workspace, stage.name) / xxhash.xxh3_64_hexdigest(recipe.encode())

    return PartialWork(folder, settings.checkpoint_seconds) if stage.versioned else None


def _resume_folder(workspace: Workspace, name: str) -> Path:
    return workspace.scratch / "resume" / name
