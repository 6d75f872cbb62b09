"""Facts about many recordings, remembered by path, size and modification time."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from tqdm import tqdm

from ml.audio.probe import probe
from ml.corpora.paths import printable
from ml.corpora.rows import to_table, values
from ml.sealed import sound_files, written_sealed

STATS = pa.schema({"recording": pa.large_string(), "size": pa.int64(), "mtime": pa.int64()})
_PROBES = pa.schema(
    {
        **dict(zip(STATS.names, STATS.types, strict=True)),
        "problem": pa.large_string(),
        "seconds": pa.float64(),
        "channels": pa.int16(),
        "file_hash": pa.large_string(),
        "sound_hash": pa.large_string(),
        "mixing": pa.large_string(),
    }
)
_SHARD_FILES = 20_000  # an interrupted pass loses at most this many


def stat_files(paths: Iterable[str | Path]) -> pa.Table:
    return to_table((_stat(str(path)) for path in paths), STATS)


def _stat(path: str) -> tuple[str, int, int]:
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path for each of millions of files doubles the time)
    except OSError:
        return printable(path), -1, -1
    return printable(path), status.st_size, status.st_mtime_ns


def probe_recordings(paths: pa.Array, cache: Path) -> pa.Table:
    """One row for each distinct path. Only new or changed files are decoded."""
    folder = cache / "recordings-4"
    folder.mkdir(parents=True, exist_ok=True)
    stats = stat_files(values(paths))
    known = _remembered(stats, folder)
    new = stats.filter(pc.invert(pc.is_in(stats["recording"], known["recording"])))
    shards = [known]
    with (
        ThreadPoolExecutor(min(os.cpu_count() or 1, 16)) as threads,
        tqdm(total=len(new), desc="Checking audio", unit="file", delay=2, disable=None) as progress,
    ):
        for start in range(0, len(new), _SHARD_FILES):
            files = new.slice(start, _SHARD_FILES).to_pylist()
            rows = []
            for file, facts in zip(
                files, threads.map(lambda file: probe(Path(file["recording"])), files), strict=True
            ):
                rows.append((*file.values(), *facts))
                progress.update()
            shards.append(to_table(rows, _PROBES))
            _remember(shards[-1], folder)
    return pa.concat_tables(shards)


def _remembered(stats: pa.Table, folder: Path) -> pa.Table:
    shards = [pq.read_table(shard) for shard in sound_files(folder, ".parquet")]
    return pa.concat_tables([_PROBES.empty_table(), *shards]).join(stats, STATS.names, join_type="left semi")


def _remember(shard: pa.Table, folder: Path) -> None:
    # Failures are tried again each time: mending a file's permissions leaves its mtime alone.
    sound = shard.filter(pc.is_null(shard["problem"]))
    if len(sound):
        with written_sealed(folder, ".parquet") as partial:
            pq.write_table(sound, partial)
