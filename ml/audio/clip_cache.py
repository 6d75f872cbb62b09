"""Values computed from clips' audio, kept by fingerprint so that no clip is computed twice."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tqdm import tqdm

from ml.sealed import sound_files, written_sealed

# A shard takes a memory map while it is in use, and Linux allows a process 65,530.
SHARD_SECONDS = 7200.0


def map_clips(
    clips: pa.Table, compute: Callable[[pa.Table], pa.Array], cache: Path, name: str
) -> tuple[pa.ChunkedArray, np.ndarray]:
    """All the values that `cache` holds, mapped from disk, and where each clip's is among them.

    The clips that it lacks are computed a shard at a time. Old shards are never touched.
    """
    shards = list(_shards(_lacking(clips, _read(cache)["fingerprint"])))
    for shard in tqdm(shards, desc=name, unit="shard", disable=True if len(shards) < 2 else None):
        _write(pa.table({"fingerprint": shard["fingerprint"], "value": compute(shard)}), cache)
    stored = _read(cache)
    return stored["value"], pc.index_in(clips["fingerprint"], stored["fingerprint"]).to_numpy()


def _lacking(clips: pa.Table, known: pa.ChunkedArray) -> pa.Table:
    lacking = clips.filter(pc.invert(pc.is_in(clips["fingerprint"], known)))
    first_copies = pc.index_in(pc.unique(lacking["fingerprint"]), lacking["fingerprint"])
    return lacking.take(first_copies)


def _shards(clips: pa.Table) -> Iterator[pa.Table]:
    """Each is filled from its own start, so a resumed pass cuts, and so batches, as a whole one does."""
    ends = np.append(0, (1000 * clips["duration"].to_numpy()).round().astype(np.int64).cumsum())
    start = 0
    while start < len(clips):
        end = max(start + 1, int(np.searchsorted(ends, ends[start] + 1000 * SHARD_SECONDS, "right")) - 1)
        yield clips.slice(start, end - start)
        start = end


def _read(cache: Path) -> pa.Table:
    shards = [pa.ipc.open_file(pa.memory_map(str(path))).read_all() for path in sound_files(cache, ".arrow")]
    if not shards:
        return pa.table({"fingerprint": pa.array([], pa.string()), "value": pa.array([], pa.large_string())})
    return pa.concat_tables(shards)


def _write(shard: pa.Table, cache: Path) -> None:
    with written_sealed(cache, ".arrow") as partial, pa.ipc.new_file(partial, shard.schema) as writer:
        writer.write_table(shard)
