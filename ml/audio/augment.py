"""Random changes to filterbanks that leave their words alone. They draw on torch's seeded generator."""

import torch
from torch import Tensor
from torch.nn import functional

from ml.audio.fbank import FRAMES_PER_SECOND

_MAX_TEMPO_CHANGE = 0.15
_MAX_FREQUENCY_WARP = 0.06
_FREQUENCY_MASKS, _MAX_MASKED_BINS = 2, 12
_TIME_MASKS_PER_SECOND, _MAX_MASKED_FRAMES = 1.0, 10


def augment(features: Tensor) -> Tensor:
    """(frames, bins) → (about as many frames, bins): another tempo and vocal tract, then SpecAugment."""
    return mask_spans(_stretch(features))


def mask_spans(features: Tensor) -> Tensor:
    """SpecAugment: hides some bands and some moments of (frames, bins) behind each bin's mean."""
    frames, bins = features.shape
    time_masks = round(_TIME_MASKS_PER_SECOND * frames / FRAMES_PER_SECOND)
    moments = _random_spans(frames, time_masks, _MAX_MASKED_FRAMES)
    bands = _random_spans(bins, _FREQUENCY_MASKS, _MAX_MASKED_BINS)
    return torch.where(moments[:, None] | bands, features.mean(0), features)


def _stretch(features: Tensor) -> Tensor:
    frames, bins = features.shape
    if frames == 0:
        return features
    tempo, warp = (2 * torch.rand(2) - 1).tolist()
    size = round(frames * (1 + _MAX_TEMPO_CHANGE * tempo)), round(bins * (1 + _MAX_FREQUENCY_WARP * warp))
    stretched = functional.interpolate(features[None, None], size, mode="bilinear")[0, 0]
    return stretched[:, torch.arange(bins).clamp(max=size[1] - 1)]


def _random_spans(size: int, count: int, max_width: int) -> Tensor:
    """(size,): true inside any of `count` spans."""
    widths = torch.rand(count, 1) * max_width
    starts = torch.rand(count, 1) * (size - widths)
    places = torch.arange(size)
    return ((places >= starts) & (places < starts + widths)).any(0)
