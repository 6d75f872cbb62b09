"""A loss that teaches the adapter to speak in the LLM's own embeddings, without running the LLM.

Without hints, a few hours of speech are too little for the LLM's loss alone to find that mapping.
"""

import torch
from torch import Tensor
from torch.nn import functional

from ml.compression.frames import pool_pieces
from ml.models.padding import Padded
from ml.speech_llm.hints import piece_embeddings
from ml.speech_llm.recogniser import SpeechLlm
from ml.zipformer.ctc import BLANK
from ml.zipformer.encoded import Encoded

_SHARPNESS = 10.0
_BLANK_WEIGHT = 0.3
_STRAYING_WEIGHT = 2.0


class AlignmentLoss:
    """Draws each frame to the LLM's embedding of the piece that the Zipformer hears in it."""

    def __init__(self, model: SpeechLlm) -> None:
        self.compression, self.scale = model.compression, model.projector.scale
        self.targets = piece_embeddings(model.zipformer, model.backbone) / self.scale

    def distances(self, embeddings: Tensor) -> Tensor:
        """(frames, width) → (frames, pieces): the mean squared difference from each piece's embedding."""
        x, targets = embeddings / self.scale, self.targets
        return (x.square().sum(-1, keepdim=True) - 2 * x @ targets.T + targets.square().sum(-1)) / x.shape[-1]

    def __call__(self, encoded: Encoded, embeddings: Padded) -> Tensor:
        """Takes encoder frames, and an embedding for each that compression leaves."""
        real, heard = embeddings.mask(), encoded.heard_pieces
        if self.compression:
            heard = pool_pieces(heard, self.compression.slots(encoded))
        heard = heard[real]
        distances = self.distances(embeddings.values[real])
        # Nearness alone would blur pieces whose embeddings are close, so the right one must be nearest too.
        confusion = functional.cross_entropy(-_SHARPNESS * distances, heard, reduction="none")
        straying = distances.gather(1, heard[:, None])[:, 0]
        weights = torch.where(heard == BLANK, _BLANK_WEIGHT, 1.0)
        return ((_STRAYING_WEIGHT * straying + confusion) * weights).sum() / weights.sum()
