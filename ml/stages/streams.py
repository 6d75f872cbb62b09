"""Tables too large to hold, read and written a stretch at a time.

Every table of the training clips lists them in the pool's order, so joining two needs no index.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ml.stages.keyed import FORMAT_VERSION

STRETCH_ROWS = 65_536
TEXTS = pa.schema({"key": pa.string(), "text": pa.large_string()})


class Rows:
    """Reads a Parquet file from its start, and never goes back."""

    def __init__(self, path: Path, columns: Sequence[str] | None = None) -> None:
        file = pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20)
        self.count: int = file.metadata.num_rows
        self._batches = _read_ahead(file.iter_batches(STRETCH_ROWS, columns=columns, use_threads=False))
        self._held = file.schema_arrow.empty_table().select(columns or file.schema_arrow.names)
        self._passed = 0

    def __iter__(self) -> Iterator[pa.Table]:
        while self._passed < self.count:
            yield self.next(STRETCH_ROWS)

    def next(self, count: int) -> pa.Table:
        rows = self._peek(count)
        self._pass(len(rows))
        return rows

    def take(self, rows: np.ndarray) -> pa.Table:
        """Row numbers ascend, also from one call to the next."""
        parts = [self._held.slice(0, 0)]
        while len(rows):
            first = self._passed
            stretch = self.next(min(STRETCH_ROWS, int(rows[-1]) + 1 - first))
            if not len(stretch):
                raise IndexError(f"row {rows[0]} is not among those from {first} to {self.count}")
            inside = int(np.searchsorted(rows, self._passed))
            own = rows[:inside] - first
            parts.append(stretch if np.array_equal(own, np.arange(len(stretch))) else stretch.take(own))
            rows = rows[inside:]
        return pa.concat_tables(parts)

    def among(self, keys: pa.ChunkedArray) -> tuple[np.ndarray, pa.Table]:
        """Which of the pool's next keys this table has, and its rows for those."""
        ahead = self._peek(len(keys))["key"]
        has = np.ones(len(keys), bool) if ahead.equals(keys) else np.array(pc.is_in(keys, ahead), bool)
        rows = self.next(int(has.sum()))
        if not rows["key"].equals(keys.filter(has).cast(ahead.type)):
            raise ValueError("a table does not list its clips in the pool's order")
        return has, rows

    def matching(self, keys: pa.ChunkedArray) -> pa.Table:
        """The row of each of the pool's next keys, or nulls where this table has none."""
        has, rows = self.among(keys)
        return rows if has.all() else rows.take(pa.array(has.cumsum() - 1, mask=~has))

    def texts(self, keys: pa.ChunkedArray) -> pa.ChunkedArray:
        return self.matching(keys)["text"].cast(pa.large_string())

    def _peek(self, count: int) -> pa.Table:
        while len(self._held) < count and (batch := next(self._batches, None)) is not None:
            self._held = pa.concat_tables([self._held, pa.table(batch)])
        return self._held.slice(0, count)

    def _pass(self, count: int) -> None:
        self._held, self._passed = self._held.slice(count), self._passed + count


def _read_ahead(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The next one is decoded on another core while this one is used."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = thread.submit(next, batches, None)
            yield batch


@contextmanager
def table_writer(path: Path, schema: pa.Schema) -> Iterator[Callable[[pa.Table], None]]:
    """Yields a function that adds rows. The bytes do not depend on how many come at a time."""
    schema = schema.with_metadata({"format_version": str(FORMAT_VERSION)})
    held = schema.empty_table()

    def add(rows: pa.Table, least: int = STRETCH_ROWS) -> None:
        nonlocal held
        held = pa.concat_tables([held, rows.cast(schema)])
        while len(held) >= least:
            columns = held.slice(0, STRETCH_ROWS).columns
            writer.write_table(pa.table([pa.concat_arrays(one.chunks) for one in columns], schema=schema))
            held = held.slice(min(STRETCH_ROWS, len(held)))

    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        yield add
        add(schema.empty_table(), least=1)
