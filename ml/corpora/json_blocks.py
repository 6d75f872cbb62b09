"""A fast path for JSON lines: Arrow parses a block at once, if nothing in it needs tidying or rejecting."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ml.corpora.columns import find_columns
from ml.corpora.fields import FieldReader, segment_id
from ml.corpora.rows import SCHEMA
from ml.corpora.textfiles import Lines

_TYPES = {
    **dict.fromkeys(("path", "id", "text", "speaker"), pa.large_string()),
    **dict.fromkeys(("start", "duration"), pa.float64()),
}


def regular_block(
    file: str, lines: Lines, names: tuple[str, ...], text_column: str | None, reader: FieldReader
) -> pa.Table | None:
    """The rows that `reader` would give one by one, or None where the block has to be read that way."""
    fields = _parse(lines, find_columns(names, text_column), text_column)
    if fields is None or not _is_tidy(fields):
        return None
    paths, starts = fields["path"], pc.fill_null(fields["start"], 0.0)
    recordings = reader.audio.find_all(paths)
    if recordings is None:
        return None
    ids = fields["id"]
    if ids.null_count:
        spans = zip(ids.to_pylist(), paths.to_pylist(), starts.to_pylist(), strict=True)
        ids = [
            clip or segment_id(path.removeprefix(reader.prefix), start, None) for clip, path, start in spans
        ]
    columns = {
        **fields,
        "file": pa.DictionaryArray.from_arrays(np.zeros(len(lines), np.int32), [file]),
        "line": [number for number, _ in lines],
        "id": ids,
        "recording": recordings,
        "start": starts,
    }
    return pa.table(
        [columns.get(field.name, pa.nulls(len(lines), field.type)) for field in SCHEMA], schema=SCHEMA
    )


def _parse(lines: Lines, columns: dict[str, str], text_column: str | None) -> dict[str, pa.Array] | None:
    if not columns.keys() <= _TYPES.keys():
        return None
    content = "\n".join([line for _, line in lines]).encode()
    schema = pa.schema({name: _TYPES[field] for field, name in columns.items()})
    try:
        table = pyarrow.json.read_json(
            io.BytesIO(content),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(content) + 1),
            pyarrow.json.ParseOptions(explicit_schema=schema),
        )
        table.validate(full=True)
    except pa.ArrowException:
        return None
    others = tuple(name for name in table.column_names if name not in schema.names)
    if len(table) != len(lines) or find_columns(others, text_column):
        return None
    absent = {field: pa.nulls(len(lines), kind) for field, kind in _TYPES.items()}
    return absent | {field: table[name].combine_chunks() for field, name in columns.items()}


def _is_tidy(fields: dict[str, pa.Array]) -> bool:
    names = [fields[field] for field in ("path", "id", "speaker")]
    faults = [
        pc.is_null(fields["path"]),
        pc.match_substring_regex(fields["path"], r"\\|\./|\x00"),
        *(pc.equal(pc.binary_length(name), 0) for name in names),
        *(pc.not_equal(pc.utf8_trim_whitespace(name), name) for name in names),
        *(pc.invert(pc.is_finite(fields[field])) for field in ("start", "duration")),
    ]
    return not any(fault.true_count for fault in faults)
