"""The audio files that a manifest names: the user's own where it can, and otherwise new ones."""

from collections.abc import Callable, Iterator
from itertools import count, groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import soundfile

from ml.audio.clips import read_clips
from ml.audio.codecs import stream_blocks
from ml.audio.decode import MIX, SAMPLE_RATE
from ml.corpora.paths import tidy
from ml.errors import UserError
from ml.exporting.encoding import write_wav
from ml.exporting.export import Clip, Export, each_clip, one_line

_FILES_IN_FOLDER = 1000


class Recording(NamedTuple):
    path: str
    rate: int
    frames: int
    channels: int

    @property
    def seconds(self) -> float:
        return self.frames / self.rate


def recordings_with_clips(
    export: Export, folder: Path, describe: Callable[[str], Recording | None]
) -> Iterator[tuple[Recording, list[Clip]]]:
    """Each recording once. Where `describe` gives None, each of its clips becomes a file in `folder`."""
    numbers, done = count(), 0
    table = export.clips.sort_by("recording")
    for path, group in groupby(each_clip(table), attrgetter("recording")):
        clips = list(group)
        if _fits_a_manifest(path) and (recording := describe(path)):
            yield recording, clips
        else:
            yield from _written(clips, table.slice(done, len(clips)), numbers, export, folder)
        done += len(clips)


def _written(
    clips: list[Clip], table: pa.Table, numbers: Iterator[int], export: Export, folder: Path
) -> Iterator[tuple[Recording, list[Clip]]]:
    for clip, samples in zip(clips, read_clips(table), strict=True):
        number = next(numbers)
        name = f"audio/{number // _FILES_IN_FOLDER}/{number}.wav"
        recording = Recording(str(export.out / name), SAMPLE_RATE, len(samples), 1)
        if not _fits_a_manifest(recording.path):
            raise UserError(f"The path {str(export.out)!r} has a backslash or a line break. Name another.")
        write_wav(folder / name, samples, export.pcm16)
        yield recording, [clip._replace(channel=MIX, start=0.0, duration=recording.seconds)]


def _fits_a_manifest(path: str) -> bool:
    return one_line(tidy(path)) == path


def from_header(path: str, *encodings: str) -> Recording | None:
    """None unless the file has one of these encodings, written like `WAV/PCM_16`."""
    try:
        header = soundfile.info(path)
    except (soundfile.LibsndfileError, TypeError):  # TypeError: a .raw name, which has no header
        return None
    if f"{header.format}/{header.subtype}" not in encodings:
        return None
    return Recording(path, header.samplerate, header.frames, header.channels)


def by_decoding(path: str) -> Recording:
    frames = 0
    for samples, rate in stream_blocks(Path(path)):  # noqa: B007
        frames += len(samples)
    return Recording(path, rate, frames, samples.shape[1])
