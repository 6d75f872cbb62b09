"""Kaldi-compatible log-mel filterbanks, with the options that icefall and sherpa-onnx use."""

import functools

import numpy as np
import torch
from torch import Tensor

RATE_HZ = 16_000
MEL_BINS = 80
FRAMES_PER_SECOND = 100

_SHIFT_SAMPLES = RATE_HZ // FRAMES_PER_SECOND
_WINDOW_SAMPLES = 400
_FFT_SAMPLES = 512
_LOW_HZ, _HIGH_HZ = 20.0, 7_600.0
_PRE_EMPHASIS = 0.97


def filterbank(samples: np.ndarray) -> Tensor:
    """16 kHz samples in [-1, 1] → (frames, MEL_BINS), one frame centred on every 10 ms."""
    frame_count = (len(samples) + _SHIFT_SAMPLES // 2) // _SHIFT_SAMPLES
    if frame_count == 0:
        return torch.empty(0, MEL_BINS)
    overhang = (_WINDOW_SAMPLES - _SHIFT_SAMPLES) // 2
    mirrored = np.pad(samples.astype(np.float32), (overhang, _WINDOW_SAMPLES), mode="symmetric")
    frames = torch.from_numpy(mirrored).unfold(0, _WINDOW_SAMPLES, _SHIFT_SAMPLES)[:frame_count]
    frames = frames - frames.mean(1, keepdim=True)
    frames = frames - _PRE_EMPHASIS * torch.cat([frames[:, :1], frames[:, :-1]], dim=1)
    spectrum = torch.fft.rfft(frames * _povey_window(), n=_FFT_SAMPLES)
    power = spectrum.real.square() + spectrum.imag.square()
    return (power @ _mel_filters()).clamp_(min=torch.finfo(torch.float32).eps).log_()


@functools.cache
def _povey_window() -> Tensor:
    return torch.hann_window(_WINDOW_SAMPLES, periodic=False).pow(0.85)


@functools.cache
def _mel_filters() -> Tensor:
    """(FFT bins, MEL_BINS): triangles that are evenly spaced, and linear, on the mel scale."""

    def mel(hertz: np.ndarray) -> np.ndarray:
        return 1127.0 * np.log1p(hertz / 700.0)

    low, high = mel(np.array([_LOW_HZ, _HIGH_HZ]))
    edges, spacing = np.linspace(low, high, MEL_BINS + 2, retstep=True)
    bins = mel(np.fft.rfftfreq(_FFT_SAMPLES, 1 / RATE_HZ))
    triangles = 1 - np.abs(bins[:, None] - edges[None, 1:-1]) / spacing
    return torch.from_numpy(triangles.clip(min=0)).float()
