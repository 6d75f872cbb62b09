"""What a stage keeps while it runs, so that it can go on after a crash."""

from dataclasses import dataclass
from pathlib import Path


@dataclass
class PartialWork:
    # Named after all that the stage reads.
    folder: Path
    checkpoint_seconds: float
    _taken: int = 0

    def next_folder(self) -> Path:
        """For one training, or one pass. A stage takes them in the same order each time."""
        self._taken += 1
        return self.folder / str(self._taken - 1)
