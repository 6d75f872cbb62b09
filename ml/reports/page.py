"""The reports, each as one self-contained page."""

import base64
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader

from ml.reports import plots, refinement_tables, tables


def write_page(summary: tables.Summary, out: Path) -> None:
    drawings = {"systems": plots.plot_systems, "refinement": plots.plot_refinement}
    if summary["final_system"] == "compressed":
        drawings["sweep"] = plots.plot_sweep
    render(
        "index.html",
        out / "index.html",
        summary=summary,
        images=_drawn(drawings, summary, out),
        tables=tables,
    )


def write_refinement_page(report: tables.Summary, out: Path) -> None:
    images = _drawn({"distances": plots.plot_distances}, report, out)
    render("refinement.html", out / "refinement.html", report=report, images=images, tables=refinement_tables)


def write_study_page(study: tables.Summary, out: Path) -> None:
    render("study.html", out / "compression_study.html", study=study, tables=tables)


def render(template: str, path: Path, **values: Any) -> None:
    environment = Environment(loader=PackageLoader("ml.reports"), autoescape=True)
    path.write_text(environment.get_template(template).render(**values), "utf-8")


def _drawn(drawings: Mapping[str, Callable[[Any, Path], None]], data: Any, out: Path) -> dict[str, str]:
    """Each plot is left as a file too, for Dagster and MLflow."""
    for name, draw in drawings.items():
        draw(data, out / f"{name}.png")
    return {name: base64.b64encode((out / f"{name}.png").read_bytes()).decode() for name in drawings}
