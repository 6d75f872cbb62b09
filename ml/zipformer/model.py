"""The Zipformer (Yao et al., arXiv 2310.11230) with a CTC head, a transducer or both."""

import math

import torch
from torch import Tensor, nn

from ml.models.padding import Padded
from ml.zipformer.ctc import BLANK
from ml.zipformer.encoder import Encoder
from ml.zipformer.front_end import FrontEnd
from ml.zipformer.heads import CTC_ONLY, Heads
from ml.zipformer.parts import scaled
from ml.zipformer.shape import ZipformerShape
from ml.zipformer.transducer import Decoder, Joiner

FRAME_SECONDS = 0.04

_BLANK_ODDS = 12
_NEW_PIECE_HANDICAP = 2.0


class Zipformer(nn.Module):
    """A clip's output does not depend on what else is in its batch."""

    def __init__(self, shape: ZipformerShape, vocabulary_size: int, heads: Heads = CTC_ONLY) -> None:
        super().__init__()
        self.shape, self.heads = shape, heads
        self.encoder_embed = FrontEnd(shape, shape.dropout)
        self.encoder = Encoder(shape, shape.dropout)
        if heads.ctc:
            classifier = _favour_blank(nn.Linear(shape.output_width, vocabulary_size))
            self.ctc_output = nn.Sequential(nn.Dropout(shape.dropout), classifier)
        if heads.transducer:
            self.decoder = Decoder(vocabulary_size, heads)
            self.joiner = Joiner(shape.output_width, vocabulary_size, heads)
            _favour_blank(self.joiner.output_linear)
            # The sum of these two is a cheap joiner, which tells training where to run the real one.
            self.simple_am_proj = _favour_blank(scaled(nn.Linear(shape.output_width, vocabulary_size), 0.25))
            self.simple_lm_proj = scaled(nn.Linear(heads.decoder_width, vocabulary_size), 0.25)

    def encode(self, features: Padded) -> Padded:
        """Filterbanks (batch, time, 80) at 100 Hz → frames (batch, about time / 4, width) at 25 Hz."""
        return self.encoder(self.encoder_embed(features))

    def classify(self, frames: Padded) -> Padded:
        """Encoder frames → CTC logits (batch, time, vocabulary)."""
        return Padded(self.ctc_output(frames.values), frames.lengths)

    def expect(self, contexts: Tensor) -> Tensor:
        """The latest pieces (batch, context_size) → the decoder's input to the joiner (batch, width)."""
        return self.joiner.decoder_proj(self.decoder(contexts)[:, 0])

    @torch.no_grad()
    def add_pieces(self, count: int) -> None:
        """Each new piece starts as the mean of the old ones, less likely, so that no transcript changes."""

        def grown(rows: Tensor, shift: float = 0.0) -> nn.Parameter:
            return nn.Parameter(torch.cat([rows, (rows.mean(0) + shift).expand(count, *rows.shape[1:])]))

        classifiers = [self.ctc_output.get_submodule("1")] if self.heads.ctc else []
        if self.heads.transducer:
            classifiers += [self.joiner.output_linear, self.simple_am_proj, self.simple_lm_proj]
            self.decoder.embedding.weight = grown(self.decoder.embedding.weight)
            self.decoder.embedding.num_embeddings += count
        for layer in classifiers:
            assert isinstance(layer, nn.Linear)
            layer.weight, layer.bias = grown(layer.weight), grown(layer.bias, -_NEW_PIECE_HANDICAP)
            layer.out_features += count


def _favour_blank(classifier: nn.Linear) -> nn.Linear:
    """Most frames are blank. Left to learn that, the encoder ignores its input for many epochs."""
    nn.init.constant_(classifier.bias[BLANK], math.log(_BLANK_ODDS * classifier.out_features))
    return classifier
