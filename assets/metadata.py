"""What Dagster shows beside a materialisation."""

import base64
from pathlib import Path
from typing import Any

from dagster import MetadataValue

from ml.serving.store import tracking_uri
from ml.serving.tracking import run_that_made
from ml.stages.running import read_figures
from ml.stages.workspace import Workspace

MLFLOW_PORT = 5000


def stage_metadata(workspace: Workspace, name: str, dvc_hash: str | None) -> dict[str, Any]:
    folder = workspace.artifact(name)
    metadata: dict[str, Any] = {
        **read_figures(folder),
        **{f"{plot.stem}_plot": _image(plot) for plot in sorted(folder.glob("*.png"))},
        "path": MetadataValue.path(folder),
    }
    return metadata | (run_link(workspace, dvc_hash) if dvc_hash else {})


def run_link(workspace: Workspace, dvc_hash: str) -> dict[str, Any]:
    """Nothing for an output that came from another workspace, whose runs are not here."""
    made_by = run_that_made(workspace, dvc_hash)
    if not made_by:
        return {}
    server = tracking_uri(workspace)
    server = server.rstrip("/") if server.startswith("http") else f"http://127.0.0.1:{MLFLOW_PORT}"
    return {"mlflow_run": MetadataValue.url("{}/#/experiments/{}/runs/{}".format(server, *made_by))}


def _image(path: Path) -> MetadataValue[Any]:
    return MetadataValue.md(
        f"![{path.stem}](data:image/png;base64,{base64.b64encode(path.read_bytes()).decode()})"
    )
