"""Random changes to filterbanks that leave their words alone. They draw on torch's seeded generator."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

from ml.audio.fbank import FRAMES_PER_SECOND

Augment: TypeAlias = bool | Literal["strong"]


class _Strength(NamedTuple):
    tempo_change: float
    frequency_warp: float
    masked_bins: int
    time_masks_per_second: float


_STRENGTHS: dict[Augment, _Strength] = {
    True: _Strength(0.15, 0.06, 12, 1),
    "strong": _Strength(0.2, 0.12, 22, 2),
}
_FREQUENCY_MASKS, _MAX_MASKED_FRAMES = 2, 10


def augment(clips: Sequence[Tensor], how: Augment) -> list[Tensor]:
    """Each (frames, bins) → (about as many frames, bins): another tempo and vocal tract, then SpecAugment.

    The clips share their tempo, so that those of like length stay so, and little of a batch is padding.
    """
    if not how:
        return list(clips)
    strength = _STRENGTHS[how]
    tempo = _around_one(strength.tempo_change)
    return [mask_spans(_stretch(clip, tempo, _around_one(strength.frequency_warp)), how) for clip in clips]


def mask_spans(features: Tensor, how: Augment) -> Tensor:
    """SpecAugment: hides some bands and some moments of (frames, bins) behind each bin's mean."""
    (frames, bins), strength = features.shape, _STRENGTHS[how]
    time_masks = round(strength.time_masks_per_second * frames / FRAMES_PER_SECOND)
    moments = _random_spans(frames, time_masks, _MAX_MASKED_FRAMES)
    bands = _random_spans(bins, _FREQUENCY_MASKS, strength.masked_bins)
    return torch.where((moments[:, None] | bands).to(features.device), features.mean(0), features)


def _around_one(reach: float) -> float:
    return 1 + reach * (2 * torch.rand(()).item() - 1)


def _stretch(features: Tensor, tempo: float, warp: float) -> Tensor:
    frames, bins = features.shape
    if frames == 0:
        return features
    size = round(frames * tempo), round(bins * warp)
    stretched = functional.interpolate(features[None, None], size, mode="bilinear")[0, 0]
    return stretched[:, torch.arange(bins).clamp(max=size[1] - 1)]


def _random_spans(size: int, count: int, max_width: int) -> Tensor:
    """(size,): true inside any of `count` spans."""
    widths = torch.rand(count, 1) * max_width
    starts = torch.rand(count, 1) * (size - widths)
    places = torch.arange(size)
    return ((places >= starts) & (places < starts + widths)).any(0)
