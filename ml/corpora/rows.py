"""The row that every reader yields, and its Arrow form."""

import math
from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc


class Row(NamedTuple):
    file: str
    line: int
    id: str | None = None
    recording: str | None = None
    text: str | None = None
    speaker: str | None = None
    start: float = 0.0
    duration: float | None = None  # None: to the recording's end
    channel: int | None = None  # None: as the corpus's settings say
    reason: str | None = None  # why the row is rejected


SCHEMA = pa.schema(
    {
        "file": pa.dictionary(pa.int32(), pa.string()),
        "line": pa.int64(),
        "id": pa.large_string(),
        "recording": pa.large_string(),
        "text": pa.large_string(),
        "speaker": pa.large_string(),
        "start": pa.float64(),
        "duration": pa.float64(),
        "channel": pa.int16(),
        "reason": pa.large_string(),
    }
)
BATCH_ROWS = 8_192
_MAX_CHANNEL = 1_023


class BadRow(ValueError):
    """A fault of one row, which rejects it and lets the rest go on."""


def to_table(rows: Iterable[tuple[Any, ...]], schema: pa.Schema = SCHEMA) -> pa.Table:
    """Packs rows a batch at a time, so that few exist as Python objects at once."""
    remaining = iter(rows)
    batches = []
    while batch := list(islice(remaining, BATCH_ROWS)):
        batches.append(pa.record_batch(list(zip(*batch, strict=True)), schema=schema))
    return pa.Table.from_batches(batches, schema)


def values(column: pa.ChunkedArray | pa.Array) -> Iterable[Any]:
    """A column's values, converted a batch at a time."""
    for start in range(0, len(column), BATCH_ROWS):
        yield from column.slice(start, BATCH_ROWS).to_pylist()


def where(row: dict[str, Any]) -> str:
    return f"{row['file']}:{row['line']}"


def with_columns(table: pa.Table, **columns: Any) -> pa.Table:
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)


def reject(rows: pa.Table, mask: Any, reason: Any) -> pa.Table:
    """Gives a reason to the rows in the mask that have none yet."""
    new = pc.if_else(mask, pc.cast(reason, pa.large_string()), None)
    return with_columns(rows, reason=pc.coalesce(rows["reason"], new))


def as_seconds(value: Any, name: str) -> float | None:
    """A time written as a number or as text; None where it is left out."""
    if value is None or value == "":
        return None
    try:
        # Spreadsheets in many locales write a decimal comma.
        seconds = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        seconds = math.nan
    if not math.isfinite(seconds) or isinstance(value, bool):
        raise BadRow(f"{name} is not a number of seconds: {value!r}")
    return seconds


def required_seconds(value: Any, name: str) -> float:
    if type(value) is float and math.isfinite(value):  # nearly always, and this runs twice a row
        return value
    if (seconds := as_seconds(value, name)) is None:
        raise BadRow(f"{name} is empty")
    return seconds


def as_channel(value: Any) -> int | None:
    if value is None or value == "":
        return None
    number = str(value).strip().removesuffix(".0")
    if not number.isdecimal() or int(number) > _MAX_CHANNEL:
        raise BadRow(f"channel is not a number from 0: {value!r}")
    return int(number)


def as_text(value: Any, name: str) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise BadRow(f"{name} is not text: {value!r}")
    return str(value)


def as_name(value: Any, name: str) -> str | None:
    """An id or a speaker, without padding; None where it is blank."""
    text = value if isinstance(value, str) else as_text(value, name)
    return (text.strip() or None) if text else None
