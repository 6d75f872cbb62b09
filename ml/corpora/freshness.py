"""Whether a pool still matches its sources, told from sizes and modification times alone.

Each build leaves a stamp in the cache. Its name is a hash of the settings, the manifests' stats
and the pool's bytes, and it lists the stats of every recording.
"""

from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import xxhash

from ml.corpora import hub
from ml.corpora.members import sources_with_roles
from ml.corpora.read import source_files
from ml.corpora.recordings import stat_files
from ml.corpora.rows import BATCH_ROWS, values
from ml.corpora.settings import DataSettings
from ml.corpora.store import pool_hashes
from ml.errors import UserError
from ml.files import written_whole


def sources_state(data: DataSettings, root: Path) -> str:
    """A hash of the settings and of the stats of all that is read, apart from the recordings."""
    state = xxhash.xxh3_128(f"{root.resolve()} {data.model_dump_json()}".encode())
    for source, role in sources_with_roles(data):
        for part in filter(hub.is_remote, source.parts()):
            state.update(hub.pinned_revision(part, root).encode())
        files = source_files(source, root, role)
        while stats := stat_files(islice(files, BATCH_ROWS)):
            state.update(repr(stats.to_pydict()).encode())
    return state.hexdigest()


def write_stamp(state: str, audio_stats: pa.Table, out: Path, cache: Path) -> None:
    with written_whole(_stamp(state, out, cache)) as partial:
        pq.write_table(audio_stats, partial)


def sources_changed(data: DataSettings, root: Path, out: Path, cache: Path) -> bool:
    """False only if `out` is known to be what `build_pool` would write now."""
    try:
        with pq.ParquetFile(_stamp(sources_state(data, root), out, cache), pre_buffer=False) as stamp:
            stamped = map(pa.table, stamp.iter_batches(BATCH_ROWS, use_threads=False))
            return not all(stat_files(values(stats["recording"])).equals(stats) for stats in stamped)
    except (UserError, OSError, pa.ArrowInvalid):
        return True


def changed_clips(old: Path, new: Path) -> list[str]:
    """The keys of one pool's clips whose audio is not at the same place in another."""

    def places(pool: Path) -> pa.ChunkedArray:
        clips = pq.read_table(pool / "clips.parquet", columns=["fingerprint", "recording"])
        return pc.binary_join_element_wise(*clips.columns, " ")

    keys = pq.read_table(old / "clips.parquet", columns=["key"])["key"]
    changed: list[str] = keys.filter(pc.invert(pc.is_in(places(old), places(new)))).to_pylist()
    return changed


def _stamp(state: str, out: Path, cache: Path) -> Path:
    name = xxhash.xxh3_128_hexdigest(" ".join([state, *pool_hashes(out)]).encode())
    return cache / "stamps" / f"{name}.parquet"
