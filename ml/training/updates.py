"""Which clips each update takes, and who computes them. Only the second depends on the team."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ml.training.batching import duration_batches
from ml.training.settings import TrainingSettings
from ml.training.team import Team


class Update(NamedTuple):
    epoch: int
    batches_before: int
    batches: list[np.ndarray]


class Part(NamedTuple):
    """A batch of an update, or a piece of one."""

    batch: int
    piece: int
    rows: np.ndarray
    # Otherwise it only keeps a process in step.
    counts: bool = True


class Updates:
    """It holds one epoch's batches at a time."""

    def __init__(self, seconds: np.ndarray, settings: TrainingSettings, seed: int) -> None:
        rng, self.settings = np.random.default_rng(seed), settings
        states = [rng.bit_generator.state]

        @functools.lru_cache(maxsize=1)
        def batches_of(epoch: int) -> list[np.ndarray]:
            rng.bit_generator.state = states[epoch]
            batches = duration_batches(seconds, settings.batch_seconds, rng)
            states[epoch + 1 : epoch + 2] = [rng.bit_generator.state]
            return batches

        self._batches_of = batches_of
        self._counts = [len(batches_of(epoch)) for epoch in range(settings.epochs)]
        self.batches = sum(self._counts)
        self._steps = sum(math.ceil(count / settings.accumulate) for count in self._counts)

    def __len__(self) -> int:
        return self._steps

    def after(self, steps: int) -> Iterator[Update]:
        accumulate = self.settings.accumulate
        for epoch, count in enumerate(self._counts):
            starts, before = range(0, count, accumulate), sum(self._counts[:epoch])
            for start in starts[steps:]:
                yield Update(epoch, before + start, self._batches_of(epoch)[start : start + accumulate])
            steps = max(0, steps - len(starts))


def own_parts(batches: list[np.ndarray], accumulate: int, team: Team) -> list[Part]:
    """All batches hold about as much audio, and are cut only if that gives each process as many parts."""
    pieces = team.size // math.gcd(accumulate, team.size)
    parts = [
        Part(number, piece, batch[piece::pieces])
        for number, batch in enumerate(batches)
        for piece in range(min(pieces, len(batch)))
    ]
    own = parts[team.rank :: team.size]
    if team.in_lockstep and len(own) < math.ceil(len(parts) / team.size):
        own.append(Part(0, 0, batches[0][-1:], counts=False))
    return own
