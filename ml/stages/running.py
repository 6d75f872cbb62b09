"""Runs one stage. Its output appears whole or not at all."""

import importlib
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ml.files import read_json, write_json
from ml.stages.settings import Settings
from ml.stages.table import Stage
from ml.stages.workspace import Workspace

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

    def input(self, name: str) -> Path:
        return self.workspace.artifact(name)


def run_stage(
    stage: Stage, workspace: Workspace, settings: Settings, log_curve: Callable[[str, float, int], None]
) -> Figures:
    """The caller holds the workspace's lock."""
    if settings.needs_gpu:
        from ml.models.device import require_gpu  # imports PyTorch

        require_gpu()
    module, _, name = stage.function.partition(":")
    function = getattr(importlib.import_module(f"ml.stages.{module}"), name)
    unfinished = workspace.scratch / "unfinished"
    shutil.rmtree(unfinished, ignore_errors=True)
    out = unfinished / stage.name
    out.mkdir(parents=True)
    figures: Figures = function(Run(workspace, settings, out, log_curve), **stage.arguments)
    write_json(out / FIGURES, figures)

    final = workspace.artifact(stage.name)
    final.parent.mkdir(exist_ok=True)
    if final.exists():
        shutil.move(final, unfinished / "replaced")
    shutil.move(out, final)
    shutil.rmtree(unfinished)
    for file in stage.published:
        workspace.reports.mkdir(exist_ok=True)
        (workspace.reports / file).unlink(missing_ok=True)  # it may be a link into DVC's cache
        shutil.copyfile(final / file, workspace.reports / file)
    return figures


def read_figures(folder: Path) -> Figures:
    figures: Figures = read_json(folder / FIGURES)
    return figures
