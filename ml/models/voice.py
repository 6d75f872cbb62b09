"""Keeps clips without a voice from a model that would invent words for them."""

from dataclasses import dataclass

import numpy as np

from ml.audio.speech import Speech
from ml.models.transcriber import Transcriber, transcribe_chosen

_WINDOW_SAMPLES = 512
_LEAST_VOICE = 0.35  # under Silero's usual half: losing speech is worse than hearing noise


def voice_probability(samples: np.ndarray) -> float:
    """The Silero model's highest probability of a voice, anywhere in a clip."""
    from faster_whisper.vad import get_vad_model  # slow to import

    whole_windows = np.pad(samples.astype(np.float32), (0, _WINDOW_SAMPLES - len(samples) % _WINDOW_SAMPLES))
    return float(get_vad_model()(whole_windows).max())


@dataclass(frozen=True)
class VoiceGated:
    """Whisper's own no-speech token cannot do this job: a fine-tuned Whisper has forgotten it."""

    model: Transcriber

    @property
    def max_seconds(self) -> float:
        return self.model.max_seconds

    def transcribe_batch(self, batch: Speech) -> list[str]:
        voiced = [voice_probability(clip) >= _LEAST_VOICE for clip in batch.samples()]
        return transcribe_chosen(self.model, batch, voiced)
