"""The Transformer adapter and the projector, which turn encoder frames into LLM embeddings."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ml.models.padding import Padded
from ml.speech_llm.settings import AdapterShape

_DROPOUT = 0.1
_HUSHED_SHARE = 0.1


class AdapterLayer(nn.Module):
    def __init__(self, width: int, shape: AdapterShape) -> None:
        super().__init__()
        self.heads = shape.heads
        inner = shape.heads * max(1, width // shape.heads)
        self.attention_in = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * inner))
        self.attention_out = nn.Linear(inner, width)
        hidden = shape.expansion * width
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width)
        )
        self.dropout = nn.Dropout(_DROPOUT)

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        query, key, value = self.attention_in(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(query, key, value, bias)
        x = x + self.dropout(self.attention_out(mixed.transpose(1, 2).flatten(2)))
        return x + self.dropout(self.feed_forward(x))


class Adapter(nn.Module):
    def __init__(self, width: int, shape: AdapterShape) -> None:
        super().__init__()
        self.shape = shape
        self.input_norm = nn.LayerNorm(width)
        self.layers = nn.ModuleList(AdapterLayer(width, shape) for _ in range(shape.layers))
        self.output_norm = nn.LayerNorm(width)

    def forward(self, frames: Padded) -> Tensor:
        """(batch, time, width) → the same."""
        nearness = _nearness(frames.values.shape[1], self.shape.heads, frames.values.device)
        bias = nearness.masked_fill(~frames.mask()[:, None, None, :], -torch.inf)
        x = self.input_norm(frames.values)
        for layer in self.layers:
            x = layer(x, bias)
        return self.output_norm(x)


def _nearness(time: int, heads: int, device: torch.device) -> Tensor:
    """(heads, time, time): ALiBi, leaning back in even heads and ahead in odd ones so that order shows."""
    steps = torch.arange(time, device=device)
    head = torch.arange(heads, device=device)[:, None, None]
    offset = (steps - steps[:, None]) * (1 - 2 * (head % 2))
    return -(0.5 ** (1 + 2 * (head // 2))) * (offset.abs() + offset.clamp(min=0) * 3)


class Projector(nn.Module):
    def __init__(self, width: int, embeddings: Tensor) -> None:
        super().__init__()
        self.linear = nn.Linear(width, embeddings.shape[1])
        # LLMs' embeddings differ in size a hundredfold; with this, one learning rate serves them all.
        self.scale: Tensor
        self.register_buffer("scale", embeddings.detach().std().float())

    @torch.no_grad()
    def hush(self) -> None:
        """Makes a new one's output small beside the hints that it is added to."""
        self.linear.weight.mul_(_HUSHED_SHARE)
        self.linear.bias.zero_()

    def forward(self, x: Tensor) -> Tensor:
        return self.linear(x) * self.scale
