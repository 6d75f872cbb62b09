"""Our training loop, held to the batches and the loss of the authors' timing."""

from dataclasses import dataclass

import numpy as np

from ml.audio.speech import Examples, Speech
from ml.models.device import best_device
from ml.training.loop import Trainer
from ml.training.settings import TrainingSettings
from ml.zipformer.heads import Heads
from ml.zipformer.model import Zipformer
from ml.zipformer.recogniser import ZipformerRecogniser
from ml.zipformer.shape import ZipformerShape

BATCH_CLIPS = 8
LEARNING_RATE = 0.0045
PIECES_PER_SECOND = 5


def ctc_model(shape: ZipformerShape, vocabulary_size: int) -> Zipformer:
    """With the regularisers and the clipping that the authors' model always has."""
    return Zipformer(shape, vocabulary_size, Heads(ctc=True, regularise=True)).to(best_device())


def random_labels(zipformer: ZipformerRecogniser, speech: Speech) -> Examples:
    rng, pieces = np.random.default_rng(0), zipformer.spellings()[3:]
    return Examples(
        speech, ["".join(rng.choice(pieces, int(PIECES_PER_SECOND * one))) for one in speech.seconds]
    )


def train_on(zipformer: ZipformerRecogniser, examples: Examples, batches: list[np.ndarray]) -> None:
    settings = TrainingSettings(epochs=1, learning_rate=LEARNING_RATE, batch_seconds=1, augment=False)
    zipformer.train(examples, settings, _GivenBatches(0, lambda *point: None, batches=batches))


@dataclass(frozen=True, kw_only=True)
class _GivenBatches(Trainer):
    """To the loop, each batch is one example that fills a batch."""

    batches: list[np.ndarray]

    def train(self, name, model, loss_of, seconds, settings, optimiser_type, *others) -> None:
        def loss_of_batch(rows: np.ndarray):
            return loss_of(self.batches[rows.item()])

        super().train(name, model, loss_of_batch, np.ones(len(self.batches)), settings, optimiser_type)
