"""The report as one self-contained page."""

import base64
from pathlib import Path

from jinja2 import Environment, PackageLoader

from ml.reports import plots, tables


def write_page(summary: tables.Summary, out: Path) -> None:
    """Writes `index.html`, and its plots as files too."""
    drawings = {"systems": plots.plot_systems, "refinement": plots.plot_refinement, "sweep": plots.plot_sweep}
    images = {}
    for name, draw in drawings.items():
        draw(summary, out / f"{name}.png")
        images[name] = base64.b64encode((out / f"{name}.png").read_bytes()).decode()
    template = Environment(loader=PackageLoader("ml.reports", "."), autoescape=True).get_template("page.html")
    (out / "index.html").write_text(template.render(summary=summary, images=images, tables=tables), "utf-8")
