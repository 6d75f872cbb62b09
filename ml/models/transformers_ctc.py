"""Any transformers CTC model, such as wav2vec 2.0, as an anchor or a baseline."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from transformers import AutoFeatureExtractor, AutoModelForCTC, AutoTokenizer

from ml.audio.fbank import RATE_HZ
from ml.audio.speech import Speech
from ml.models.device import best_device
from ml.models.hub import INSTALLED_CODE_ONLY

_MIN_SAMPLES = RATE_HZ // 10  # its convolutions need a few windows


@dataclass(frozen=True)
class CtcRecogniser:
    model: Any
    extractor: Any
    tokeniser: Any
    max_seconds: float = 30.0

    @classmethod
    def load(cls, folder: Path) -> "CtcRecogniser":
        model = AutoModelForCTC.from_pretrained(folder, dtype="float32", **INSTALLED_CODE_ONLY)
        model.to(best_device())
        return cls(model, AutoFeatureExtractor.from_pretrained(folder), AutoTokenizer.from_pretrained(folder))

    def transcribe_batch(self, batch: Speech) -> list[str]:
        """One clip at a time: many of these models normalise over time, so padding would change the text."""
        return [
            self._transcribe(np.pad(clip, (0, max(0, _MIN_SAMPLES - len(clip))))) for clip in batch.samples()
        ]

    def _transcribe(self, samples: np.ndarray) -> str:
        inputs = self.extractor(samples, sampling_rate=RATE_HZ, return_tensors="pt").to(self.model.device)
        # Skipping special tokens could drop the blanks first, and so merge double letters.
        text: str = self.tokeniser.decode(self.model(**inputs).logits[0].argmax(-1))
        for mark in self.tokeniser.all_special_tokens:
            text = text.replace(mark, "")
        return text
