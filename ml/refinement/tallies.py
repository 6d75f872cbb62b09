"""Sums by group, over a pool that comes a stretch at a time."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

_PARTS_HELD = 64


class Tally:
    """Sums every other column by `keys`. Groups keep the order in which they first come."""

    def __init__(self, *keys: str) -> None:
        self.keys = keys
        self._parts: list[pa.Table] = []

    def add(self, rows: pa.Table) -> None:
        self._parts.append(summed(rows, self.keys))
        if len(self._parts) > _PARTS_HELD:
            self._parts = [self.total()]

    def total(self) -> pa.Table:
        return summed(pa.concat_tables(self._parts), self.keys)


def summed(rows: pa.Table, keys: Sequence[str]) -> pa.Table:
    """Arrow's own order of groups is not promised."""
    values = [name for name in rows.column_names if name not in keys]
    numbered = rows.append_column("#", pa.array(np.arange(len(rows))))
    sums = numbered.group_by(keys, use_threads=False).aggregate(
        [("#", "min"), *((one, "sum") for one in values)]
    )
    return (
        sums.sort_by("#_min")
        .select([*keys, *(f"{one}_sum" for one in values)])
        .rename_columns([*keys, *values])
    )
