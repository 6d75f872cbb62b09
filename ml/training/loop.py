"""The training loop that every model uses."""

import functools
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

from ml.errors import UserError
from ml.partial_work import PartialWork
from ml.training.batching import duration_batches
from ml.training.checkpoints import Carried, Checkpoint, Progress
from ml.training.curves import CurveLog, Curves
from ml.training.gradients import BatchLoss, Gradients, Names
from ml.training.schedules import eden, trapezoid
from ml.training.settings import TrainingSettings

_MAX_SKIPPED_IN_A_ROW = 10
_ADAM = functools.partial(torch.optim.AdamW, betas=(0.9, 0.98), fused=True)


def _numbers(rows: np.ndarray) -> list[str]:
    return [f"example {row + 1}" for row in rows]


@dataclass(frozen=True)
class Trainer:
    """What the trainings of one stage share."""

    seed: int
    log: CurveLog
    # Without it, nothing is saved.
    partial_work: PartialWork | None = None
    carried: tuple[Carried, ...] = ()

    def carrying(self, *carried: Carried) -> "Trainer":
        """A loss must declare any state of its own, beside the weights and torch's random generator."""
        return replace(self, carried=self.carried + carried)

    def train(
        self,
        name: str,
        model: nn.Module,
        loss_of: BatchLoss,
        seconds: np.ndarray,
        settings: TrainingSettings,
        optimiser_type: Callable[..., torch.optim.Optimizer] = _ADAM,
        names_of: Names = _numbers,
    ) -> None:
        """Trains the parameters of `model` that require gradients; `seconds` has each example's length."""
        if len(seconds) == 0:
            raise UserError(f"{name} has no labelled clips to train on. Add some under data in params.yaml.")
        torch.manual_seed(self.seed)
        updates = _updates(seconds, settings, np.random.default_rng(self.seed))
        weights: list[torch.Tensor] = [weight for weight in model.parameters() if weight.requires_grad]
        optimiser = optimiser_type(weights, lr=settings.learning_rate)
        gradients = Gradients(name, weights, loss_of, seconds, names_of, _report)
        checkpoint = (work := self.partial_work) and Checkpoint(
            work.next_folder(), work.checkpoint_seconds, weights, optimiser, self.carried
        )
        progress = checkpoint.load() if checkpoint else Progress()
        if progress.step:
            _report(f"{name} resumes after step {progress.step} of {len(updates)}.")

        model.train()
        with closing(Curves(name, self.log, progress, len(updates))) as curves:
            for epoch, batches in updates[progress.step :]:
                progress.step = step = progress.step + 1
                share = eden(step, epoch) if settings.schedule == "eden" else trapezoid(step, len(updates))
                for group in optimiser.param_groups:
                    group["lr"] = settings.learning_rate * share
                loss = gradients.compute(batches)
                progress.skipped_in_a_row = progress.skipped_in_a_row + 1 if loss is None else 0
                if progress.skipped_in_a_row >= min(_MAX_SKIPPED_IN_A_ROW, len(updates) / 2):
                    raise UserError(
                        f"{name} diverged: up to step {step}, {progress.skipped_in_a_row} updates in a row "
                        "were not finite. Lower its learning_rate, or check the clips that are named above."
                    )
                if loss is not None:
                    optimiser.step()
                curves.add(loss, float(seconds[np.concatenate(batches)].sum()))
                if checkpoint:
                    checkpoint.save_if_due(progress, finished=step == len(updates))
        gradients.clear()
        model.eval()


def _updates(
    seconds: np.ndarray, settings: TrainingSettings, rng: np.random.Generator
) -> list[tuple[int, list[np.ndarray]]]:
    """Each update's epoch and batches."""
    epochs = [duration_batches(seconds, settings.batch_seconds, rng) for _ in range(settings.epochs)]
    return [
        (number, epoch[start : start + settings.accumulate])
        for number, epoch in enumerate(epochs)
        for start in range(0, len(epoch), settings.accumulate)
    ]


def _report(line: str) -> None:
    tqdm.write(line, file=sys.stderr)
