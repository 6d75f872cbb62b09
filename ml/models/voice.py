"""Where there is a voice, by the Silero model. A recogniser would invent words for the rest."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ml.audio.fbank import RATE_HZ
from ml.audio.speech import Speech
from ml.cores import across_cores
from ml.models.transcriber import Transcriber, transcribe_chosen

_WINDOW_SAMPLES = 512
_LEAST_VOICE = 0.35  # under Silero's usual half: losing speech is worse than hearing noise
_PAUSE_MS, _MARGIN_MS = 500, 200  # chosen on AN4's dev clips


def voice_probability(samples: np.ndarray) -> float:
    """The Silero model's highest probability of a voice, anywhere in a clip."""
    from faster_whisper.vad import get_vad_model  # slow to import

    whole_windows = np.pad(samples.astype(np.float32), (0, _WINDOW_SAMPLES - len(samples) % _WINDOW_SAMPLES))
    return float(get_vad_model()(whole_windows).max())


def has_voice(samples: np.ndarray) -> bool:
    """The model is causal, so a voice in the first second spares it the rest."""
    return any(voice_probability(part) >= _LEAST_VOICE for part in (samples[:RATE_HZ], samples))


def voiced_spans(samples: np.ndarray) -> list[tuple[int, int]]:
    """The start and end, in samples, of each stretch of speech between pauses, with a margin around it."""
    from faster_whisper.vad import VadOptions, get_speech_timestamps

    options = VadOptions(_LEAST_VOICE, min_silence_duration_ms=_PAUSE_MS, speech_pad_ms=_MARGIN_MS)
    return [(span["start"], span["end"]) for span in get_speech_timestamps(samples, options)]


@dataclass(frozen=True)
class VoiceGated:
    """Whisper's own no-speech token cannot do this job: a fine-tuned Whisper has forgotten it."""

    model: Transcriber
    # Whisper sorts a batch by window, and a step of its decoder costs little more for many clips than for few.
    least_batch_seconds: ClassVar[float] = 480.0

    @property
    def max_seconds(self) -> float:
        return self.model.max_seconds

    def transcribe_batch(self, batch: Speech) -> list[str]:
        return transcribe_chosen(self.model, batch, across_cores(has_voice, batch.samples()))
