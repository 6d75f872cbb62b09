"""The Zipformer (Yao et al., arXiv 2310.11230) with a CTC head."""

import math

from torch import nn

from ml.models.padding import Padded
from ml.zipformer.ctc import BLANK
from ml.zipformer.encoder import Encoder
from ml.zipformer.front_end import FrontEnd
from ml.zipformer.shape import ZipformerShape

_DROPOUT = 0.1
_BLANK_ODDS = 12


class Zipformer(nn.Module):
    """A clip's output does not depend on what else is in its batch."""

    def __init__(self, shape: ZipformerShape, vocabulary_size: int) -> None:
        super().__init__()
        self.shape = shape
        self.encoder_embed = FrontEnd(shape, _DROPOUT)
        self.encoder = Encoder(shape, _DROPOUT)
        classifier = nn.Linear(shape.output_width, vocabulary_size)
        # Most frames are blank. Left to learn that, the encoder ignores its input for many epochs.
        nn.init.constant_(classifier.bias[BLANK], math.log(_BLANK_ODDS * vocabulary_size))
        self.ctc_output = nn.Sequential(nn.Dropout(_DROPOUT), classifier)

    def encode(self, features: Padded) -> Padded:
        """Filterbanks (batch, time, 80) at 100 Hz → frames (batch, about time / 4, width) at 25 Hz."""
        return self.encoder(self.encoder_embed(features))

    def classify(self, frames: Padded) -> Padded:
        """Encoder frames → CTC logits (batch, time, vocabulary)."""
        return Padded(self.ctc_output(frames.values), frames.lengths)
