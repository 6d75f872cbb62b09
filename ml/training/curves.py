"""How a training shows its progress: a bar, and curves of its loss and its pace."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from tqdm import tqdm

from ml.training.checkpoints import Progress

_POINTS, _MAX_STEPS_PER_POINT = 100, 200

CurveLog = Callable[[str, float, int], None]
"""Takes a curve's name, a value and its step."""


class Curves:
    def __init__(self, name: str, log: CurveLog, progress: Progress, steps: int, shown: bool) -> None:
        """A resumed training logs its earlier points again, so that its curves are whole."""
        self.name, self.log, self.progress, self.steps = name, log, progress, steps
        for point in progress.points:
            log(*point)
        hidden: dict[str, Any] = {} if shown else {"disable": True}  # False would override TQDM_DISABLE
        self.bar = tqdm(
            desc=name,
            total=steps,
            initial=progress.step,
            unit="step",
            mininterval=1,
            dynamic_ncols=True,
            **hidden,
        )
        self._start_point()

    def add(self, loss: float | None, audio_seconds: float) -> None:
        """After each step. One that was skipped has no loss."""
        self.bar.update()
        if loss is None:
            return
        self.losses.append(loss)
        self.audio_seconds += audio_seconds
        is_due = len(self.losses) >= min(self.steps / _POINTS, _MAX_STEPS_PER_POINT)
        if is_due or self.progress.step == self.steps:
            mean, pace = float(np.mean(self.losses)), self.audio_seconds / (time.perf_counter() - self.since)
            for curve, value in (("loss", mean), ("audio_seconds_per_second", pace)):
                self.progress.points.append((f"{self.name}/{curve}", value, self.progress.step))
                self.log(*self.progress.points[-1])
            self.bar.set_postfix(loss=f"{mean:.3f}", refresh=False)
            self._start_point()

    def close(self) -> None:
        self.bar.close()

    def _start_point(self) -> None:
        self.losses: list[float] = []
        self.audio_seconds, self.since = 0.0, time.perf_counter()
