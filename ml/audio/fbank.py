"""Kaldi-compatible log-mel filterbanks, with the options that icefall and sherpa-onnx use."""

import functools

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

RATE_HZ = 16_000
MEL_BINS = 80
FRAMES_PER_SECOND = 100

_SHIFT_SAMPLES = RATE_HZ // FRAMES_PER_SECOND
_WINDOW_SAMPLES = 400
_FFT_SAMPLES = 512
_LOW_HZ, _HIGH_HZ = 20.0, 7_600.0
_PRE_EMPHASIS = 0.97
_BAND_FILTERS = [48, 16, 16]


def filterbank(samples: np.ndarray) -> Tensor:
    """16 kHz samples in [-1, 1] → (frames, MEL_BINS), one frame centred on every 10 ms."""
    frame_count = (len(samples) + _SHIFT_SAMPLES // 2) // _SHIFT_SAMPLES
    if frame_count == 0:
        return torch.empty(0, MEL_BINS)
    overhang = (_WINDOW_SAMPLES - _SHIFT_SAMPLES) // 2
    mirrored = np.pad(samples.astype(np.float32, copy=False), (overhang + 1, _WINDOW_SAMPLES), "symmetric")
    # Kaldi emphasises each frame apart, which differs only in its first sample, where the window is zero.
    emphasised = mirrored[1:] - np.float32(_PRE_EMPHASIS) * mirrored[:-1]
    plain, frames = (
        torch.from_numpy(signal).unfold(0, _WINDOW_SAMPLES, _SHIFT_SAMPLES)[:frame_count]
        for signal in (mirrored[1:], emphasised)
    )
    padded = torch.zeros(frame_count, _FFT_SAMPLES)
    offsets = plain.mean(1, keepdim=True)
    torch.sub(frames, offsets, alpha=1 - _PRE_EMPHASIS, out=padded[:, :_WINDOW_SAMPLES])
    spectrum = torch.fft.rfft(padded.mul_(_povey_window()))
    # NumPy's magnitudes and logarithms are three times as fast as PyTorch's.
    power = torch.from_numpy(np.abs(spectrum.numpy())).square_()
    energies = torch.cat([power[:, bins] @ filters for bins, filters in _mel_bands()], dim=1)
    return torch.from_numpy(np.log(energies.clamp_(min=torch.finfo(torch.float32).eps).numpy()))


@functools.cache
def _povey_window() -> Tensor:
    window = torch.hann_window(_WINDOW_SAMPLES, periodic=False).pow(0.85)
    return functional.pad(window, (0, _FFT_SAMPLES - _WINDOW_SAMPLES))


@functools.cache
def _mel_bands() -> list[tuple[slice, Tensor]]:
    """The filters in groups, each with the only FFT bins that it hears."""
    groups = _mel_filters().split(_BAND_FILTERS, dim=1)
    spans = [slice(int(heard[0]), int(heard[-1]) + 1) for heard in (one.any(1).nonzero() for one in groups)]
    return [(span, group[span].contiguous()) for span, group in zip(spans, groups, strict=True)]


def _mel_filters() -> Tensor:
    """(FFT bins, MEL_BINS): triangles that are evenly spaced, and linear, on the mel scale."""

    def mel(hertz: np.ndarray) -> np.ndarray:
        return 1127.0 * np.log1p(hertz / 700.0)

    low, high = mel(np.array([_LOW_HZ, _HIGH_HZ]))
    edges, spacing = np.linspace(low, high, MEL_BINS + 2, retstep=True)
    bins = mel(np.fft.rfftfreq(_FFT_SAMPLES, 1 / RATE_HZ))
    triangles = 1 - np.abs(bins[:, None] - edges[None, 1:-1]) / spacing
    return torch.from_numpy(triangles.clip(min=0)).float()
