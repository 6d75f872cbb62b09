"""A sample of whole recordings. A larger one holds every smaller one."""

from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from ml.audio.codecs import estimated_seconds
from ml.audio.probe import probe
from ml.corpora.rows import to_table, values


def drawn(name: str, seed: int = 0) -> int:
    """A place in a shuffled order, which neither the other names nor their order change."""
    return xxhash.xxh3_64_intdigest(name.encode(), seed) >> 1


def sample_uncut(rows: pa.Table, hours: float) -> pa.Table:
    """By the recordings' headers, so that the others are never decoded."""

    def seconds(recording: dict[str, str]) -> float:
        path = Path(recording["recording"])
        return estimated_seconds(path) or probe(path).seconds or 0.0

    return _sample(rows, hours, seconds)


def sample_clips(clips: pa.Table, hours: float) -> pa.Table:
    """The longest clip's recording is always in it, since that sets a tuned anchor's window."""
    longest = clips["recording"][pc.index(clips["duration"], pc.max(clips["duration"])).as_py()].as_py()
    return _sample(clips, hours, lambda recording: float(recording["duration_sum"]), longest)


def _sample(
    rows: pa.Table, hours: float, seconds: Callable[[dict[str, str]], float], first: str | None = None
) -> pa.Table:
    named = rows.select(["recording", "id", "duration"]).filter(pc.field("recording").is_valid())
    recordings = named.group_by("recording", use_threads=False).aggregate(
        [("id", "min"), ("duration", "sum")]
    )
    draws = to_table(
        ((drawn(name or ""),) for name in values(recordings["id_min"])), pa.schema({"draw": pa.int64()})
    )
    order = pc.if_else(pc.equal(recordings["recording"], first or ""), -1, draws["draw"])
    shuffled = recordings.take(pc.sort_indices(order))
    count, left = 0, 3600 * hours
    for recording in (row for batch in shuffled.to_batches(1024) for row in batch.to_pylist()):
        if left <= 0:
            break
        count, left = count + 1, left - seconds(recording)
    return rows.filter(pc.is_in(rows["recording"], shuffled["recording"][:count]))
