"""One Zipformer layer."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ml.zipformer.attention import AttentionWeights, NonlinearAttention, SelfAttention
from ml.zipformer.parts import BiasNorm, Bypass, scaled, swoosh_l, swoosh_r
from ml.zipformer.shape import ZipformerShape


class FeedForward(nn.Module):
    def __init__(self, width: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.in_proj = nn.Linear(width, hidden)
        self.out_proj = scaled(nn.Linear(hidden, width), 0.1)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        hidden = swoosh_l(self.in_proj(x))
        if self.training:  # a channel is dropped for a whole clip, since neighbouring frames are alike
            hidden = hidden * self.dropout(hidden.new_ones(len(hidden), 1, hidden.shape[2]))
        return self.out_proj(hidden)


class Depthwise(nn.Conv1d):
    """Runs on (batch, time, width) as it lies, as a thin image: seven times as fast on a CPU."""

    def __init__(self, width: int, kernel: int) -> None:
        super().__init__(width, width, kernel, padding=kernel // 2, groups=width)

    def forward(self, x: Tensor) -> Tensor:
        # A row of pixels is twice as fast as a column, and its gradients take three times as long.
        reach = self.kernel_size[0] // 2
        thin, padding = (2, (reach, 0)) if torch.is_grad_enabled() else (1, (0, reach))
        image, weight = x.unsqueeze(thin).permute(0, 3, 1, 2), self.weight.unsqueeze(thin + 1)
        mixed = functional.conv2d(image, weight, self.bias, padding=padding, groups=self.groups)
        return mixed.permute(0, 2, 3, 1).squeeze(thin)


class Convolution(nn.Module):
    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.in_proj = nn.Linear(width, 2 * width)
        self.depthwise_conv = Depthwise(width, kernel)
        self.out_proj = scaled(nn.Linear(width, width), 0.05)

    def forward(self, x: Tensor, real: Tensor) -> Tensor:
        gated = functional.glu(self.in_proj(x)) * real[:, :, None]
        return self.out_proj(swoosh_r(self.depthwise_conv(gated)))


class ZipformerLayer(nn.Module):
    def __init__(self, shape: ZipformerShape, stack: int, dropout: float) -> None:
        super().__init__()
        width, heads, hidden = shape.width[stack], shape.heads[stack], shape.feedforward[stack]
        self.self_attn_weights = AttentionWeights(width, heads, shape)
        self.feed_forward1 = FeedForward(width, hidden * 3 // 4, dropout)
        self.nonlin_attention = NonlinearAttention(width)
        self.self_attn1 = SelfAttention(width, heads, shape.value_head_width)
        self.conv_module1 = Convolution(width, shape.kernel[stack])
        self.feed_forward2 = FeedForward(width, hidden, dropout)
        self.bypass_mid = Bypass(width)
        self.self_attn2 = SelfAttention(width, heads, shape.value_head_width)
        self.conv_module2 = Convolution(width, shape.kernel[stack])
        self.feed_forward3 = FeedForward(width, hidden * 5 // 4, dropout)
        self.before_norm = nn.Identity()  # a place for a regulariser to watch
        self.norm = BiasNorm(width)
        self.bypass = Bypass(width)

    def forward(self, frames: Tensor, positions: Tensor, real: Tensor) -> Tensor:
        """(batch, time, width) → the same. `real` is (batch, time), false on padding."""
        weights = self.self_attn_weights(frames, positions, real)
        x = frames + self.feed_forward1(frames)
        x = x + self.nonlin_attention(x, weights)
        x = x + self.self_attn1(x, weights)
        x = x + self.conv_module1(x, real)
        x = self.bypass_mid(frames, x + self.feed_forward2(x))
        x = x + self.self_attn2(x, weights)
        x = x + self.conv_module2(x, real)
        return self.bypass(frames, self.norm(self.before_norm(x + self.feed_forward3(x))))
