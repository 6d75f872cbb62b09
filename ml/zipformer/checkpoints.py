"""icefall's checkpoint files: which to read, how to read them safely, and their average."""

import pickle
import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import torch
from torch import Tensor
from torch.torch_version import TorchVersion

from ml.errors import UserError

Checkpoint = dict[str, Any]
"""The weights under `model`, and the training's settings if they were saved."""

_EPOCH = re.compile(r"(exp[^/]*/)?epoch-(\d+)\.pt")
_EXPORTED = re.compile(r"(exp[^/]*/)?pretrained\.pt")
# icefall saves its flags beside the weights. Paths are read as inert ones, whichever Python wrote them.
_HARMLESS: list[Any] = [
    TorchVersion,
    (PurePosixPath, "pathlib.PosixPath"),
    (PurePosixPath, "pathlib._local.PosixPath"),
]


def is_checkpoint(file: str) -> bool:
    return bool(_EPOCH.fullmatch(file) or _EXPORTED.fullmatch(file))


def choose_checkpoints(model: str, files: Iterable[str], average: int) -> list[str]:
    """Of a model's `files`, those of the last `average` epochs and the one before, latest first.

    Without averaging it is one file: the exported `pretrained.pt`, or else the last epoch.
    """
    files = sorted(filter(is_checkpoint, files))
    if average < 1:
        raise UserError(f"{average} checkpoints cannot be averaged. Set average to 1 or more.")
    if not files:
        raise UserError(f"{model} has no exp/epoch-N.pt or exp/pretrained.pt. Name an icefall Zipformer.")
    if len(folders := {str(PurePosixPath(file).parent) for file in files}) > 1:
        raise UserError(
            f"{model} has checkpoints in {' and '.join(sorted(folders))}. Name a folder with one set."
        )
    exported = list(filter(_EXPORTED.fullmatch, files))
    if exported and average == 1:
        return exported
    epochs = {int(match[2]): file for file in files if (match := _EPOCH.fullmatch(file))}
    last = max(epochs, default=average)
    wanted = list(range(last, last - average, -1))
    if not all(epoch in epochs for epoch in wanted):
        raise UserError(
            f"{model} has the epochs {sorted(epochs)}, too few in a row to average {average}. Lower average."
        )
    if average > 1 and last - average in epochs:
        wanted.append(last - average)
    return [epochs[epoch] for epoch in wanted]


def read_averaged(paths: Sequence[Path], average: int) -> Checkpoint:
    """The latest of the chosen checkpoints, with the weights' mean over the last `average` epochs."""
    checkpoints = [_read(path) for path in paths]
    latest, earliest = checkpoints[0], checkpoints[-1]
    if average == 1:
        return latest
    if len({frozenset((name, w.shape) for name, w in saved["model"].items()) for saved in checkpoints}) > 1:
        raise UserError(f"The epochs in {paths[0].parent} are of different models. Set average to 1.")
    end, start = _batches_averaged(latest), _batches_averaged(earliest)
    if len(checkpoints) > average and end > start > 0:
        # Each holds a running mean since training began, so two of them give the mean of the time between.
        terms = [(latest["model_avg"], end / (end - start)), (earliest["model_avg"], -start / (end - start))]
    else:
        terms = [(saved["model"], 1 / average) for saved in checkpoints[:average]]
    return latest | {"model": {name: _weighted_sum(terms, name) for name in latest["model"]}}


def _weighted_sum(terms: list[tuple[dict[str, Tensor], float]], name: str) -> Tensor:
    return torch.stack([weights[name].double() * share for weights, share in terms]).sum(0).float()


def _batches_averaged(saved: Checkpoint) -> int:
    if not saved.get("model_avg"):
        return 0
    period = saved.get("average_period", 1)
    return int(saved.get("batch_idx_train", 0) // period * period)


def _read(path: Path) -> Checkpoint:
    try:
        with torch.serialization.safe_globals(_HARMLESS):
            # Mapped, the optimiser's state is never read from the disk.
            saved = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except pickle.UnpicklingError:
        raise UserError(
            f"{path} holds objects that could run code if it were loaded. "
            "Save its weights alone, with icefall's export.py."
        ) from None
    except (RuntimeError, OSError, EOFError, ValueError):
        raise UserError(
            f"{path} is not a whole checkpoint. Download it again; in a git clone, run `git lfs pull`."
        ) from None
    if not isinstance(saved, dict) or not isinstance(saved.get("model"), dict):
        raise UserError(f"{path} has no weights under `model`. Name a checkpoint that icefall saved.")
    for key in ("model", "model_avg"):
        saved[key] = {name.removeprefix("module."): w for name, w in (saved.get(key) or {}).items()}
    return saved
