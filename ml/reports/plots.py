"""The report's plots, drawn from its summary."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

_MAX_PANELS = 4


def plot_refinement(summary: dict[str, Any], path: Path) -> None:
    rounds = summary["iterations"]
    numbers = [row["iteration"] for row in rounds]
    checked = any(row["label_cer"] is not None for row in rounds)
    with _panels(path, 3 if checked else 2) as (errors, kept, *others):
        for place, name in enumerate(rounds[0]["cer"]):
            errors.plot(
                numbers, [row["cer"][name] for row in rounds], "o-", label=_plain(name, f"test set {place}")
            )
        for labels in others:  # on an axis of its own, since round 0's would flatten the models'
            labels.plot(numbers, [row["label_cer"] for row in rounds], "s-", color="grey")
            labels.set(title="CER of the kept labels")
        errors.set(title="CER by round")
        errors.legend()
        kept.bar(numbers, [row["kept_share"] for row in rounds])
        kept.set(title="Weak hours kept", ylim=(0, 1))
        for axes in (errors, kept, *others):
            axes.set_xlabel("round")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def plot_systems(summary: dict[str, Any], path: Path) -> None:
    systems = summary["scores"]
    names = list(systems[summary["final_system"]])
    step = 0.8 / len(names)
    with _panels(path, 1) as (axes,):
        for offset, name in enumerate(names):
            scored = {place: sets[name] for place, sets in enumerate(systems.values()) if name in sets}
            places = [place - 0.4 + (offset + 0.5) * step for place in scored]
            axes.bar(
                places,
                [one["cer"] for one in scored.values()],
                step,
                label=_plain(name, f"test set {offset}"),
            )
            lows, highs = zip(*(one["ci95"] for one in scored.values()), strict=True)
            axes.vlines(places, lows, highs, color="black", linewidth=1)
        labels = [_plain(system, f"baseline {place + 1}") for place, system in enumerate(systems)]
        axes.set_xticks(range(len(systems)), labels, rotation=20 * bool(summary["baselines"]))
        axes.set(title="CER by system, with 95% intervals")
        axes.legend()


def plot_sweep(summary: dict[str, Any], path: Path) -> None:
    rows = summary["sweep"]
    shares = [1.0, *(row["kept_frames"] for row in rows)]
    with _panels(path, 2) as (errors, speed):
        errors.plot(shares, [summary["uncompressed_cer"], *(row["cer"] for row in rows)], "o-")
        lows, highs = zip(*(row["ci95"] for row in [summary["uncompressed"], *rows]), strict=True)
        errors.vlines(shares, lows, highs, alpha=0.3)
        errors.set(title="Dev CER, with 95% intervals")
        speed.plot(shares, [1.0, *(row["speedup"] for row in rows)], "o-")
        speed.set(title="Speed-up")
        speed.yaxis.set_major_formatter("{x:.1f}×")
        for row in rows:
            point = row["kept_frames"], row["cer"]
            name = "convolution" if row["theta"] is None else f"θ={row['theta']:.2f}"
            errors.annotate(name, point, (5, 7), textcoords="offset points", fontsize="small")
            if summary["compression"] and row["theta"] == summary["chosen_theta"]:
                errors.plot(*point, "o", markersize=13, fillstyle="none", color="black", label="chosen")
                errors.legend()
        for axes in (errors, speed):
            axes.set(xlabel="frames kept", xlim=(0, 1.05))
            axes.xaxis.set_major_formatter(PercentFormatter(1))


def plot_distances(report: dict[str, Any], path: Path) -> None:
    rounds = report["rounds"][-_MAX_PANELS:]
    with _panels(path, len(rounds)) as panels:
        for axes, one in zip(panels, rounds, strict=True):
            hours = np.array(one["hours_by_distance"])
            axes.stairs(hours / (hours.sum() or 1), np.linspace(0, 1, len(hours) + 1), fill=True)
            axes.axvline(min(report["threshold"], 1), color="black", linestyle="--", label="threshold")
            axes.set(title=f"Round {one['iteration']}", xlabel="distance, up to 1")
        highest = max(axes.get_ylim()[1] for axes in panels)
        for axes in panels:
            axes.set(ylim=(0, highest), xticks=[0, 0.5, 1])
        panels[0].set_ylabel("judged hours")
        panels[0].legend()


@contextmanager
def _panels(path: Path, count: int) -> Iterator[list[Axes]]:
    figure = Figure(figsize=(8, 3), layout="constrained")
    panels = [figure.add_subplot(1, count, place + 1) for place in range(count)]
    for axes in panels:
        axes.yaxis.set_major_formatter(lambda share, place: f"{100 * share:.4g}%")
        axes.spines[["top", "right"]].set_visible(False)
    yield panels
    for axes in panels:
        axes.set_ylim(0, axes.get_ylim()[1] * 1.08)
    figure.savefig(path, dpi=140)


def _plain(name: str, otherwise: str) -> str:
    """Matplotlib's font has no Thai, reads `$` as a formula, and hides a label that starts with `_`."""
    return " " + name.replace("$", r"\$") if name.isascii() else otherwise
