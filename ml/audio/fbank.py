"""Kaldi-compatible log-mel filterbanks, with the options that icefall and sherpa-onnx use."""

import functools
from itertools import pairwise, starmap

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
_LEAST_ENERGY = np.finfo(np.float32).eps
_BAND_EDGES = (0, 48, 64, MEL_BINS)


def filterbank(samples: np.ndarray) -> Tensor:
    """16 kHz samples in [-1, 1] → (frames, MEL_BINS), one frame centred on every 10 ms.

    NumPy takes the views, since every PyTorch call gives up the GIL, and threads then queue for it.
    """
    count = frame_count(len(samples))
    if count == 0:
        return torch.empty(0, MEL_BINS)
    mirrored = _mirrored(samples.astype(np.float32, copy=False))
    # Kaldi emphasises each frame apart, which differs only in its first sample, where the window is zero.
    emphasised = mirrored[:-1] * np.float32(-_PRE_EMPHASIS)
    emphasised += mirrored[1:]
    sums = _frames(mirrored[1:], count, _WINDOW_SAMPLES).sum(1, keepdim=True)
    frames = _frames(emphasised, count, _FFT_SAMPLES).sub(sums, alpha=(1 - _PRE_EMPHASIS) / _WINDOW_SAMPLES)
    # NumPy's magnitudes and logarithms are three times as fast as PyTorch's.
    power = np.abs(torch.fft.rfft(frames.mul_(_povey_window())).numpy())
    power *= power
    energies = np.empty((count, MEL_BINS), np.float32)
    for heard, filters, weights in _mel_bands():
        torch.mm(torch.from_numpy(power[:, heard]), weights, out=torch.from_numpy(energies[:, filters]))
    return torch.from_numpy(np.log(np.maximum(energies, _LEAST_ENERGY, out=energies), out=energies))


def frame_count(samples: int) -> int:
    return (samples + _SHIFT_SAMPLES // 2) // _SHIFT_SAMPLES


def _mirrored(samples: np.ndarray) -> np.ndarray:
    """With what the first and last frames overhang, and one more sample in front for the emphasis."""
    before = (_WINDOW_SAMPLES - _SHIFT_SAMPLES) // 2 + 1
    if len(samples) < _FFT_SAMPLES:
        return np.pad(samples, (before, _FFT_SAMPLES), "symmetric")
    return np.concatenate([samples[:before][::-1], samples, samples[-_FFT_SAMPLES:][::-1]])


def _frames(signal: np.ndarray, count: int, width: int) -> Tensor:
    strides = (_SHIFT_SAMPLES * signal.itemsize, signal.itemsize)
    return torch.from_numpy(np.ndarray((count, width), signal.dtype, signal, strides=strides))


@functools.cache
def _povey_window() -> Tensor:
    window = torch.hann_window(_WINDOW_SAMPLES, periodic=False).pow(0.85)
    return functional.pad(window, (0, _FFT_SAMPLES - _WINDOW_SAMPLES))


@functools.cache
def _mel_bands() -> list[tuple[slice, slice, Tensor]]:
    """For each group of filters: the only FFT bins that it hears, its mel bins, and its weights."""
    weights, bands = _mel_filters(), []
    for filters in starmap(slice, pairwise(_BAND_EDGES)):
        bins = weights[:, filters].any(1).nonzero()
        heard = slice(int(bins[0]), int(bins[-1]) + 1)
        bands.append((heard, filters, weights[heard, filters].contiguous()))
    return bands


def _mel_filters() -> Tensor:
    """(FFT bins, MEL_BINS): triangles that are evenly spaced, and linear, on the mel scale."""

    def mel(hertz: np.ndarray) -> np.ndarray:
        return 1127.0 * np.log1p(hertz / 700.0)

    low, high = mel(np.array([_LOW_HZ, _HIGH_HZ]))
    edges, spacing = np.linspace(low, high, MEL_BINS + 2, retstep=True)
    bins = mel(np.fft.rfftfreq(_FFT_SAMPLES, 1 / RATE_HZ))
    triangles = 1 - np.abs(bins[:, None] - edges[None, 1:-1]) / spacing
    return torch.from_numpy(triangles.clip(min=0)).float()
