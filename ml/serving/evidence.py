"""What MLflow is shown of the stages' outputs. None of it holds audio or transcripts."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from ml.files import read_json
from ml.serving.names import INPUT_PREFIX
from ml.serving.outbox import Dataset
from ml.stages.settings import SYSTEMS

Points = dict[tuple[str, int], float]
"""A metric's name and step → its value."""

_DATA = (
    "demo_corpus",
    "recordings",
    "segments",
    "raw_corpora",
    "refined_labels_iter",
    "anchor_transcripts",
    "best_zipformer/labels",
)
# Named one by one, so that a page like listen.html never leaves the workspace.
_REPORTS = (
    "index.html",
    "summary.json",
    "refinement.html",
    "refinement.json",
    "compression_study.html",
    "compression_study.json",
)
_BY_ROUND = {"zipformer": "dev_cer", "refined_labels": "kept_share"}


def reports_in(folder: Path) -> list[Path]:
    return [folder / name for name in _REPORTS if (folder / name).exists()]


def datasets_read(tags: Mapping[str, str]) -> list[Dataset]:
    """Those of a stage's inputs that are data, by name and hash alone."""
    inputs = {
        key.removeprefix(INPUT_PREFIX): value for key, value in tags.items() if key.startswith(INPUT_PREFIX)
    }
    return [
        _dataset(path, path, dvc_hash, "input") for path, dvc_hash in inputs.items() if path.startswith(_DATA)
    ]


def corpora_in(folder: Path, dvc_hash: str) -> list[Dataset]:
    datasets = []
    for corpus in read_json(folder / "corpora.json")["corpora"]:
        profile = {"num_rows": corpus["utterances"], "hours": corpus["seconds"] / 3600}
        datasets.append(_dataset(corpus["name"], folder.name, dvc_hash, corpus["role"], json.dumps(profile)))
    return datasets


def headline_points(stage: str, figures: Mapping[str, float]) -> Points:
    """Of one stage's figures, those by which pipeline runs are compared. They are named as in the summary."""
    if numbered := re.fullmatch(r"(\w+)_iter(\d+)", stage):
        name = _BY_ROUND[numbered[1]]
        return {(f"by_round/{name}", int(numbered[2])): figures[name]}
    system = next((system for system, asset in SYSTEMS.items() if asset == stage), None)
    names = {
        "dev_cer": f"{system}/dev_cer",
        "iteration": "chosen_iteration",
        "theta": "chosen_theta",
        "kept_frames": "kept_frames",
    }
    return {(names[name], 0): value for name, value in figures.items() if system and name in names}


def summary_points(folder: Path) -> Points:
    """Nothing, unless the folder is the evaluation's."""
    if not (folder / "summary.json").exists():
        return {}
    summary = read_json(folder / "summary.json")
    points: Points = {}
    for system, rates in (
        summary["systems"] | {"final": summary["systems"][summary["final_system"]]}
    ).items():
        points |= {(f"{system}/{name}_cer", 0): cer for name, cer in rates.items()}
    for system, seconds in summary["compute"].items():
        points[f"{system}/audio_seconds_per_second", 0] = 3600 / seconds
    for row in summary["iterations"]:
        figures = {f"{name}_cer": cer for name, cer in row["cer"].items()}
        figures |= {name: row[name] for name in ("kept_share", "label_cer") if row[name] is not None}
        points |= {(f"by_round/{name}", row["iteration"]): value for name, value in figures.items()}
    return points


def _dataset(name: str, path: str, dvc_hash: str, role: str, profile: str | None = None) -> Dataset:
    source = json.dumps({"uri": f"artifacts/{path}"})
    return Dataset(name=name, digest=dvc_hash.removesuffix(".dir"), role=role, source=source, profile=profile)
