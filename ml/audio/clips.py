"""The samples of a table's clips."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np
import pyarrow as pa

from ml.audio.spans import Span, read_spans


def read_clips(clips: pa.Table) -> Iterator[np.ndarray]:
    """Yields each row's samples in order. Consecutive rows of a recording share one decoding."""
    batches = clips.select(["recording", "channel", "start", "duration"]).to_batches(max_chunksize=4096)
    rows = (row for batch in batches for row in batch.to_pylist())
    for recording, group in groupby(rows, key=itemgetter("recording")):
        spans = [Span(row["channel"], row["start"], row["duration"]) for row in group]
        yield from read_spans(Path(recording), spans)
