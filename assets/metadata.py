"""What Dagster shows beside a materialisation."""

import base64
from pathlib import Path
from typing import Any

from dagster import MetadataValue

from assets.previews import preview
from assets.progress import run_address
from ml.files import written_whole
from ml.serving.pipeline_run import PipelineRun
from ml.stages.running import read_figures


def stage_metadata(pipeline: PipelineRun, name: str, run_id: str | None) -> dict[str, Any]:
    """`run_id` is that of the MLflow run that made the output."""
    folder = pipeline.workspace.artifact(name)
    plots = {plot.stem: plot for plot in sorted(folder.glob("*.png"))}
    if run_id and (loss := _loss_plot(pipeline, run_id)):
        plots["loss"] = loss
    return {
        **{name: round(value, 4) for name, value in read_figures(folder).items()},
        **run_link(pipeline, run_id),
        **{f"{name}_plot": _image(name, plot) for name, plot in plots.items()},
        **preview(folder),
        "path": MetadataValue.path(folder),
    }


def run_link(pipeline: PipelineRun, run_id: str | None) -> dict[str, Any]:
    return {"mlflow_run": MetadataValue.url(run_address(pipeline, run_id))} if run_id else {}


def _loss_plot(pipeline: PipelineRun, run_id: str) -> Path | None:
    """Drawn once for each run that trained."""
    path = pipeline.workspace.cache / "curves" / f"{run_id}.png"
    if not path.exists() and (curves := pipeline.loss_curves(run_id)):
        from ml.reports.curves import plot_curves  # imports Matplotlib

        with written_whole(path) as partial:
            plot_curves(curves, partial)
    return path if path.exists() else None


def _image(name: str, path: Path) -> MetadataValue[Any]:
    return MetadataValue.md(
        f"![{name}](data:image/png;base64,{base64.b64encode(path.read_bytes()).decode()})"
    )
