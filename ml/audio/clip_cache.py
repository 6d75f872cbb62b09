"""Values computed from clips' audio, kept by fingerprint so that no clip is computed twice."""

import shutil
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from filelock import FileLock

from ml.audio.shelf import Shelf, write_shard
from ml.parallel.workers import Workers

Compute = Callable[[pa.Table], pa.Array]
"""A shard of clips → a value for each."""

Lacking = Callable[[np.ndarray], tuple[Compute, np.ndarray, Callable[[np.ndarray], pa.Table]]]
"""The rows that a cache lacks → what computes them, their seconds, and a reader of runs of them, in order."""


@dataclass(frozen=True)
class ClipCache:
    folder: Path
    name: str
    workers: Workers = field(default_factory=Workers)
    gpu: bool = True

    def filled(self, fingerprints: pa.ChunkedArray, prepare: Lacking) -> tuple[Shelf, np.ndarray]:
        """The shards, and each clip's place in them. What they lack is added, and old ones stay."""
        shelf, places = Shelf.search(self.folder, fingerprints)
        if (places >= 0).all():
            return shelf, places
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock"):  # the processes of one training may all lack the same clips
            if len(list(self.folder.glob("*.arrow"))) != len(shelf.files):
                _, places = Shelf.search(self.folder, fingerprints)
            if len(rows := _first_copies(fingerprints, np.flatnonzero(places < 0))):
                compute, seconds, read = prepare(rows)
                cuts = self.workers.cut(seconds)
                self._add(compute, (read(rows[cut]) for cut in cuts), len(cuts))
        return Shelf.search(self.folder, fingerprints)

    def _add(self, compute: Compute, shards: Iterable[pa.Table], count: int) -> None:
        """Shards join in order, whichever finishes first, so what a crash leaves has no gaps."""
        waiting = self.folder / ".waiting"
        shutil.rmtree(waiting, ignore_errors=True)
        waiting.mkdir(exist_ok=True)
        for file in self.workers.map(partial(_compute, compute, waiting), shards, count, self.name, self.gpu):
            file.rename(self.folder / file.name)
        shutil.rmtree(waiting, ignore_errors=True)


def _first_copies(fingerprints: pa.ChunkedArray, rows: np.ndarray) -> np.ndarray:
    lacking = fingerprints if len(rows) == len(fingerprints) else fingerprints.take(rows)
    return rows[pc.index_in(lacking, lacking).to_numpy() == np.arange(len(rows))]


def _compute(compute: Compute, waiting: Path, shard: pa.Table) -> Path:
    return write_shard(shard["fingerprint"], compute(shard), Path(tempfile.mkdtemp(dir=waiting)))
