"""How long and how hard a model trains."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrainingSettings:
    epochs: int
    learning_rate: float
    # A batch holds at most this much audio, padding included.
    batch_seconds: float
    # Masks and stretches the filterbanks anew in each epoch.
    augment: bool = True

    def __post_init__(self) -> None:
        if self.epochs < 0 or self.learning_rate <= 0 or self.batch_seconds <= 0:
            raise ValueError("epochs must be 0 or more, and learning_rate and batch_seconds above 0")
