"""Whisper pads every clip to 30 s. Once tuned to it, it hears a clip in a window that just holds it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers import WhisperFeatureExtractor

from ml.audio.fbank import RATE_HZ
from ml.audio.speech import Speech
from ml.models.device import best_device
from ml.models.padding import Padded

POSITIONS_PER_SECOND = 50

_MARGIN_SECONDS = 0.25  # of silence, which tells the decoder that the speech has ended
_RANGE_BELS = 8


def windows(seconds: np.ndarray, longest: int, fitted: bool) -> np.ndarray:
    """Each clip's window, in whole seconds. It owes nothing to the other clips."""
    wanted = np.ceil(seconds + _MARGIN_SECONDS) if fitted else np.full(len(seconds), longest)
    return wanted.clip(max=longest).astype(int)


def log_mels(extractor: WhisperFeatureExtractor, batch: Speech, window: int) -> Tensor:
    """(batch, bins, the window's frames), as the extractor gives them. It cuts what is longer.

    The extractor itself would pad on the CPU, and copy the result back from a GPU.
    """
    device = best_device()
    samples = Padded.of([torch.tensor(clip, dtype=torch.float32) for clip in batch.samples()]).values
    samples = functional.pad(samples.to(device), (0, window * RATE_HZ - samples.shape[1]))
    taper = torch.hann_window(extractor.n_fft, device=device)
    spectra = torch.stft(samples, extractor.n_fft, extractor.hop_length, window=taper, return_complex=True)
    filters = torch.from_numpy(extractor.mel_filters).to(samples)
    logs = (filters.T @ spectra[..., :-1].abs().square().contiguous()).clamp(min=1e-10).log10()
    return (logs.maximum(logs.amax((1, 2), keepdim=True) - _RANGE_BELS) + 4) / 4


def encode(model: Any, mels: Tensor) -> Any:
    """transformers' encoder takes one length alone, so it is told for a moment that this is the one."""
    encoder = model.get_encoder()
    whole = encoder.embed_positions.num_embeddings
    try:
        encoder.config.max_source_positions = encoder.embed_positions.num_embeddings = mels.shape[2] // 2
        return encoder(mels.to(model.device, model.dtype))
    finally:
        encoder.config.max_source_positions = encoder.embed_positions.num_embeddings = whole
