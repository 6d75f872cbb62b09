"""The pool's files. They hold no time, and no absolute path of anything inside the workspace."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import xxhash

from ml.audio.probe import hash_file
from ml.corpora.rows import to_table, values, with_columns
from ml.errors import UserError

FORMAT_VERSION = 1
_VERSION_KEY = b"format_version"
_ROW_GROUP = 262_144

_CLIP_COLUMNS = "key corpus role id recording channel start duration speaker fingerprint"
_REJECT_COLUMNS = "corpus role file line id recording duration reason"
_FILES = ("clips.parquet", "labels.parquet", "truth.parquet", "rejects.parquet", "corpora.json")


def write_pool(
    out: Path, root: Path, clips: pa.Table, truth: pa.Table, rejects: pa.Table, summary: dict[str, Any]
) -> None:
    clips = with_columns(
        clips, recording=relative(clips["recording"], root), fingerprint=_fingerprints(clips)
    )
    rejects = with_columns(rejects, **{name: relative(rejects[name], root) for name in ("file", "recording")})
    _write(clips.select(_CLIP_COLUMNS.split()), out / "clips.parquet")
    _write(clips.select(["key", "text"]), out / "labels.parquet")
    _write(truth, out / "truth.parquet")
    _write(rejects.select(_REJECT_COLUMNS.split()), out / "rejects.parquet")
    text = json.dumps({"format_version": FORMAT_VERSION, **summary}, ensure_ascii=False, indent=2)
    (out / "corpora.json").write_text(text + "\n", encoding="utf-8")


def load_clips(out: Path, root: Path) -> pa.Table:
    return with_full_paths(pq.read_table(clips_file(out)), root)


def clips_file(out: Path) -> Path:
    if (pq.read_schema(out / "clips.parquet").metadata or {}).get(_VERSION_KEY) != b"%d" % FORMAT_VERSION:
        raise UserError(f"{out} was written by another version of ethai. Delete it, and run again.")
    return out / "clips.parquet"


def with_full_paths(clips: pa.Table, root: Path) -> pa.Table:
    if "recording" not in clips.column_names:
        return clips
    stored = clips["recording"]
    inside = pc.binary_replace_slice(stored, 0, 0, f"{root.resolve()}/")
    return with_columns(clips, recording=pc.if_else(pc.starts_with(stored, "/"), stored, inside))


def pool_hashes(out: Path) -> list[str]:
    return [hash_file(out / name) for name in _FILES]


def _fingerprints(clips: pa.Table) -> pa.ChunkedArray:
    columns = (values(clips[name]) for name in ("file_hash", "channel", "start", "duration"))
    prints = (
        (xxhash.xxh3_128_hexdigest(f"{file} {channel} {start:.5f} {duration:.5f}".encode()),)
        for file, channel, start, duration in zip(*columns, strict=True)
    )
    return to_table(prints, pa.schema({"fingerprint": pa.string()}))["fingerprint"]


def relative(paths: pa.ChunkedArray, root: Path) -> pa.ChunkedArray:
    paths, prefix = paths.cast(pa.large_string()), f"{root.resolve()}/"
    return pc.if_else(pc.starts_with(paths, prefix), pc.utf8_replace_slice(paths, 0, len(prefix), ""), paths)


def _write(table: pa.Table, path: Path) -> None:
    fields = [
        (field.name, pa.string() if field.type == pa.large_string() else field.type) for field in table.schema
    ]
    schema = pa.schema(fields, metadata={_VERSION_KEY: str(FORMAT_VERSION)})
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for start in range(0, len(table), _ROW_GROUP):
            # Rebuilt whole, so that the bytes do not depend on how the table was chunked.
            group = table.slice(start, _ROW_GROUP)
            writer.write_table(
                pa.table(
                    [pa.concat_arrays(column.chunks) for column in group.columns], group.column_names
                ).cast(schema)
            )
