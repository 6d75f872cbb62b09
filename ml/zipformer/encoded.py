"""A batch's encoder frames, and what the Zipformer makes of them. Nothing is computed twice."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from ml.audio.augment import Augment
from ml.audio.speech import Speech
from ml.models.padding import Padded
from ml.zipformer.ctc import BLANK
from ml.zipformer.recogniser import ZipformerRecogniser
from ml.zipformer.search import Alignment


@dataclass(frozen=True)
class Encoded:
    zipformer: ZipformerRecogniser
    frames: Padded

    @classmethod
    @torch.no_grad()
    def of(cls, zipformer: ZipformerRecogniser, batch: Speech, augmented: Augment = False) -> "Encoded":
        values, lengths = zipformer.encode(batch, augmented)
        return cls(zipformer, Padded(values[:, : int(lengths.max())], lengths))

    @cached_property
    def alignment(self) -> Alignment:
        return self.zipformer.align(self.frames)

    @cached_property
    def texts(self) -> list[str]:
        rows = self.alignment.pieces.tolist()
        return [self.zipformer.pieces.decode([piece for piece in row if piece != BLANK]) for row in rows]

    @cached_property
    def heard_pieces(self) -> Tensor:
        """(batch, time): the piece that is heard in each frame, or the blank. CTC's may last some frames."""
        model = self.zipformer.model
        return (
            self.alignment.pieces if model.heads.transducer else model.classify(self.frames).values.argmax(-1)
        )

    @torch.no_grad()
    def beliefs(self) -> Padded:
        """(batch, time, pieces): CTC's probabilities, or certainty of a transducer's best path."""
        model = self.zipformer.model
        if model.heads.transducer:
            chances = functional.one_hot(self.alignment.pieces, len(self.zipformer.pieces)).float()
        else:
            chances = model.classify(self.frames).values.softmax(-1)
        return Padded(chances, self.frames.lengths)
