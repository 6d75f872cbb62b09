"""Whisper pads every clip to 30 s. Once tuned to it, it hears a clip in a window that just holds it."""

from typing import Any

import numpy as np
from torch import Tensor
from transformers import WhisperFeatureExtractor

from ml.audio.fbank import RATE_HZ
from ml.audio.speech import Speech

POSITIONS_PER_SECOND = 50

_MARGIN_SECONDS = 0.25  # of silence, which tells the decoder that the speech has ended


def windows(seconds: np.ndarray, longest: int, fitted: bool) -> np.ndarray:
    """Each clip's window, in whole seconds. It owes nothing to the other clips."""
    wanted = np.ceil(seconds + _MARGIN_SECONDS) if fitted else np.full(len(seconds), longest)
    return wanted.clip(max=longest).astype(int)


def log_mels(extractor: WhisperFeatureExtractor, batch: Speech, window: int) -> Tensor:
    """(batch, bins, the window's frames). The extractor cuts what is longer, so callers must not let it."""
    padded = extractor(
        batch.samples(), sampling_rate=RATE_HZ, max_length=window * RATE_HZ, return_tensors="pt"
    )
    mels: Tensor = padded.input_features
    return mels


def encode(model: Any, mels: Tensor) -> Any:
    """transformers' encoder takes one length alone, so it is told for a moment that this is the one."""
    encoder = model.get_encoder()
    whole = encoder.embed_positions.num_embeddings
    try:
        encoder.config.max_source_positions = encoder.embed_positions.num_embeddings = mels.shape[2] // 2
        return encoder(mels.to(model.device, model.dtype))
    finally:
        encoder.config.max_source_positions = encoder.embed_positions.num_embeddings = whole
