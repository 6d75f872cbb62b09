"""A cache's shards, as one long column of which only the parts in use are opened."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ml.sealed import sound_files, written_sealed

_SUFFIX = ".arrow"
_MAPPED_FILES = 20_000  # Linux allows a process 65,530 memory maps


@dataclass(frozen=True)
class Shelf:
    files: list[Path]
    # The place of each file's first value, and then their number.
    starts: np.ndarray

    @classmethod
    def search(cls, cache: Path, fingerprints: pa.ChunkedArray) -> tuple["Shelf", np.ndarray]:
        """What the cache holds now, and each clip's place in that, or -1."""
        files = sound_files(cache, _SUFFIX)
        by_file = list(map(fingerprints_in, files))
        starts = np.cumsum([0, *map(len, by_file)])
        places = _places_in_runs(fingerprints, by_file, starts)
        if (is_left := places < 0).any():
            left = fingerprints if is_left.all() else fingerprints.filter(is_left)
            places[is_left] = _places_by_index(left, pa.chunked_array(by_file, pa.string()))
        return cls(files, starts), places

    def file_of(self, places: np.ndarray | int) -> np.ndarray:
        return np.searchsorted(self.starts, places, "right") - 1

    def mapped(self, places: np.ndarray) -> tuple[pa.ChunkedArray, np.ndarray]:
        """The values of the files that hold these places, mapped from disk, and the places among those."""
        sizes, files = np.diff(self.starts), self.file_of(places)
        used = np.bincount(files, minlength=len(sizes)) > 0
        chunks = [_values(self.files[file]) for file in np.flatnonzero(used)]
        values = pa.chunked_array(chunks, None if chunks else pa.large_string())
        return values, places - np.cumsum(sizes * ~used)[files]

    def take(self, places: np.ndarray) -> pa.ChunkedArray:
        values, among = self.mapped(places)
        return values.take(among)


class Browser:
    """Gives a shelf's values one at a time, in any order. It maps a file when it first needs it."""

    def __init__(self, shelf: Shelf) -> None:
        self.shelf, self._values = shelf, functools.lru_cache(_MAPPED_FILES)(_values)

    def __getitem__(self, place: int) -> pa.Scalar:
        file = self.shelf.file_of(place)
        return self._values(self.shelf.files[file])[place - self.shelf.starts[file]]


def _places_in_runs(fingerprints: pa.ChunkedArray, by_file: list[pa.Array], starts: np.ndarray) -> np.ndarray:
    """Most shards are a run of the pool's clips as they stand, and finding those needs no large index."""
    places = np.full(len(fingerprints), -1)
    firsts = pa.array([held[0].as_py() if len(held) else None for held in by_file], pa.string())
    opened = pc.index_in(fingerprints, firsts, skip_nulls=True).fill_null(-1).to_numpy()
    rows = np.flatnonzero(opened >= 0)
    files, earliest = np.unique(opened[rows], return_index=True)
    for file, row in zip(files, rows[earliest], strict=True):
        held = by_file[file]
        if fingerprints[row : row + len(held)].equals(pa.chunked_array([held])):
            places[row : row + len(held)] = np.arange(starts[file], starts[file + 1])
    return places


def _places_by_index(fingerprints: pa.ChunkedArray, held: pa.ChunkedArray) -> np.ndarray:
    rows = None
    if 2 * len(fingerprints) < len(held):  # dev need not pay for an index of the whole pool
        wanted = pc.is_in(held, fingerprints)
        held, rows = held.filter(wanted), np.append(np.flatnonzero(wanted), -1)
    places: np.ndarray = pc.index_in(fingerprints, held).fill_null(-1).to_numpy()
    return places if rows is None else rows[places]


def write_shard(fingerprints: pa.ChunkedArray, values: pa.Array, folder: Path) -> Path:
    """Into an empty folder of its own."""
    shard = pa.table({"fingerprint": fingerprints.cast(pa.string()), "value": values}).combine_chunks()
    with written_sealed(folder, _SUFFIX) as partial, pa.ipc.new_file(partial, shard.schema) as writer:
        writer.write_table(shard)
    return sound_files(folder, _SUFFIX)[0]


def fingerprints_in(file: Path) -> pa.Array:
    """Read, since a memory map would also fetch what lies around them."""
    options = pa.ipc.IpcReadOptions(included_fields=[0], use_threads=False)
    with pa.OSFile(str(file)) as stream:  # and copied, or they would keep room for the whole file
        return pa.concat_arrays(pa.ipc.open_file(stream, options=options).read_all()[0].chunks)


def _values(file: Path) -> pa.Array:
    with pa.memory_map(str(file)) as stream:
        values = pa.ipc.open_file(stream).read_all()["value"]
    return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
