"""The samples of a table's clips."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np
import pyarrow as pa

from ml.audio.decode import SAMPLE_RATE, read_channels


def read_clips(clips: pa.Table) -> Iterator[np.ndarray]:
    """Yields each row's samples in order. Consecutive rows of a recording share one decoding."""
    batches = clips.select(["recording", "channel", "start", "duration"]).to_batches(max_chunksize=4096)
    rows = (row for batch in batches for row in batch.to_pylist())
    for recording, group in groupby(rows, key=itemgetter("recording")):
        segments = list(group)
        channels = sorted({segment["channel"] for segment in segments})
        tracks = dict(zip(channels, read_channels(Path(recording), channels), strict=True))
        for segment in segments:
            first = round(segment["start"] * SAMPLE_RATE)
            last = first + round(segment["duration"] * SAMPLE_RATE)
            yield tracks[segment["channel"]][first:last].copy()  # a view would pin the whole recording
