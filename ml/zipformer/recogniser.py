"""A Zipformer with its vocabulary: trains, transcribes, saves and loads."""

import dataclasses
import functools
import math
import threading
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional

from ml.audio.augment import Augment, augment
from ml.audio.speech import Examples, Speech
from ml.errors import UserError
from ml.models.device import Precision, autocast, best_device, number_type
from ml.models.folder import read_description, write_description
from ml.models.padding import Padded
from ml.text.pieces import Pieces, train_pieces
from ml.training.loop import Trainer
from ml.training.scaled_adam import ScaledAdam
from ml.training.settings import TrainingSettings
from ml.zipformer.ctc import BLANK, ctc_log_likelihoods
from ml.zipformer.heads import CTC_ONLY, Heads
from ml.zipformer.hypothesis import Hypothesis, Token
from ml.zipformer.int8 import Int8Zipformer
from ml.zipformer.losses import training_loss, transducer_log_likelihoods
from ml.zipformer.model import FRAME_SECONDS, Zipformer
from ml.zipformer.regularisers import Dice, regularised
from ml.zipformer.search import Alignment, align
from ml.zipformer.shape import ZipformerShape

_TRAINING_LENGTH_STEP = 32
_WIDE = 256  # icefall's smallest recipe
_CONVERTING = threading.Lock()
_SCORED_AT_ONCE = 8  # each text takes a joiner's logits for every frame


@dataclass
class ZipformerRecogniser:
    model: Zipformer
    pieces: Pieces
    # Grows to the longest clip that it trains on: accuracy falls on far longer ones.
    max_seconds: float = 10.0
    # Over all its trainings, so that a transducer's loss warms up only once.
    batches_trained: int = 0
    # How many hypotheses `transcribe_batch` keeps. 1 is greedy search.
    beam: int = 1
    # Of its products. Training takes `int8` as `auto`.
    precision: Precision = "auto"
    _int8: Int8Zipformer | None = field(default=None, init=False, repr=False, compare=False)

    batch_per_core: ClassVar[bool] = True

    @classmethod
    def untrained(
        cls,
        shape: ZipformerShape,
        texts: Sequence[str],
        vocabulary_size: int,
        seed: int,
        heads: Heads = CTC_ONLY,
    ) -> "ZipformerRecogniser":
        pieces = train_pieces(texts, vocabulary_size)
        torch.manual_seed(seed)
        return cls(Zipformer(shape, len(pieces), heads).to(best_device()).eval(), pieces)

    @classmethod
    def load(cls, folder: Path) -> "ZipformerRecogniser":
        pieces = Pieces((folder / "pieces.model").read_bytes())
        saved = read_description(folder)
        model = Zipformer(ZipformerShape(**saved["shape"]), len(pieces), Heads(**saved["heads"]))
        model.load_state_dict(load_file(folder / "weights.safetensors"))
        model.to(best_device()).eval()
        return cls(model, pieces, saved["max_seconds"], saved["batches_trained"])

    def save(self, folder: Path) -> None:
        write_description(
            folder,
            "zipformer",
            shape=dataclasses.asdict(self.model.shape),
            heads=dataclasses.asdict(self.model.heads),
            max_seconds=self.max_seconds,
            batches_trained=self.batches_trained,
        )
        save_file(self.model.state_dict(), folder / "weights.safetensors")
        (folder / "pieces.model").write_bytes(self.pieces.serialised)

    def cover(self, texts: Iterable[str]) -> list[str]:
        """Adds the characters of `texts` that the vocabulary lacks, and returns them. Trained rows stay."""
        missing = self.pieces.missing(texts)
        if missing:
            self.pieces = self.pieces.extended(missing)
            self.model.add_pieces(len(missing))
            self._int8 = None
        return missing

    def encode(self, batch: Speech, augmented: Augment = False) -> Padded:
        """(batch, time, width) float32 encoder frames at 25 Hz."""
        features = augment(batch.features(), augmented)
        if self._listens_in_int8 and not torch.is_grad_enabled():
            return self._converted().encode(features)
        values, lengths = Padded.of(features).to(best_device())
        if augmented:  # oneDNN compiles its convolutions anew for each length that it meets
            values = functional.pad(values, (0, 0, 0, -values.shape[1] % _TRAINING_LENGTH_STEP))
        with self.autocast():
            frames = self.model.encode(Padded(values, lengths))
        return Padded(frames.values.float(), frames.lengths)

    def align(self, frames: Padded, beam: int = 1) -> Alignment:
        return align(self.model, frames, self.pieces.unknown, beam, self._int8)

    @torch.no_grad()
    def log_likelihoods(self, frames: Tensor, texts: Sequence[str]) -> np.ndarray:
        """Each text's forced-alignment score on one clip's frames, (time, width): its log-probability.

        It is -inf for a text that is too long for the frames, or that the vocabulary cannot spell.
        """
        targets = [self.pieces.encode(text) for text in texts]
        if self.model.heads.ctc:
            scores = ctc_log_likelihoods(self.model.ctc_output(frames), targets)
        else:
            groups = (targets[at : at + _SCORED_AT_ONCE] for at in range(0, len(targets), _SCORED_AT_ONCE))
            scores = torch.cat(
                [
                    transducer_log_likelihoods(self.model, Padded.of([frames] * len(one)), one)[1]
                    for one in groups
                ]
            )
        return np.where(list(map(self.pieces.can_spell, texts)), scores.cpu().numpy(), -np.inf)

    def spellings(self) -> list[str]:
        """Each piece as text."""
        return list(self.pieces.spellings)

    @torch.no_grad()
    def search(self, batch: Speech, beam: int = 1) -> list[Hypothesis]:
        """Each clip's text and tokens: by greedy search, or by a transducer's modified beam search."""
        if beam < 1:
            raise UserError(f"A beam of {beam} holds nothing. Use 1 for greedy search, or more.")
        return self._hypotheses(self.align(self.encode(batch), beam))

    def transcribe_batch(self, batch: Speech) -> list[str]:
        return [hypothesis.text for hypothesis in self.search(batch, self.beam)]

    def train(self, examples: Examples, settings: TrainingSettings, trainer: Trainer) -> None:
        def loss_of(indices: np.ndarray) -> Tensor:
            batch = examples.take(indices)
            targets = [self.pieces.encode(text) for text in batch.texts]
            frames = self.encode(batch.speech, settings.augment)
            with self.autocast():
                loss = training_loss(self.model, frames, targets, self.batches_trained)
            return loss / max(1, sum(map(len, targets)))

        def tokens_of(indices: np.ndarray) -> int:
            return max(1, sum(len(self.pieces.encode(examples.texts[index])) for index in indices))

        guarded, dice, seconds = self.model.heads.regularised, Dice(trainer.seed), examples.speech.seconds
        trainer = trainer.counting_batches(self, "batches_trained").carrying(
            (dice, "state"), *examples.carried()
        )
        optimiser = functools.partial(ScaledAdam, clipping=guarded)
        with regularised(self.model, dice) if guarded else nullcontext():
            trainer.train(
                "zipformer", self.model, loss_of, seconds, settings, optimiser, examples.names, tokens_of
            )
        self.max_seconds, self._int8 = max(self.max_seconds, math.ceil(seconds.max())), None

    def autocast(self) -> torch.autocast:
        if self.precision in ("auto", "int8"):
            return autocast(number_type("auto") if self.gains_from_fewer_bits else torch.float32)
        return autocast(number_type(self.precision))

    @property
    def gains_from_fewer_bits(self) -> bool:
        """A narrow model spends little of a CPU's time on products, and conversions would slow it."""
        return best_device().type == "cuda" or self.model.shape.output_width >= _WIDE

    @property
    def _listens_in_int8(self) -> bool:
        wanted = self.precision == "int8" or (self.precision == "auto" and self.gains_from_fewer_bits)
        return wanted and best_device().type == "cpu"

    def _converted(self) -> Int8Zipformer:
        with _CONVERTING:
            self._int8 = self._int8 or Int8Zipformer(self.model)
        return self._int8

    def _hypotheses(self, alignment: Alignment) -> list[Hypothesis]:
        hypotheses = []
        for pieces, confidences in zip(*(part.tolist() for part in alignment), strict=True):
            written = {frame: piece for frame, piece in enumerate(pieces) if piece != BLANK}
            tokens = tuple(
                Token(self.pieces.spellings[piece], round(frame * FRAME_SECONDS, 2), confidences[frame])
                for frame, piece in written.items()
            )
            hypotheses.append(Hypothesis(self.pieces.decode(list(written.values())), tokens))
        return hypotheses
