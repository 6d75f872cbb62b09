"""Looks at what a workspace stores, from outside."""

import json
import shutil

from ruamel.yaml import YAML

from ml.stages.dvc_files import prepare
from ml.stages.workspace import Workspace


def succeed(workspace, *arguments):
    result = workspace.ethai(*arguments)
    assert result.exit_code == 0, result.output
    return result.stdout


def run_stage(workspace, name):
    """As `dvc repro` does."""
    prepare(Workspace(workspace.root))
    succeed(workspace, "stage", name)


def history(workspace):
    return json.loads(succeed(workspace, "history", "--json"))["results"]


def outputs(workspace):
    """The settings, and all that DVC versions."""
    files = workspace.files() | workspace.files("reports")
    versioned = {path: content for path, content in files.items() if "listen" not in str(path)}
    return versioned | {"params.yaml": (workspace.root / "params.yaml").read_bytes()}


def cached(workspace, md5):
    return workspace.root / ".dvc/cache/files/md5" / md5[:2] / md5[2:]


def forget(workspace, *stages):
    """Removes these outputs, and the cache's list of their files."""
    lock = YAML(typ="safe").load(workspace.root / "dvc.lock")["stages"]
    for name in stages:
        shutil.rmtree(workspace.root / "artifacts" / name)
        cached(workspace, lock[name]["outs"][0]["md5"]).unlink()
