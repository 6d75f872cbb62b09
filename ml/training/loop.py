"""The training loop that every model uses."""

import functools
import random
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

from ml.errors import UserError
from ml.partial_work import PartialWork
from ml.training.checkpoints import Carried, Checkpoint, Progress
from ml.training.curves import CurveLog, Curves
from ml.training.gradients import BatchLoss, Gradients, Names, Tokens
from ml.training.schedules import eden, trapezoid
from ml.training.settings import TrainingSettings
from ml.training.team import Team
from ml.training.updates import Part, Updates, own_parts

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
    team: Team = field(default_factory=Team)
    carried: tuple[Carried, ...] = ()
    counter: Carried | None = None

    def carrying(self, *carried: Carried) -> "Trainer":
        """A loss must declare any state of its own, beside the weights and torch's random generator."""
        return replace(self, carried=self.carried + carried)

    def counting_batches(self, owner: object, attribute: str) -> "Trainer":
        """The attribute goes up by one for each batch, whichever process takes it and however it is cut."""
        return replace(self, counter=(owner, attribute))

    def train(
        self,
        name: str,
        model: nn.Module,
        loss_of: BatchLoss,
        seconds: np.ndarray,
        settings: TrainingSettings,
        optimiser_type: Callable[..., torch.optim.Optimizer] = _ADAM,
        names_of: Names = _numbers,
        tokens_of: Tokens | None = None,
    ) -> None:
        """Trains the parameters of `model` that require gradients; `seconds` has each example's length.

        An update's parts are weighted by `tokens_of`, or else by their seconds.
        """
        if len(seconds) == 0:
            raise UserError(f"{name} has no labelled clips to train on. Add some under data in params.yaml.")
        torch.manual_seed(self.seed)
        updates = Updates(seconds, settings, self.seed)
        weights: list[torch.Tensor] = [weight for weight in model.parameters() if weight.requires_grad]
        optimiser = optimiser_type(weights, lr=settings.learning_rate)
        tokens_of = tokens_of or (lambda rows: seconds[rows].sum())
        is_shared = settings.accumulate * self.team.size > 1
        gradients = Gradients(
            name, weights, loss_of, tokens_of, seconds, names_of, _report, self.team, is_shared
        )
        checkpoint = (work := self.partial_work) and Checkpoint(
            work.next_folder(), work.checkpoint_seconds, weights, optimiser, self.carried, self.team
        )
        progress = checkpoint.load() if checkpoint else Progress()
        if progress.step and self.team.leads:
            _report(f"{name} resumes after step {progress.step} of {len(updates)}.")

        counted = getattr(*self.counter) if self.counter else 0

        def begin(batches_before: int, part: Part) -> None:
            self._count(counted + batches_before + part.batch)
            if is_shared:
                self._reseed(progress.step, part)

        model.train()
        with closing(Curves(name, self.log, progress, len(updates), self.team.leads)) as curves:
            for epoch, batches_before, batches in updates.after(progress.step):
                progress.step = step = progress.step + 1
                share = eden(step, epoch) if settings.schedule == "eden" else trapezoid(step, len(updates))
                for group in optimiser.param_groups:
                    group["lr"] = settings.learning_rate * share
                parts = own_parts(batches, settings.accumulate, self.team)
                loss = gradients.compute(parts, functools.partial(begin, batches_before))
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
        self._count(counted + updates.batches)
        model.eval()

    def _count(self, batches: int) -> None:
        if self.counter:
            setattr(*self.counter, batches)

    def _reseed(self, step: int, part: Part) -> None:
        """So that a part draws the same masks, whichever process takes it and whatever that took before."""
        entropy = np.random.SeedSequence([self.seed, step, part.batch, part.piece])
        first, *others = entropy.generate_state(1 + len(self.carried)).tolist()
        torch.manual_seed(first)
        for (owner, _), seed in zip(self.carried, others, strict=True):
            if isinstance(owner, random.Random):
                owner.seed(seed)
            elif isinstance(owner, np.random.BitGenerator):
                owner.state = type(owner)(seed).state


def _report(line: str) -> None:
    tqdm.write(line, file=sys.stderr)
