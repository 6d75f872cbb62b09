"""From audio files to filterbanks on disk, against Lhotse with a worker for each core."""

import multiprocessing
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pyarrow as pa
import torch

from benchmarks.speed.inputs import PEERS, Inputs, clips_of
from benchmarks.speed.measuring import Row, in_turns
from ml.audio.clip_cache import ClipCache
from ml.audio.recorded import packed_filterbanks
from ml.parallel.workers import Workers

_AUDIO_SECONDS = 5000


def filterbanks(inputs: Inputs) -> Iterator[Row]:
    """Lhotse's workers are started beforehand, and it writes its default format, which is not compressed."""
    sys.path.append(str(PEERS / "exports"))
    from lhotse import CutSet, Fbank, Recording

    cores, spawn = torch.get_num_threads(), multiprocessing.get_context("spawn")
    formats = {"WAV": inputs.thai_wavs, "Opus": inputs.an4_rows("dev")[0], "MP3": inputs.thai_mp3s}
    with ProcessPoolExecutor(cores, spawn, torch.set_num_threads, (1,)) as workers:

        def ours(clips: pa.Table) -> None:
            with tempfile.TemporaryDirectory(dir=inputs.folder) as folder:
                seconds = clips["duration"].to_numpy()
                ClipCache(Path(folder), "filterbanks", Workers(most=None), gpu=False).filled(
                    clips["fingerprint"], lambda rows: (packed_filterbanks, seconds[rows], clips.take)
                )

        def theirs(cuts: CutSet) -> None:
            with tempfile.TemporaryDirectory(dir=inputs.folder) as folder:
                cuts.compute_and_store_features(Fbank(), folder, cores, executor=workers, progress_bar=False)

        for name, files in formats.items():
            once = clips_of(files)
            copies = round(_AUDIO_SECONDS / once["duration"].to_numpy().sum())
            clips = pa.concat_tables([once.drop_columns("fingerprint")] * copies)
            clips = clips.append_column("fingerprint", [list(map(str, range(len(clips))))])
            recordings = [
                Recording.from_file(file, str(number)) for number, file in enumerate(files * copies)
            ]
            cuts = CutSet.from_cuts(recording.resample(16_000).to_cut() for recording in recordings)
            ours(once), theirs(cuts.subset(first=len(files)))
            rates = in_turns(clips["duration"].to_numpy().sum(), partial(ours, clips), partial(theirs, cuts))
            yield Row(f"Filterbanks from {name}", "Lhotse", 2, *rates)
