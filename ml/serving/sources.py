"""The forms in which audio can be given."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ml.audio.codecs import AudioError
from ml.audio.decode import stream_array, stream_audio
from ml.corpora.paths import audio_files, explaining_locale
from ml.errors import UserError

Audio = str | os.PathLike[str] | bytes | np.ndarray
"""A file's path, a whole file's bytes, or samples."""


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
        try:
            with explaining_locale():
                yield from stream_audio(Path(audio))
        except OSError as error:
            raise AudioError(Path(audio), f"unreadable audio file ({error.strerror})") from None


def files_in(folder: str | os.PathLike[str]) -> list[str]:
    """The audio files below a folder, in order."""
    if files := list(audio_files(Path(folder))):
        return files
    raise UserError(f"{folder} holds no audio files. Name another folder, or the files themselves.")
