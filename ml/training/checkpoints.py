"""All that a training needs to go on as if it had never stopped."""

import dataclasses
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
import xxhash
from torch import Tensor

from ml.sealed import sound_files, written_sealed
from ml.training.team import Team

Carried = tuple[object, str]
"""An object, and the name of an attribute of its own that changes as training goes on."""

_SUFFIX = ".pt"


@dataclass
class Progress:
    """The batches and the learning rate follow from the seed and the step."""

    step: int = 0
    skipped_in_a_row: int = 0
    # Each as `CurveLog` takes it.
    points: list[tuple[str, float, int]] = field(default_factory=list)


class Checkpoint:
    def __init__(
        self,
        folder: Path,
        interval: float,
        weights: list[Tensor],
        optimiser: torch.optim.Optimizer,
        carried: Sequence[Carried],
        team: Team,
    ) -> None:
        """All of a team hold the same state. Its leader saves that, and a team of any size can load it."""
        # A model from a hub can change while the stage's settings do not.
        self.folder, self.interval = folder / _digest(weights), interval
        self.weights, self.optimiser, self.carried = weights, optimiser, carried
        self.team, self.saved_at = team, time.monotonic()

    @torch.no_grad()
    def load(self) -> Progress:
        if not (files := self.team.leaders(sound_files(self.folder, _SUFFIX) if self.team.leads else [])):
            return Progress()
        saved = torch.load(files[-1], map_location="cpu", weights_only=True)
        for weight, value in zip(self.weights, saved["weights"], strict=True):
            weight.copy_(value)
        if saved["optimiser"]:
            self.optimiser.load_state_dict(saved["optimiser"])
        for (owner, attribute), value in zip(self.carried, saved["carried"], strict=True):
            setattr(owner, attribute, value)
        torch.set_rng_state(saved["random"])
        if torch.cuda.is_available() and saved["gpu_random"] is not None:
            torch.cuda.set_rng_state(saved["gpu_random"])
        return Progress(**saved["progress"])

    def save_if_due(self, progress: Progress, finished: bool) -> None:
        """A finished training is kept too, for the rest of its stage."""
        if not self.team.leads or (not finished and time.monotonic() - self.saved_at < self.interval):
            return
        state = {
            "weights": [weight.detach() for weight in self.weights],
            "optimiser": None if finished else self.optimiser.state_dict(),
            "carried": [getattr(owner, attribute) for owner, attribute in self.carried],
            "random": torch.get_rng_state(),
            "gpu_random": torch.cuda.get_rng_state() if torch.cuda.is_available() else None,
            "progress": dataclasses.asdict(progress),
        }
        spent = sound_files(self.folder, _SUFFIX)
        with written_sealed(self.folder, _SUFFIX) as partial, partial.open("wb") as stream:
            torch.save(state, stream)
        for file in spent:
            file.unlink()
        self.saved_at = time.monotonic()


def _digest(weights: list[Tensor]) -> str:
    state = xxhash.xxh3_64()
    for weight in weights:
        state.update(weight.detach().cpu().flatten().view(torch.uint8).numpy().data)
    return state.hexdigest()
