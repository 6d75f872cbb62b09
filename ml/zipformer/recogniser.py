"""A Zipformer with its vocabulary: trains, transcribes, saves and loads."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from sentencepiece import SentencePieceProcessor
from torch import Tensor

from ml.audio.augment import augment
from ml.audio.speech import Examples, Speech
from ml.models.device import best_device
from ml.models.folder import read_description, write_description
from ml.models.padding import Padded
from ml.text.pieces import known_pieces, train_pieces
from ml.training.loop import Trainer
from ml.training.scaled_adam import ScaledAdam
from ml.training.settings import TrainingSettings
from ml.zipformer.ctc import ctc_loss, greedy_tokens
from ml.zipformer.model import Zipformer
from ml.zipformer.shape import ZipformerShape


@dataclass
class ZipformerRecogniser:
    model: Zipformer
    pieces: SentencePieceProcessor
    # Grows to the longest clip that it trains on: accuracy falls on far longer ones.
    max_seconds: float = 10.0

    @classmethod
    def untrained(
        cls, shape: ZipformerShape, texts: Sequence[str], vocabulary_size: int, seed: int
    ) -> "ZipformerRecogniser":
        pieces = train_pieces(texts, vocabulary_size)
        torch.manual_seed(seed)
        return cls(Zipformer(shape, pieces.vocab_size()).to(best_device()).eval(), pieces)

    @classmethod
    def load(cls, folder: Path) -> "ZipformerRecogniser":
        pieces = SentencePieceProcessor(model_proto=(folder / "pieces.model").read_bytes())
        saved = read_description(folder)
        model = Zipformer(ZipformerShape(**saved["shape"]), pieces.vocab_size())
        model.load_state_dict(load_file(folder / "weights.safetensors"))
        return cls(model.to(best_device()).eval(), pieces, saved["max_seconds"])

    def save(self, folder: Path) -> None:
        shape = dataclasses.asdict(self.model.shape)
        write_description(folder, "zipformer", shape=shape, max_seconds=self.max_seconds)
        save_file(self.model.state_dict(), folder / "weights.safetensors")
        (folder / "pieces.model").write_bytes(self.pieces.serialized_model_proto())

    def encode(self, batch: Speech, augmented: bool = False) -> Padded:
        """(batch, time, width) encoder frames at 25 Hz."""
        features = [augment(clip) if augmented else clip for clip in batch.features()]
        return self.model.encode(Padded.of(features).to(best_device()))

    def read(self, frames: Padded) -> list[str]:
        """The greedy transcripts of encoder frames."""
        return [self.pieces.decode(tokens) for tokens in greedy_tokens(self.model.classify(frames))]

    def heard_pieces(self, frames: Padded) -> Tensor:
        """(batch, time): the piece that is heard in each encoder frame, or the blank."""
        return self.model.classify(frames).values.argmax(-1)

    def spellings(self) -> list[str]:
        """Each piece as text."""
        return [self.pieces.id_to_piece(piece).replace("▁", " ") for piece in range(len(self.pieces))]

    def transcribe_batch(self, batch: Speech) -> list[str]:
        return self.read(self.encode(batch))

    def train(self, examples: Examples, settings: TrainingSettings, trainer: Trainer) -> None:
        def loss_of(indices: np.ndarray) -> Tensor:
            batch = examples.take(indices)
            targets = [known_pieces(self.pieces, text) for text in batch.texts]
            logits = self.model.classify(self.encode(batch.speech, settings.augment))
            return ctc_loss(logits, targets) / max(1, sum(map(len, targets)))

        trainer.train("zipformer", self.model, loss_of, examples.speech.seconds, settings, ScaledAdam)
        self.max_seconds = max(self.max_seconds, math.ceil(examples.speech.seconds.max()))
