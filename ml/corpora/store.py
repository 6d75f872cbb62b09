"""The pool's files. They hold no time, and no absolute path of anything inside the workspace."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import xxhash

from ml.audio.probe import hash_file
from ml.corpora.rows import values, with_columns
from ml.errors import UserError

FORMAT_VERSION = 1
_VERSION_KEY = b"format_version"
_ROW_GROUP = 262_144

_CLIP_COLUMNS = "key corpus role id recording channel start duration speaker fingerprint"
WRITTEN_FROM = [*_CLIP_COLUMNS.split()[:-1], "file_hash", "text"]
_REJECT_COLUMNS = "corpus role file line id recording duration reason"
_FILES = ("clips.parquet", "labels.parquet", "truth.parquet", "rejects.parquet", "corpora.json")


def write_pool(
    out: Path, root: Path, clips: pa.Table, truth: pa.Table, rejects: pa.Table, summary: dict[str, Any]
) -> None:
    def as_stored(rows: pa.Table) -> pa.Table:
        rows = with_columns(
            rows, recording=relative(rows["recording"], root), fingerprint=_fingerprints(rows)
        )
        return rows.select(_CLIP_COLUMNS.split())

    rejects = with_columns(rejects, **{name: relative(rejects[name], root) for name in ("file", "recording")})
    _write(clips, out / "clips.parquet", as_stored)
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


def _fingerprints(clips: pa.Table) -> pa.Array:
    parts = (
        clips["file_hash"],
        clips["channel"],
        _decimals(clips["start"]),
        _decimals(clips["duration"]),
        " ",
    )
    named = pc.binary_join_element_wise(*(pc.cast(part, pa.large_string()) for part in parts))
    prints = map(xxhash.xxh3_128_hexdigest, values(named.cast(pa.large_binary())))
    return pa.array(prints, pa.string(), size=len(clips))


def _decimals(seconds: pa.ChunkedArray) -> pa.Array:
    """Each distinct time is formatted once. They are told apart by their bits, since -0.0 has a sign."""
    distinct = pc.dictionary_encode(seconds.combine_chunks().view(pa.int64()))
    texts = [f"{time:.5f}" for time in distinct.dictionary.view(pa.float64()).to_pylist()]
    return pa.array(texts, pa.large_string()).take(distinct.indices)


def relative(paths: pa.ChunkedArray, root: Path) -> pa.ChunkedArray:
    paths, prefix = paths.cast(pa.large_string()), f"{root.resolve()}/"
    return pc.if_else(pc.starts_with(paths, prefix), pc.utf8_replace_slice(paths, 0, len(prefix), ""), paths)


def _write(table: pa.Table, path: Path, as_stored: Callable[[pa.Table], pa.Table] = pa.table) -> None:
    fields = [
        (field.name, pa.string() if field.type == pa.large_string() else field.type)
        for field in as_stored(table[:0]).schema
    ]
    schema = pa.schema(fields, metadata={_VERSION_KEY: str(FORMAT_VERSION)})
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for start in range(0, len(table), _ROW_GROUP):
            # Rebuilt whole, so that the bytes do not depend on how the table was chunked.
            group = as_stored(table.slice(start, _ROW_GROUP))
            writer.write_table(
                pa.table(
                    [pa.concat_arrays(column.chunks) for column in group.columns], group.column_names
                ).cast(schema)
            )
