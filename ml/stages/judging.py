"""A strategy's pass over the pool, as a map over shards."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from ml.audio.shelf import Shelf
from ml.models.transcriber import hear_each
from ml.refinement.hearing import Hearing, Scorer
from ml.refinement.settings import RefinementSettings
from ml.refinement.strategies import LISTENING, Stream, shard_verdicts
from ml.sealed import sound_files, written_sealed
from ml.stages.passes import speech_of
from ml.stages.running import Run
from ml.text.words import Equivalents
from ml.zipformer.recogniser import ZipformerRecogniser

_SUFFIX = ".parquet"


@dataclass
class Judging:
    settings: RefinementSettings
    teacher: Path
    filterbanks: Shelf | None
    equivalents: Equivalents
    anchor_cer: float | None
    zipformer_cer: float | None

    @cached_property
    def zipformer(self) -> ZipformerRecogniser:
        return ZipformerRecogniser.load(self.teacher)

    def __call__(self, shard: tuple[pa.Table, Path]) -> None:
        """Writes the verdicts into the shard's folder."""
        clips, folder = shard
        scorers = partial(self.scorers, clips)
        hearing = Hearing(clips, scorers, self.equivalents, self.anchor_cer, self.zipformer_cer)
        with written_sealed(folder, _SUFFIX) as file:
            pq.write_table(shard_verdicts(hearing, self.settings), file, use_dictionary=["reason"])

    @torch.no_grad()
    def scorers(self, clips: pa.Table, numbers: np.ndarray) -> Iterator[tuple[int, Scorer]]:
        speech = speech_of(clips.take(np.searchsorted(clips["clip"], numbers)), self.filterbanks)
        for place, frames in hear_each(lambda batch: self.zipformer.encode(batch).rows(), speech):
            yield place, partial(self.zipformer.log_likelihoods, frames)


def sit(run: Run, job: Judging, count: int, shards: Iterable[pa.Table]) -> Stream:
    """Judges those of `count` shards that an interrupted run has not."""
    home = run.partial_work.next_folder() if run.partial_work else Path(tempfile.mkdtemp(dir=run.out.parent))
    folders = [home / f"{run.workers.shard_seconds}-{number}" for number in range(count)]
    lacking = {folder for folder in folders if not sound_files(folder, _SUFFIX)}
    left = (shard for shard in zip(shards, folders, strict=True) if shard[1] in lacking)
    if lacking:
        list(run.workers.map(job, left, len(lacking), "verdicts", gpu=job.settings.strategy in LISTENING))
    return lambda: (pq.ParquetFile(sound_files(folder, _SUFFIX)[0]).read() for folder in folders)
