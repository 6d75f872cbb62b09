"""Streams a file's samples: libsndfile for what it reads exactly, PyAV for the rest."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from ml.errors import UserError

_BLOCK_FRAMES = 1 << 18
_UNKNOWN_SIZE = 0x7FFF_0000  # writers that cannot seek put a huge size in the header
_CUT_DATA_CHUNK = re.compile(r"^\s*(?:data|SSND)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE)
_CODEC_DELAY_SECONDS = 0.25  # a container's duration may count padding that is never decoded


class AudioError(UserError):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path}: {reason}. Check the path, or copy or export the file again.")
        self.path, self.reason = path, reason

    def __reduce__(self) -> tuple[type, tuple[Path, str]]:
        return AudioError, (self.path, self.reason)


class Block(NamedTuple):
    samples: np.ndarray  # float32, (frames, channels)
    rate: int


def stream_blocks(path: Path) -> Iterator[Block]:
    """Yields at least one block, or raises AudioError; for a truncated file, after its last block."""
    if not path.is_file():
        raise AudioError(path, "missing audio file")
    frames = 0
    if path.stat().st_size:
        for block in _decode(path):
            if not np.isfinite(block.samples).all():
                raise AudioError(path, "undecodable audio (samples that are not numbers)")
            frames += len(block.samples)
            yield block
    if not frames:
        raise AudioError(path, "empty audio file")


def _decode(path: Path) -> Iterator[Block]:
    # libsndfile guesses the length of an MP3 that has no header, and stops reading there.
    if path.suffix.lower() == ".mp3":
        return _av_blocks(path)
    try:
        sound = soundfile.SoundFile(path)
    except (soundfile.LibsndfileError, TypeError):  # TypeError: a .raw name, which has no header
        return _av_blocks(path)
    if sound.format == "MP3":
        sound.close()
        return _av_blocks(path)
    return _soundfile_blocks(path, sound)


def _soundfile_blocks(path: Path, sound: soundfile.SoundFile) -> Iterator[Block]:
    with sound:
        frames = 0
        try:
            while len(samples := sound.read(_BLOCK_FRAMES, dtype="float32", always_2d=True)):
                frames += len(samples)
                yield Block(samples, sound.samplerate)
        except soundfile.LibsndfileError as error:
            raise AudioError(path, f"truncated or damaged audio ({error.error_string})") from error
        if frames < sound.frames or _log_shows_truncation(sound.extra_info):
            raise AudioError(path, "truncated audio file")


def _log_shows_truncation(log: str) -> bool:
    """libsndfile shortens a cut WAV without an error, and says so only in its log."""
    chunk = _CUT_DATA_CHUNK.search(log)
    return chunk is not None and int(chunk[2]) + 1 < int(chunk[1]) < _UNKNOWN_SIZE


def _av_blocks(path: Path) -> Iterator[Block]:
    import av  # slow to import, and most corpora never need it

    try:
        # Opened by Python, so that FFmpeg never takes a file's name for a URL.
        with path.open("rb") as file, av.open(file, "r", metadata_errors="ignore") as container:
            if not container.streams.audio:
                raise AudioError(path, "undecodable audio (the file has no sound track)")
            stream = container.streams.audio[0]
            to_float = av.AudioResampler(format="flt")
            seconds = 0.0
            for decoded in container.decode(stream):
                for frame in to_float.resample(decoded):
                    seconds += frame.samples / frame.sample_rate
                    yield Block(frame.to_ndarray().reshape(frame.samples, -1), frame.sample_rate)
    except (av.FFmpegError, ValueError) as error:
        raise AudioError(path, f"undecodable audio ({getattr(error, 'strerror', error)})") from error
