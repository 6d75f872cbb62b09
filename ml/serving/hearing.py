"""Utterances → segments of a transcript."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from ml.audio.decode import SAMPLE_RATE
from ml.audio.speech import Speech, Waveforms
from ml.models.transcriber import Transcriber, hear_audible, one_line
from ml.serving.transcript import Segment, Transcript
from ml.serving.utterances import Utterance

# On a CPU, PyTorch keeps kernels for many past shapes. Nearly every batch has new ones, and among them the
# heap grows by half within an hour of audio. Both limits are read at the first convolution.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "16")
os.environ.setdefault("LRU_CACHE_CAPACITY", "1")


def hear(model: Transcriber, utterances: Sequence[Utterance], batch_size: int | None = None) -> list[Segment]:
    """A segment for each utterance, which may have no text."""
    speech = Waveforms([utterance.samples for utterance in utterances])
    heard = hear_audible(model, partial(_write, model), speech, batch_size)
    written = (heard.get(row, ("", False)) for row in range(len(utterances)))
    return [
        Segment(_seconds(utterance.start), _seconds(utterance.end), one_line(text), fell_back)
        for utterance, (text, fell_back) in zip(utterances, written, strict=True)
    ]


def transcript_of(segments: Iterable[Segment], samples: int) -> Transcript:
    return Transcript(tuple(segment for segment in segments if segment.text), _seconds(samples))


def in_groups(utterances: Iterable[Utterance], seconds: float) -> Iterator[list[Utterance]]:
    """Each group but the last has just over `seconds` of audio."""
    group: list[Utterance] = []
    samples = 0
    for utterance in utterances:
        group.append(utterance)
        samples += len(utterance.samples)
        if samples >= seconds * SAMPLE_RATE:
            yield group
            group, samples = [], 0
    if group:
        yield group


def _write(model: Transcriber, batch: Speech) -> list[tuple[str, bool]]:
    """Only a speech LLM has another model's text to fall back on."""
    if write_batch := getattr(model, "write_batch", None):
        return [(written.text, written.fell_back) for written in write_batch(batch)]
    return [(text, False) for text in model.transcribe_batch(batch)]


def _seconds(samples: int) -> float:
    return round(samples / SAMPLE_RATE, 3)
