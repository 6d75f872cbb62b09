"""Workspaces that differ in a few settings, and share the stages that those do not reach."""

import shutil
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from assets.execution import bring_up_to_date
from ml.stages.table import stage_table
from ml.stages.workspace import Workspace


def change(workspace: Workspace, changes: dict[str, Any]) -> None:
    """Sets dotted keys of params.yaml."""
    yaml = YAML()
    params = yaml.load(workspace.params)
    for key, value in changes.items():
        *parents, last = key.split(".")
        section = params
        for parent in parents:
            section = section[parent]
        section[last] = value
    yaml.dump(params, workspace.params)


def branch(base: Workspace, root: Path, changes: dict[str, Any]) -> Workspace:
    if not root.exists():
        shutil.copytree(base.root, root, symlinks=True)
        change(Workspace(root), changes)
    return Workspace(root)


def make(workspace: Workspace, *names: str) -> None:
    """Brings these assets up to date, and all that they read."""
    stages, wanted = stage_table(workspace.settings()), set(names)
    for stage in reversed(stages.values()):
        wanted.update(stage.upstream if stage.name in wanted else ())
    for name in stages:
        if name in wanted:
            bring_up_to_date(workspace, name, {})
