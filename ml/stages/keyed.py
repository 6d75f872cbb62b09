"""The tables that stages pass on. Each has a row for each of some clips, under the clip's `key`."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

FORMAT_VERSION = 1


def write_table(table: pa.Table, path: Path) -> None:
    pq.write_table(
        table.combine_chunks().replace_schema_metadata({"format_version": str(FORMAT_VERSION)}), path
    )


def lookup(keys: pa.ChunkedArray, table: pa.Table, column: str) -> pa.ChunkedArray:
    """The text in `column` for each key, or null."""
    texts = table[column].cast(pa.large_string())  # `take` joins the chunks, and a pool's text passes 2 GiB
    return texts.take(pc.index_in(keys, table["key"]))


def corrected(labels: pa.Table, corrections: pa.Table) -> pa.Table:
    """Each of these clips that has a text, once the corrections have replaced theirs."""
    is_corrected = pc.is_in(labels["key"], corrections["key"])
    texts = (lookup(labels["key"], table, "text") for table in (corrections, labels))
    return pa.table({"key": labels["key"], "text": pc.if_else(is_corrected, *texts)}).drop_null()


def hours(clips: pa.Table) -> float:
    return float(pc.sum(clips["duration"], min_count=0).as_py()) / 3600
