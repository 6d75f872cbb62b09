"""The parts of `.ethai/cache` that the workspace no longer reads."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ml.audio.shelf import fingerprints_in
from ml.corpora.recordings import PROBES_FOLDER
from ml.files import digest
from ml.models.folder import DESCRIPTION
from ml.stages.workspace import Workspace


def caches(workspace: Workspace, anchors: Iterable[dict[str, Path]]) -> Iterator[tuple[str, list[Path]]]:
    """What each is, and its paths. `anchors` are the files of further models whose transcripts stay."""
    filterbanks = _oldest_first((workspace.cache / "filterbanks").glob("*"))
    yield "filterbanks from older code", filterbanks[:-1]
    yield "transcripts by other models or older code", _transcripts(workspace, anchors)
    probes = workspace.corpora_cache.glob("recordings-*")
    yield "checks of audio by older code", [folder for folder in probes if folder.name != PROBES_FOLDER]
    yield "earlier lists of recordings", _oldest_first((workspace.corpora_cache / "stamps").glob("*"))[:-1]
    if (pool := workspace.artifact("raw_corpora")).exists():
        clips = pq.read_table(pool / "clips.parquet", columns=["recording", "fingerprint"])
        shards = (shard for folder in filterbanks[-1:] for shard in folder.glob("*.arrow"))
        yield "filterbanks of removed clips", _serving_none(list(shards), clips)
        unpacked = (workspace.corpora_cache / "unpacked").glob("*")
        yield "unpacked audio of removed corpora", [one for one in unpacked if not _is_read(one, clips)]


def _transcripts(workspace: Workspace, anchors: Iterable[dict[str, Path]]) -> list[Path]:
    """A folder is named after the hashes of a model and of the code that decodes with it."""
    described = (
        path for depth in ("*", "*/*") for path in workspace.artifact("").glob(f"{depth}/{DESCRIPTION}")
    )
    models = {digest([path.parent]) for path in described}
    models |= {digest(files[name] for name in sorted(files, key=Path)) for files in anchors}
    folders = _oldest_first((workspace.cache / "transcripts").glob("*"))
    latest = {folder.name.partition("-")[0]: folder for folder in folders}
    return [folder for folder in folders if folder not in map(latest.get, models)]


def _serving_none(shards: list[Path], clips: pa.Table) -> list[Path]:
    """The pool is indexed once for all of them."""
    held = list(map(_held_in, shards))
    is_wanted = np.array(pc.is_in(pa.chunked_array(held, pa.string()), clips["fingerprint"]), bool)
    by_shard = np.split(is_wanted, np.cumsum([len(one) for one in held], dtype=int))
    return [shard for shard, wanted in zip(shards, by_shard, strict=False) if not wanted.any()]


def _held_in(shard: Path) -> pa.Array:
    try:
        return fingerprints_in(shard)
    except pa.ArrowInvalid:
        return pa.array([], pa.string())


def _is_read(unpacked: Path, clips: pa.Table) -> bool:
    return bool(pc.any(pc.match_substring(clips["recording"], f"/unpacked/{unpacked.name}/")).as_py())


def _oldest_first(paths: Iterable[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: path.stat().st_mtime_ns)
