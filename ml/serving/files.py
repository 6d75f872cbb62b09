"""Transcribes any number of audio files in bounded memory."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from ml.audio.decode import SAMPLE_RATE, read_audio
from ml.audio.speech import Waveforms
from ml.errors import UserError
from ml.models.transcriber import Transcriber, transcribe

_GROUP_SECONDS = 900  # enough to sort into even batches

Read = tuple[str, np.ndarray | UserError]


def transcribe_files(
    model: Transcriber, paths: Iterable[str], batch_size: int | None = None
) -> Iterator[tuple[str, str | UserError]]:
    """Each path, in order, with its text or with why it could not be read."""
    for group in _groups(paths):
        clips = [audio for _, audio in group if isinstance(audio, np.ndarray)]
        texts = iter(transcribe(model, Waveforms(clips), batch_size))
        for path, audio in group:
            yield path, audio if isinstance(audio, UserError) else next(texts)


def _groups(paths: Iterable[str]) -> Iterator[list[Read]]:
    group: list[Read] = []
    samples = 0
    for path in paths:
        try:
            audio = read_audio(Path(path))
            samples += len(audio)
            group.append((path, audio))
        except UserError as error:
            group.append((path, error))
        if samples >= _GROUP_SECONDS * SAMPLE_RATE:
            yield group
            group, samples = [], 0
    yield group
