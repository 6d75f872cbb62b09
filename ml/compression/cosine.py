"""The paper's sequence compression: drop a frame that is too like the one before it."""

import torch
from torch import Tensor
from torch.nn import functional

from ml.models.padding import Padded


def neighbour_similarity(frames: Padded) -> Tensor:
    """(batch, time): each frame's cosine with the one before it, and -inf for a clip's first."""
    values = frames.values.float()
    similarity = functional.cosine_similarity(values[:, 1:], values[:, :-1], dim=-1).clamp(max=1)
    return functional.pad(similarity, (1, 0), value=-torch.inf)


def drop_similar_frames(frames: Padded, theta: float) -> Padded:
    """(batch, time, width) → (batch, fewer, width), without frames whose similarity exceeds `theta`."""
    kept = (neighbour_similarity(frames) <= theta) & frames.mask()
    lengths = kept.sum(1)
    kept_first = kept.argsort(dim=1, descending=True, stable=True)[:, : int(lengths.max())]
    return Padded(frames.values.take_along_dim(kept_first[:, :, None], dim=1), lengths)


def theta_for_share(similarities: Tensor, share: float) -> float:
    """The θ that keeps about `share` of the frames whose neighbour similarities these are."""
    rank = max(1, round(share * len(similarities)))
    return round(max(-1.0, float(similarities.kthvalue(rank).values)), 6)
