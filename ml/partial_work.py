"""What a stage keeps while it runs, so that it can go on after a crash."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class PartialWork:
    # Named after all that the stage reads, which takes a while to hash.
    folder: Callable[[], Path]
    checkpoint_seconds: float
    _pieces: Iterator[int] = field(default_factory=itertools.count)

    def next_folder(self) -> Path:
        """For one training, or one shard. A stage takes them in the same order each time."""
        return self.folder() / str(next(self._pieces))
