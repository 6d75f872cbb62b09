"""Ways to select from a table of gigabytes that free the old rows as the new ones are made.

Each empties the container that it is given, and saves memory only if nothing else holds those rows.
"""

import numpy as np
import pyarrow as pa


def filter_batches(batches: list[pa.RecordBatch], mask: np.ndarray) -> pa.Table:
    """There must be a batch. One that loses no row is not copied."""
    kept, end = [], len(mask)
    while batches:
        batch = batches.pop()
        own, end = mask[end - len(batch) : end], end - len(batch)
        kept.append(batch if own.all() else batch.filter(own))
    return pa.Table.from_batches(kept[::-1])


def take_columns(columns: dict[str, pa.ChunkedArray], rows: np.ndarray) -> pa.Table:
    return pa.table({name: columns.pop(name).combine_chunks().take(rows) for name in list(columns)})
