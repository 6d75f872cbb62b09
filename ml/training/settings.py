"""How long and how hard a model trains."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class TrainingSettings:
    epochs: int
    learning_rate: float
    # A batch holds at most this much audio, padding included.
    batch_seconds: float
    # Masks and stretches the filterbanks anew in each epoch.
    augment: bool | Literal["strong"] = True
    # Each update sums the gradients of this many batches.
    accumulate: int = 1
    # `eden` is icefall's, for fine-tuning its checkpoints at its own learning rates.
    schedule: Literal["trapezoid", "eden"] = "trapezoid"

    def __post_init__(self) -> None:
        if self.epochs < 0 or min(self.learning_rate, self.batch_seconds, self.accumulate) <= 0:
            raise ValueError(
                "epochs must be 0 or more, and learning_rate, batch_seconds and accumulate above 0"
            )
