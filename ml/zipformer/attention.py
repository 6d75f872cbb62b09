"""Attention weights that a layer computes once, and the two kinds of module that share them."""

import math

import torch
from torch import Tensor, nn

from ml.zipformer.parts import scaled
from ml.zipformer.shape import ZipformerShape


def relative_positions(time: int, width: int, device: torch.device) -> Tensor:
    """(2·time, width): an encoding of each offset that tells near ones apart better than far ones."""
    offsets = torch.arange(1 - time, time + 1, device=device, dtype=torch.float32)[:, None]
    knee = math.sqrt(width)
    compressed = knee * offsets.sign() * (offsets.abs() / knee).log1p()
    angles = (compressed * (2 * math.pi / width)).atan() * torch.arange(1, width // 2 + 1, device=device)
    waves = torch.stack([angles.cos(), angles.sin()], dim=-1).flatten(1)
    return torch.cat([waves[:, :-1], torch.ones_like(offsets)], dim=1)  # the last channel acts as a bias


def _by_head(x: Tensor, heads: int) -> Tensor:
    """(batch, time, width) → (batch, heads, time, width / heads)."""
    return x.unflatten(2, (heads, -1)).transpose(1, 2)


def _by_pair(by_offset: Tensor, time: int) -> Tensor:
    """(…, time, 2·time) → (…, time, time). Read as rows one shorter, each is shifted by one, with no copy."""
    return by_offset.flatten(2)[:, :, time - 1 : -1].unflatten(2, (time, -1))[..., :time]


class AttentionWeights(nn.Module):
    def __init__(self, width: int, heads: int, shape: ZipformerShape) -> None:
        super().__init__()
        self.heads = heads
        content, position = heads * shape.query_head_width, heads * shape.position_head_width
        self.sizes = [content, content, position]
        self.in_proj = scaled(nn.Linear(width, sum(self.sizes)), shape.query_head_width**-0.25)
        self.linear_pos = scaled(nn.Linear(shape.position_width, position, bias=False), 0.05)

    def forward(self, x: Tensor, positions: Tensor, real: Tensor) -> Tensor:
        """(batch, time, width) → (batch, heads, time, time), with no weight on padding."""
        query, key, position_query = (
            _by_head(part, self.heads) for part in self.in_proj(x).split(self.sizes, dim=-1)
        )
        position_key = self.linear_pos(positions).unflatten(1, (self.heads, -1)).permute(1, 2, 0)
        scores = query @ key.transpose(2, 3) + _by_pair(position_query @ position_key, real.shape[1])
        return scores.masked_fill_(~real[:, None, None, :], -math.inf).softmax(-1)


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int, value_head_width: int) -> None:
        super().__init__()
        self.heads = heads
        self.in_proj = nn.Linear(width, heads * value_head_width)
        self.out_proj = scaled(nn.Linear(heads * value_head_width, width), 0.05)

    def forward(self, x: Tensor, weights: Tensor) -> Tensor:
        values = _by_head(self.in_proj(x), self.heads)
        return self.out_proj((weights @ values).transpose(1, 2).flatten(2))


class NonlinearAttention(nn.Module):
    """Mixes gated frames over time with the first head's weights, then gates the result."""

    def __init__(self, width: int) -> None:
        super().__init__()
        hidden = 3 * width // 4
        self.in_proj = nn.Linear(width, 3 * hidden)
        self.out_proj = scaled(nn.Linear(hidden, width), 0.05)

    def forward(self, x: Tensor, weights: Tensor) -> Tensor:
        input_gate, values, output_gate = self.in_proj(x).split([self.out_proj.in_features] * 3, dim=-1)
        return self.out_proj((weights[:, 0] @ (values * input_gate.tanh())) * output_gate)
