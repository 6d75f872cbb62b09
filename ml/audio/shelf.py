"""A cache's shards, as one long column of which only the parts in use are opened."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ml.sealed import sound_files, written_sealed

_SUFFIX = ".arrow"


@dataclass(frozen=True)
class Shelf:
    files: list[Path]
    # The place of each file's first value, and then their number.
    starts: np.ndarray

    @classmethod
    def search(cls, cache: Path, fingerprints: pa.ChunkedArray) -> tuple["Shelf", np.ndarray]:
        """What the cache holds now, and each clip's place in that, or -1."""
        files = sound_files(cache, _SUFFIX)
        held = [pa.concat_arrays(_opened(file)["fingerprint"].chunks) for file in files]  # copied, to unmap
        places = pc.index_in(fingerprints, pa.chunked_array(held, pa.string()))
        return cls(files, np.cumsum([0, *map(len, held)])), places.fill_null(-1).to_numpy()

    def mapped(self, places: np.ndarray) -> tuple[pa.ChunkedArray, np.ndarray]:
        """The values of the files that hold these places, mapped from disk, and the places among those."""
        sizes = np.diff(self.starts)
        files = np.searchsorted(self.starts, places, "right") - 1
        used = np.bincount(files, minlength=len(sizes)) > 0
        chunks = [
            chunk for file in np.flatnonzero(used) for chunk in _opened(self.files[file])["value"].chunks
        ]
        values = pa.chunked_array(chunks, None if chunks else pa.large_string())
        return values, places - np.cumsum(sizes * ~used)[files]

    def take(self, places: np.ndarray) -> pa.ChunkedArray:
        values, among = self.mapped(places)
        return values.take(among)


def write_shard(fingerprints: pa.ChunkedArray, values: pa.Array, folder: Path) -> Path:
    """Into an empty folder of its own."""
    shard = pa.table({"fingerprint": fingerprints.cast(pa.string()), "value": values}).combine_chunks()
    with written_sealed(folder, _SUFFIX) as partial, pa.ipc.new_file(partial, shard.schema) as writer:
        writer.write_table(shard)
    return sound_files(folder, _SUFFIX)[0]


def _opened(file: Path) -> pa.Table:
    """It takes a memory map while it is in use, and Linux allows a process 65,530."""
    with pa.memory_map(str(file)) as stream:
        return pa.ipc.open_file(stream).read_all()
