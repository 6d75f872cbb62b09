"""Finds an exact sample in a file that FFmpeg reads."""

import functools
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from ml.audio.blocks import Block, after
from ml.audio.containers import container_blocks, decoded_packets, open_container

_SETTLING_PACKETS = 16  # after a seek, a decoder lacks what earlier packets would have told it


def blocks_from(path: Path, second: int) -> Iterator[Block]:
    """Timestamps are rounded, or guessed, so they only say where to look. A landmark gives the place."""
    import av

    status = path.stat()
    try:
        landmarks = _landmarks(path, status.st_size, status.st_mtime_ns)
        early = 2
        while early < second:
            with open_container(path) as container:
                container.seek((second - early) * av.time_base + (container.start_time or 0))
                packets = decoded_packets(container)
                for packet, blocks in islice(packets, _SETTLING_PACKETS, None):
                    if blocks and len(found := np.flatnonzero(landmarks[:, 0] == packet.pos)):
                        if (ahead := second * blocks[0].rate - int(landmarks[found[0], 1])) < 0:
                            break
                        rest = (block for _, later in packets for block in later)
                        yield from after(chain(blocks, rest), ahead)
                        return
            early *= 4
    except (av.FFmpegError, ValueError, IndexError):
        pass  # reading from the start names the fault, if it is more than a file that cannot seek
    blocks_from_start = container_blocks(path, False)
    for first in blocks_from_start:
        yield from after(chain([first], blocks_from_start), second * first.rate)


@functools.lru_cache(maxsize=16_384)
def _landmarks(path: Path, size: int, modified: int) -> np.ndarray:
    """About one for each second: a packet's place in the file, and the frames before it. One decoding."""
    found, frames, previous = [(-1, 0)], 0, None
    with open_container(path) as container:
        for packet, blocks in decoded_packets(container):
            if blocks and packet.pos not in (None, previous) and frames - found[-1][1] >= blocks[0].rate:
                found.append((packet.pos or 0, frames))
            frames, previous = frames + sum(len(block.samples) for block in blocks), packet.pos
    return np.array(found)
