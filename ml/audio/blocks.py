"""What a decoder gives: blocks of samples, or an error that names the file."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ml.errors import UserError

BLOCK_FRAMES = 1 << 18


class AudioError(UserError):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path}: {reason}. Check the path, or copy or export the file again.")
        self.path, self.reason = path, reason

    def __reduce__(self) -> tuple[type, tuple[Path, str]]:
        return AudioError, (self.path, self.reason)


class Block(NamedTuple):
    samples: np.ndarray  # float32, (frames, channels)
    rate: int


def after(blocks: Iterable[Block], frames: int) -> Iterator[Block]:
    """Without their first `frames`."""
    for block in blocks:
        if frames < len(block.samples):
            yield Block(block.samples[max(0, frames) :], block.rate)
        frames -= len(block.samples)
