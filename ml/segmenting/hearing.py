"""The passes over a recording's audio. Each holds about two minutes of it at a time."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from ml.audio.decode import SAMPLE_RATE, stream_audio
from ml.audio.spans import Span, read_spans
from ml.audio.speech import Waveforms
from ml.models.transcriber import hear_audible
from ml.segmenting.pieces import Heard
from ml.serving.hearing import in_groups
from ml.serving.utterances import Utterance, utterances
from ml.text.normalise import scoring_text
from ml.zipformer.recogniser import ZipformerRecogniser

_GROUP_SECONDS = 120

Scorer = Callable[[Sequence[str]], np.ndarray]
"""Texts → their forced-alignment scores on one utterance."""


def hear(path: Path, channel: int, max_seconds: float, aligner: ZipformerRecogniser | None) -> Heard:
    """Without an aligner, it only finds the voice."""
    spans, texts, times = [], [], [np.empty(0)]
    for group in in_groups(utterances(stream_audio(path, channel), max_seconds), _GROUP_SECONDS):
        spans += [(one.start / SAMPLE_RATE, one.end / SAMPLE_RATE) for one in group]
        for text, seconds in _written(aligner, group) if aligner else ():
            texts.append(text)
            times.append(seconds)
    return Heard(np.array(spans).reshape(-1, 2), "".join(texts), np.concatenate(times))


def scorers(path: Path, channel: int, aligner: ZipformerRecogniser, spans: np.ndarray) -> Iterator[Scorer]:
    """One for each span, in order. What the vocabulary cannot spell, such as punctuation, is not scored."""
    for samples in read_spans(path, [Span(channel, start, end - start) for start, end in spans]):
        with torch.no_grad():
            (frames,) = aligner.encode(Waveforms([samples])).rows()

        def score(texts: Sequence[str], frames: torch.Tensor = frames) -> np.ndarray:
            spelt = [aligner.pieces.decode(aligner.pieces.encode(text)) for text in texts]
            return aligner.log_likelihoods(frames, spelt)

        yield score


def _written(aligner: ZipformerRecogniser, group: Sequence[Utterance]) -> Iterator[tuple[str, np.ndarray]]:
    speech = Waveforms([one.samples for one in group])
    for row, hypothesis in sorted(hear_audible(aligner, aligner.search, speech, None).items()):
        parts = [scoring_text(token.text) for token in hypothesis.tokens]
        seconds = np.repeat([token.seconds for token in hypothesis.tokens], list(map(len, parts)))
        yield "".join(parts), group[row].start / SAMPLE_RATE + seconds.clip(0.01, speech.seconds[row] - 0.01)
