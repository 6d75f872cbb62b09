"""The training loop that every model uses."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from ml.errors import UserError
from ml.training.batching import duration_batches
from ml.training.schedules import eden, trapezoid
from ml.training.settings import TrainingSettings

_MAX_GRADIENT_NORM = 5.0
_CURVE_POINTS, _MAX_STEPS_PER_POINT = 100, 200
_ADAM = functools.partial(torch.optim.AdamW, betas=(0.9, 0.98), fused=True)

BatchLoss = Callable[[np.ndarray], Tensor]
"""The indices of a batch's examples → their mean loss per token."""

CurveLog = Callable[[str, float, int], None]
"""Takes a curve's name, a value and its step."""


@dataclass(frozen=True)
class Trainer:
    """What the trainings of one stage share."""

    seed: int
    log: CurveLog

    def train(
        self,
        name: str,
        model: nn.Module,
        loss_of: BatchLoss,
        seconds: np.ndarray,
        settings: TrainingSettings,
        optimiser_type: Callable[..., torch.optim.Optimizer] = _ADAM,
    ) -> None:
        """Trains the parameters of `model` that require gradients; `seconds` has each example's length."""
        if len(seconds) == 0:
            raise UserError(f"{name} has no labelled clips to train on. Add some under data in params.yaml.")
        torch.manual_seed(self.seed)
        rng = np.random.default_rng(self.seed)
        epochs = [duration_batches(seconds, settings.batch_seconds, rng) for _ in range(settings.epochs)]
        updates = [
            (number, epoch[start : start + settings.accumulate])
            for number, epoch in enumerate(epochs)
            for start in range(0, len(epoch), settings.accumulate)
        ]
        weights = [weight for weight in model.parameters() if weight.requires_grad]
        optimiser = optimiser_type(weights, lr=settings.learning_rate)
        losses: list[float] = []

        model.train()
        with tqdm(updates, desc=name, unit="step", mininterval=1, dynamic_ncols=True) as progress:
            for step, (epoch, batches) in enumerate(progress, start=1):
                share = eden(step, epoch) if settings.schedule == "eden" else trapezoid(step, len(updates))
                for group in optimiser.param_groups:
                    group["lr"] = settings.learning_rate * share
                losses.append(sum(_backward(loss_of(batch) / len(batches)) for batch in batches))
                if not nn.utils.clip_grad_norm_(weights, _MAX_GRADIENT_NORM, foreach=True).isfinite():
                    raise UserError(f"{name} diverged at step {step}. Lower its learning_rate.")
                optimiser.step()
                optimiser.zero_grad()
                if len(losses) >= min(len(updates) / _CURVE_POINTS, _MAX_STEPS_PER_POINT) or step == len(
                    updates
                ):
                    self.log(f"{name}/loss", float(np.mean(losses)), step)
                    progress.set_postfix(loss=f"{np.mean(losses):.3f}", refresh=False)
                    losses.clear()
        model.eval()


def _backward(loss: Tensor) -> float:
    loss.backward()
    return loss.item()
