import pytest

from ml.training.loop import Trainer
from ml.training.settings import TrainingSettings
from ml.zipformer.heads import Heads
from ml.zipformer.recogniser import ZipformerRecogniser


@pytest.fixture(scope="session")
def tune_transducer(tunes, tiny_shape):
    """A transducer without a CTC head that has learnt `tunes`."""
    heads = Heads(False, True, 16, 24)
    zipformer = ZipformerRecogniser.untrained(tiny_shape, tunes.texts, 32, 0, heads)
    zipformer.train(tunes, TrainingSettings(100, 0.04, 5, augment=False), Trainer(0, lambda *point: None))
    return zipformer
