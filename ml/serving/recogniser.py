"""The Python API: files, folders and arrays of any length → transcripts."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from ml.audio.decode import SAMPLE_RATE
from ml.errors import UserError
from ml.models.decoding import Decoding
from ml.models.device import Precision
from ml.models.transcriber import Transcriber
from ml.serving.hearing import hear, transcript_of
from ml.serving.names import CHAMPION_URI
from ml.serving.sources import Audio, Channel, files_in, stream
from ml.serving.transcript import Segment, Transcript
from ml.serving.utterances import Utterance, utterances

_GROUP_SECONDS = 240  # enough to sort into even batches

Progress = Callable[[float], None]
"""Is told how many seconds of an unfinished recording have been heard."""


@dataclass
class _Recording:
    """One whose transcript has not been handed over yet."""

    segments: list[Segment] = field(default_factory=list)
    samples: int = 0
    error: UserError | None = None

    def read(self, audio: Audio, sample_rate: int | None) -> Iterator[np.ndarray]:
        try:
            for block in stream(audio, sample_rate):
                self.samples += len(block)
                yield block
        except UserError as error:
            self.error = error

    def result(self) -> Transcript | UserError:
        return self.error or transcript_of(self.segments, self.samples)


@dataclass(frozen=True)
class Recogniser:
    model: Transcriber
    # In clips. By default a batch is 30 s of audio on a CPU, and is sized to a GPU's memory.
    batch_size: int | None = None

    def __post_init__(self) -> None:
        if self.batch_size is not None and self.batch_size < 1:
            raise UserError(f"A batch of {self.batch_size} holds nothing. Give a batch_size of 1 or more.")

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] = CHAMPION_URI,
        *,
        language: str | None = None,
        precision: Precision = "auto",
        batch_size: int | None = None,
        compression: str | None = None,
        theta: float | None = None,
        draft: bool = True,
        beam: int = 1,
    ) -> "Recogniser":
        """The options are those of `ethai transcribe`."""
        from ml.serving.resolve import resolve_model  # a registered version is loaded without it

        decoding = Decoding(compression=compression, theta=theta, draft=draft, beam=beam)
        return cls(decoding.applied_to(resolve_model(os.fspath(model), language, precision)), batch_size)

    def transcribe(self, audio: Audio, sample_rate: int | None = None) -> Transcript:
        """`sample_rate` is an array's. Raises a UserError for audio that cannot be read."""
        (result,) = self.transcribe_all([audio], sample_rate)
        if isinstance(result, UserError):
            raise result
        return result

    def transcribe_folder(
        self, folder: str | os.PathLike[str]
    ) -> Iterator[tuple[str, Transcript | UserError]]:
        """As `transcribe_all`, with the path of each audio file below `folder`."""
        paths = files_in(folder)
        return zip(paths, self.transcribe_all(paths), strict=True)

    def transcribe_all(
        self, recordings: Iterable[Audio], sample_rate: int | None = None, progress: Progress | None = None
    ) -> Iterator[Transcript | UserError]:
        """In order, each one's transcript or why it could not be read. They share batches."""
        if isinstance(recordings, str | bytes | os.PathLike | Channel):
            raise UserError("transcribe_all takes a list. For one recording, call transcribe.")
        enough = max(_GROUP_SECONDS, (self.batch_size or 0) * self.model.max_seconds) * SAMPLE_RATE
        finished: list[_Recording] = []
        group: list[tuple[_Recording, Utterance]] = []
        samples = 0
        for audio in recordings:
            recording = _Recording()
            for utterance in utterances(recording.read(audio, sample_rate), self.model.max_seconds):
                group.append((recording, utterance))
                samples += len(utterance.samples)
                if samples >= enough:
                    self._hear(group)
                    yield from map(_Recording.result, finished)
                    finished, group, samples = [], [], 0
                    if progress:
                        progress(utterance.end / SAMPLE_RATE)
            finished.append(recording)
        self._hear(group)
        yield from map(_Recording.result, finished)

    def _hear(self, group: list[tuple[_Recording, Utterance]]) -> None:
        segments = hear(self.model, [utterance for _, utterance in group], self.batch_size)
        for (recording, _), segment in zip(group, segments, strict=True):
            recording.segments.append(segment)
