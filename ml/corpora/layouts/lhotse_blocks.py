"""The fast path for Lhotse's usual pair of files: supervisions of recordings that are one mono file each."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ml.corpora.json_blocks import TEXT, block_rows, find_audio, in_blocks, parse_block, require
from ml.corpora.paths import AudioFolder
from ml.corpora.rows import with_columns
from ml.corpora.textfiles import Lines, read_lines

_RECORDING = {
    "id": TEXT,
    "sources": pa.list_(pa.struct({"type": TEXT, "channels": pa.list_(pa.int16()), "source": TEXT})),
    "transforms": pa.list_(pa.struct({"name": TEXT})),
}
_SUPERVISION = {
    **dict.fromkeys(("id", "recording_id", "text", "speaker"), TEXT),
    **dict.fromkeys(("start", "duration"), pa.float64()),
    "channel": pa.int16(),
}


def mono_supervisions(
    supervisions: Path, recordings: Path, encoding: str | None, audio: AudioFolder
) -> pa.Table:
    blocks = [_files(lines, audio) for lines in in_blocks(read_lines(recordings, encoding))]
    spans = [_spans(str(supervisions), lines) for lines in in_blocks(read_lines(supervisions, encoding))]
    require(blocks and spans)
    files, rows = pa.concat_tables(blocks), pa.concat_tables(spans)
    positions = pc.index_in(rows["recording"], files["id"])
    require(not positions.null_count and pc.count_distinct(files["id"]).as_py() == len(files))
    return with_columns(rows, recording=files["path"].take(positions))


def _files(lines: Lines, audio: AudioFolder) -> pa.Table:
    recordings = parse_block(lines, _RECORDING)
    require(recordings["transforms"].null_count == len(lines))
    kinds, channels, paths = _only_items(recordings["sources"]).flatten()
    _require_all(kinds, "file")
    _require_all(_only_items(channels), 0)
    return pa.table({"id": recordings["id"], "path": find_audio(paths, audio)})


def _spans(file: str, lines: Lines) -> pa.Table:
    """Rows that hold their recording's id where its path will go."""
    spans = parse_block(lines, _SUPERVISION)
    require(not any(spans[name].null_count for name in ("id", "start", "duration")))
    _require_all(spans["channel"], 0)
    return block_rows(file, lines, recording=spans.pop("recording_id"), **spans)


def _only_items(lists: pa.Array) -> pa.Array:
    _require_all(pc.list_value_length(lists), 1)
    return lists.flatten()


def _require_all(column: pa.Array, value: object) -> None:
    require(pc.equal(column, value).true_count == len(column))
