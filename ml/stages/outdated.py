"""The parts of `.ethai/cache` that the workspace no longer reads."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ml.files import digest
from ml.models.folder import DESCRIPTION
from ml.stages.workspace import Workspace


def caches(workspace: Workspace, anchors: Iterable[dict[str, Path]]) -> Iterator[tuple[str, list[Path]]]:
    """What each is, and its paths. `anchors` are the files of further models whose transcripts stay."""
    filterbanks = _oldest_first((workspace.cache / "filterbanks").glob("*"))
    yield "filterbanks from older code", filterbanks[:-1]
    yield "transcripts by other models or older code", _transcripts(workspace, anchors)
    yield "earlier lists of recordings", _oldest_first((workspace.corpora_cache / "stamps").glob("*"))[:-1]
    if (pool := workspace.artifact("raw_corpora")).exists():
        clips = pq.read_table(pool / "clips.parquet", columns=["recording", "fingerprint"])
        shards = (shard for folder in filterbanks[-1:] for shard in folder.glob("*.arrow"))
        yield "filterbanks of removed clips", [one for one in shards if not _serves(one, clips)]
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


def _serves(shard: Path, clips: pa.Table) -> bool:
    try:
        held = pa.ipc.open_file(pa.memory_map(str(shard))).read_all()["fingerprint"]
    except pa.ArrowInvalid:
        return False
    return bool(pc.any(pc.is_in(clips["fingerprint"], held)).as_py())


def _is_read(unpacked: Path, clips: pa.Table) -> bool:
    return bool(pc.any(pc.match_substring(clips["recording"], f"/unpacked/{unpacked.name}/")).as_py())


def _oldest_first(paths: Iterable[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: path.stat().st_mtime_ns)
