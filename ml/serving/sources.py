"""The forms in which audio can be given."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ml.audio.blocks import AudioError
from ml.audio.decode import MIX, count_channels, stream_array, stream_audio
from ml.corpora.paths import audio_files, explaining_locale
from ml.errors import UserError


class Channel(NamedTuple):
    """One of a file's channels, counting from 0."""

    path: str | os.PathLike[str]
    number: int


Audio = str | os.PathLike[str] | Channel | bytes | np.ndarray
"""A file's path, one of its channels, a whole file's bytes, or samples."""


def stream(audio: Audio, sample_rate: int | None = None) -> Iterator[np.ndarray]:
    """Blocks of 16 kHz mono samples. Whatever is wrong with the audio is a UserError."""
    if isinstance(audio, np.ndarray):
        if sample_rate is None:
            raise UserError("An array does not tell its sample rate. Give sample_rate.")
        yield from stream_array(audio, sample_rate)
    elif isinstance(audio, bytes | bytearray):
        with tempfile.NamedTemporaryFile() as file:
            file.write(audio)
            file.flush()
            try:
                yield from stream_audio(Path(file.name))
            except AudioError as error:
                raise UserError(f"The audio cannot be read: {error.reason}. Export it again.") from None
    else:
        path, channel = audio if isinstance(audio, Channel) else (audio, MIX)
        try:
            with explaining_locale():
                yield from stream_audio(Path(path), channel)
        except OSError as error:
            raise AudioError(Path(path), f"unreadable audio file ({error.strerror})") from None


def channels_of(path: str | os.PathLike[str]) -> list[Channel]:
    """A file that cannot be read has one, of which the reading then says why."""
    try:
        return [Channel(path, number) for number in range(count_channels(Path(path)))]
    except (UserError, OSError, UnicodeError):
        return [Channel(path, 0)]


def files_in(folder: str | os.PathLike[str]) -> list[str]:
    """The audio files below a folder, in order."""
    if files := list(audio_files(Path(folder))):
        return files
    raise UserError(f"{folder} holds no audio files. Name another folder, or the files themselves.")
