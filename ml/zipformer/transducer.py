"""The transducer's decoder and joiner. Parameters keep icefall's names, so that its weights load."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ml.zipformer.ctc import BLANK
from ml.zipformer.heads import Heads
from ml.zipformer.parts import scaled

NO_PIECE = -1
"""Fills the decoder's context before the start of a text."""

_GROUP_WIDTH = 4


class Decoder(nn.Module):
    """Sums up the latest few pieces. It has no other state."""

    def __init__(self, vocabulary_size: int, heads: Heads) -> None:
        super().__init__()
        width, self.context_size = heads.decoder_width, heads.context_size
        self.embedding = nn.Embedding(vocabulary_size, width)
        if self.context_size > 1:
            self.conv = nn.Conv1d(width, width, self.context_size, groups=width // _GROUP_WIDTH, bias=False)

    def start(self, batch: int) -> Tensor:
        """(batch, context_size): the context of an empty text."""
        context = [NO_PIECE] * (self.context_size - 1) + [BLANK]
        return torch.tensor(context, device=self.embedding.weight.device).repeat(batch, 1)

    def forward(self, pieces: Tensor) -> Tensor:
        """(batch, n) → (batch, n - context_size + 1, width): a state for each whole context."""
        embedded = self.embedding(pieces.clamp(min=0)) * (pieces != NO_PIECE)[:, :, None]
        if self.context_size == 1:
            return embedded
        if pieces.shape[1] > self.context_size:
            return functional.relu(self.conv(embedded.transpose(1, 2))).transpose(1, 2)
        # A search asks for one state at a time, and a convolution's set-up would cost more than its work.
        groups = embedded.transpose(1, 2).reshape(-1, self.conv.groups, 1, _GROUP_WIDTH * self.context_size)
        products = groups * self.conv.weight.view(self.conv.groups, _GROUP_WIDTH, -1)
        return functional.relu(products.sum(-1)).view(-1, 1, self.conv.out_channels)


class Joiner(nn.Module):
    def __init__(self, encoder_width: int, vocabulary_size: int, heads: Heads) -> None:
        super().__init__()
        self.encoder_proj = scaled(nn.Linear(encoder_width, heads.joiner_width), 0.25)
        self.decoder_proj = scaled(nn.Linear(heads.decoder_width, heads.joiner_width), 0.25)
        self.output_linear = nn.Linear(heads.joiner_width, vocabulary_size)

    def forward(self, heard: Tensor, expected: Tensor) -> Tensor:
        """The outputs of `encoder_proj` and `decoder_proj`, (…, width) → logits (…, vocabulary)."""
        return self.output_linear((heard + expected).tanh())
