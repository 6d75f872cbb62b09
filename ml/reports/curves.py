"""A stage's loss curves."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

Curve = Sequence[tuple[int, float]]
"""Steps and values, in the order in which they were logged."""


def plot_curves(curves: Mapping[str, Curve], path: Path) -> None:
    figure = Figure(figsize=(4 * len(curves) + 1, 2.6), layout="constrained")
    for place, (name, curve) in enumerate(curves.items(), start=1):
        axes, points = figure.add_subplot(1, len(curves), place), np.array(curve)
        # The steps start again for each of a sweep's candidates.
        for part in np.split(points, np.flatnonzero(np.diff(points[:, 0]) <= 0) + 1):
            axes.plot(*part.T, marker="." if len(part) < 20 else None)
        axes.set(title=name, xlabel="step")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, format="png", dpi=90)
