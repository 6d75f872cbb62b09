"""Streams a file's samples: libsndfile for what it reads exactly, FFmpeg for the rest."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from ml.audio.blocks import AudioError, Block
from ml.audio.containers import container_blocks, open_container
from ml.audio.seeking import blocks_from
from ml.audio.sndfile import open_sound, sound_blocks


def stream_blocks(path: Path, wary: bool = False, second: int = 0) -> Iterator[Block]:
    """Yields at least one block, or raises AudioError; for a truncated file, after its last block.

    `wary` also refuses an MP3 that states no length and ends within a frame, though little may be lost.
    From a `second` past the end, it yields nothing.
    """
    if not path.is_file():
        raise AudioError(path, "missing audio file")
    frames = 0
    if path.stat().st_size:
        for block in _decode(path, wary, second):
            if not np.isfinite(block.samples).all():
                raise AudioError(path, "undecodable audio (samples that are not numbers)")
            frames += len(block.samples)
            yield block
    if not frames and not second:
        raise AudioError(path, "empty audio file")


def estimated_seconds(path: Path) -> float:
    """A guess at a file's length from its header, or 0. Only decoding tells the truth."""
    import av

    with suppress(av.FFmpegError, OSError, ValueError), open_container(path) as container:
        return (container.duration or 0) / av.time_base
    return 0.0


def _decode(path: Path, wary: bool, second: int) -> Iterator[Block]:
    if sound := open_sound(path):
        return sound_blocks(path, sound, second)
    return blocks_from(path, second) if second else container_blocks(path, wary)
