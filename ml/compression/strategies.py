"""The rules that shorten a sequence of encoder frames. With each, a higher θ keeps more of them.

A rule gives every frame its slot in the shorter sequence, (batch, time), or `DROPPED`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from ml.compression.frames import CONVOLUTION_STRIDE, DROPPED
from ml.zipformer.ctc import BLANK
from ml.zipformer.encoded import Encoded

CONVOLUTION = "convolution"

_BISECTIONS = 20


def drop_similar_frames(encoded: Encoded, theta: float) -> Tensor:
    """The paper's rule: a frame goes if its cosine with the one before it exceeds θ."""
    values = encoded.frames.values
    similarity = functional.cosine_similarity(values[:, 1:], values[:, :-1], dim=-1).clamp(max=1)
    return _numbered(functional.pad(similarity <= theta, (1, 0), value=True))


def merge_similar_frames(encoded: Encoded, theta: float) -> Tensor:
    """A run of frames becomes its mean. Each is compared with the run's first, so a slow glide ends it."""
    directions = functional.normalize(encoded.frames.values, dim=-1).unbind(1)
    first, starts = directions[0], [torch.zeros_like(encoded.frames.lengths, dtype=torch.bool)]
    for frame in directions[1:]:
        starts.append((frame * first).sum(-1).clamp(max=1) <= theta)
        first = frame.where(starts[-1][:, None], first)
    return torch.stack(starts, dim=1).cumsum(1)


def keep_token_frames(encoded: Encoded, theta: float) -> Tensor:
    """Keeps the frames in which the Zipformer writes a piece, and those of which it is less sure than θ."""
    pieces, confidences = encoded.alignment
    kept = ((pieces != BLANK) | (confidences < theta)) & encoded.frames.mask()
    kept[:, 0] |= ~kept.any(1)
    return _numbered(kept)


def fixed_windows(encoded: Encoded, theta: float) -> Tensor:
    """What the convolutional downsampler reads for each of its frames."""
    real = encoded.frames.mask()
    return torch.arange(real.shape[1], device=real.device).expand_as(real) // CONVOLUTION_STRIDE


STRATEGIES: dict[str, Callable[[Encoded, float], Tensor]] = {
    "cosine": drop_similar_frames,
    "merge": merge_similar_frames,
    "tokens": keep_token_frames,
    CONVOLUTION: fixed_windows,
}


@dataclass(frozen=True)
class Compression:
    strategy: str
    theta: float | None = None  # the convolution has none

    def slots(self, encoded: Encoded) -> Tensor:
        return STRATEGIES[self.strategy](encoded, self.theta or 0.0).where(encoded.frames.mask(), DROPPED)

    def kept_share(self, batches: Sequence[Encoded]) -> float:
        kept = sum(int((self.slots(batch).amax(1) + 1).sum()) for batch in batches)
        return kept / sum(int(batch.frames.lengths.sum()) for batch in batches)


def calibrated(strategy: str, share: float, batches: Sequence[Encoded]) -> Compression:
    """At about the lowest θ that keeps `share` of these frames."""
    low, high = -1.0, 1.0
    for _ in range(_BISECTIONS):
        middle = round((low + high) / 2, 6)
        low, high = (
            (middle, high) if Compression(strategy, middle).kept_share(batches) < share else (low, middle)
        )
    return Compression(strategy, high)


def _numbered(kept: Tensor) -> Tensor:
    return (kept.cumsum(1) - 1).where(kept, DROPPED)
