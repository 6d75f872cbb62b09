"""Parts of the fast paths for JSON lines, in which Arrow parses a block at once.

A fast path gives exactly the rows of the plain reader, or raises Irregular and leaves the work to it.
"""

import io
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ml.corpora.paths import AudioFolder
from ml.corpora.rows import BATCH_ROWS, SCHEMA
from ml.corpora.textfiles import Lines

TEXT = pa.large_string()


class Irregular(Exception):
    """Something needs tidying or rejecting."""


def require(regular: object) -> None:
    if not regular:
        raise Irregular


def in_blocks(lines: Iterator[tuple[int, str]]) -> Iterator[Lines]:
    while block := list(islice(lines, BATCH_ROWS)):
        yield block


def parse_block(lines: Lines, types: dict[str, pa.DataType], others: str = "ignore") -> dict[str, pa.Array]:
    """A column for each key of `types` and, if `others` is "infer", for each other key."""
    content = "\n".join([line for _, line in lines]).encode()
    try:
        table = pyarrow.json.read_json(
            io.BytesIO(content),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(content) + 1),
            pyarrow.json.ParseOptions(explicit_schema=pa.schema(types), unexpected_field_behavior=others),
        )
        table.validate(full=True)
    except pa.ArrowException as error:
        raise Irregular from error
    require(len(table) == len(lines))
    return {name: table[name].combine_chunks() for name in table.column_names}


def find_audio(paths: pa.Array, folder: AudioFolder) -> pa.Array:
    require(not paths.null_count and not pc.match_substring_regex(paths, r"\\|\./|\x00").true_count)
    _require_trimmed(paths)
    found = folder.find_all(paths)
    require(found is not None)
    return found


def block_rows(file: str, lines: Lines, **columns: Any) -> pa.Table:
    """Rows with the given columns, and nulls in the rest."""
    columns["file"] = pa.DictionaryArray.from_arrays(np.zeros(len(lines), np.int32), [file])
    columns["line"] = [number for number, _ in lines]
    rows = pa.table([columns.get(one.name, pa.nulls(len(lines), one.type)) for one in SCHEMA], schema=SCHEMA)
    for name in ("id", "speaker"):
        _require_trimmed(rows[name])
    for name in ("start", "duration"):
        require(pc.all(pc.is_finite(rows[name]), min_count=0).as_py())
    return rows


def _require_trimmed(names: pa.Array | pa.ChunkedArray) -> None:
    trimmed = pc.and_(pc.equal(pc.utf8_trim_whitespace(names), names), pc.not_equal(names, ""))
    require(pc.all(trimmed, min_count=0).as_py())
