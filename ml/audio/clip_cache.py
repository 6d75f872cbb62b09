"""Values computed from clips' audio, kept by fingerprint so that no clip is computed twice."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from tqdm import tqdm

from ml.files import written_whole

# A shard takes a memory map while it is in use, and Linux allows a process 65,530.
SHARD_SECONDS = 7200.0


def map_clips(
    clips: pa.Table, compute: Callable[[pa.Table], pa.Array], cache: Path, name: str
) -> tuple[pa.ChunkedArray, np.ndarray]:
    """All the values that `cache` holds, mapped from disk, and where each clip's is among them.

    The clips that it lacks are computed a shard at a time. Old shards are never touched.
    """
    lacking = _lacking(clips, _read(cache)["fingerprint"])
    seconds = lacking["duration"].to_numpy()
    _, starts, counts = np.unique(seconds.cumsum() // SHARD_SECONDS, return_index=True, return_counts=True)
    shards = [lacking.slice(start, count) for start, count in zip(starts, counts, strict=True)]
    for shard in tqdm(shards, desc=name, unit="shard", disable=True if len(shards) < 2 else None):
        _write(pa.table({"fingerprint": shard["fingerprint"], "value": compute(shard)}), cache)
    stored = _read(cache)
    return stored["value"], pc.index_in(clips["fingerprint"], stored["fingerprint"]).to_numpy()


def _lacking(clips: pa.Table, known: pa.ChunkedArray) -> pa.Table:
    lacking = clips.filter(pc.invert(pc.is_in(clips["fingerprint"], known)))
    first_copies = pc.index_in(pc.unique(lacking["fingerprint"]), lacking["fingerprint"])
    return lacking.take(first_copies)


def _read(cache: Path) -> pa.Table:
    shards = [pa.ipc.open_file(pa.memory_map(str(path))).read_all() for path in sorted(cache.glob("*.arrow"))]
    if not shards:
        return pa.table({"fingerprint": pa.array([], pa.string()), "value": pa.array([], pa.large_string())})
    return pa.concat_tables(shards)


def _write(shard: pa.Table, cache: Path) -> None:
    name = xxhash.xxh3_128_hexdigest("".join(shard["fingerprint"].to_pylist()).encode())
    with written_whole(cache / f"{name}.arrow") as partial, pa.ipc.new_file(partial, shard.schema) as writer:
        writer.write_table(shard)
