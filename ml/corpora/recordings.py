"""Facts about many recordings, remembered by path, size and modification time."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pyarrow import acero
from tqdm import tqdm

from ml.audio.probe import Probe, probe
from ml.corpora.paths import printable
from ml.corpora.rows import to_table, values
from ml.sealed import sound_files, written_sealed

PROBES_FOLDER = "recordings-4"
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


def probe_recordings(paths: pa.Array, cache: Path) -> tuple[pa.Table, pa.Table]:
    """The stats and the `Probe` of each of some distinct paths. Only new or changed files are decoded."""
    folder = cache / PROBES_FOLDER
    folder.mkdir(parents=True, exist_ok=True)
    stats = stat_files(values(paths))
    known = _remembered(stats, folder)
    places = np.full(len(stats), -1)
    places[known["place"].to_numpy()] = np.arange(len(known))
    is_new = places < 0
    new = stats.filter(is_new)
    places[is_new] = len(known) + np.arange(len(new))
    shards = [known.select(Probe._fields)]
    del known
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
            _remember(shard := to_table(rows, _PROBES), folder)
            shards.append(shard.select(Probe._fields))
    return stats, pa.concat_tables(shards).take(places)


def _remembered(stats: pa.Table, folder: Path) -> pa.Table:
    """Probes, each with its file's `place` in `stats`. The cache has every corpus, so it is never held."""
    shards = ds.dataset(list(map(str, sound_files(folder, ".parquet"))), _PROBES)
    wanted = stats.append_column("place", pa.array(np.arange(len(stats))))
    sides = [
        acero.Declaration("scan", acero.ScanNodeOptions(shards)),
        acero.Declaration("table_source", acero.TableSourceNodeOptions(wanted)),
    ]
    join = acero.HashJoinNodeOptions("inner", STATS.names, STATS.names, list(Probe._fields), ["place"])
    return acero.Declaration("hashjoin", join, sides).to_table(use_threads=False)


def _remember(shard: pa.Table, folder: Path) -> None:
    # Failures are tried again each time: mending a file's permissions leaves its mtime alone.
    sound = shard.filter(pc.is_null(shard["problem"]))
    if len(sound):
        with written_sealed(folder, ".parquet") as partial:
            pq.write_table(sound, partial)
