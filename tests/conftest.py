import os
import tempfile
from pathlib import Path

import pytest
from hypothesis.internal.conjecture import providers

# Keeps converted test models out of the user's cache.
os.environ["HF_ASSETS_CACHE"] = (_ASSETS := tempfile.TemporaryDirectory()).name

SHARED = Path(__file__).resolve().parents[2] / "shared"


def pytest_collection_modifyitems(items):
    """The slow files go first, so that the quick ones can keep both processes busy to the end."""
    items.sort(key=lambda item: item.path.parent.name not in ("pipeline", "parallel", "serving", "training"))


@pytest.fixture(autouse=True)
def examples_depend_on_no_other_test(monkeypatch):
    """Hypothesis draws on the constants of whichever modules are loaded, even when it is seeded."""
    monkeypatch.setattr(providers, "_get_local_constants", providers.Constants)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the real speech in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def tiny_shape():
    from ml.zipformer.shape import ZipformerShape

    return ZipformerShape(
        (1, 2, 4), (1, 1, 1), (24, 32, 16), (32, 32, 32), (2, 2, 2), (7, 5, 3), 8, 4, 4, 8, (4, 8, 8), True
    )


@pytest.fixture
def trainer():
    from ml.training.loop import Trainer

    return Trainer(seed=0, log=lambda name, value, step: None)


@pytest.fixture(scope="session")
def tunes():
    """Speech that a tiny model learns in seconds: each word is a tone."""
    import numpy as np

    from ml.audio.speech import Examples, Featured, Waveforms

    rng, hertz = np.random.default_rng(0), {"มา": 300, "ม้า": 900, "หมา": 2500}
    time = np.arange(3200) / 16_000
    # No word repeats: whether a tiny transducer learns to count repeats depends on the CPU's rounding.
    sentences = [rng.choice(list(hertz), rng.integers(1, 4), replace=False) for _ in range(24)]
    clips = [
        np.concatenate([np.pad(0.3 * np.sin(2 * np.pi * hertz[word] * time), 1600) for word in sentence])
        for sentence in sentences
    ]
    noisy = [(clip + rng.normal(0, 0.01, len(clip))).astype(np.float32) for clip in clips]
    return Examples(Featured.of(Waveforms(noisy)), ["".join(sentence) for sentence in sentences])


@pytest.fixture(scope="session")
def tune_reader(tunes, tiny_shape):
    """A Zipformer that has learnt `tunes`."""
    from ml.training.loop import Trainer
    from ml.training.settings import TrainingSettings
    from ml.zipformer.recogniser import ZipformerRecogniser

    zipformer = ZipformerRecogniser.untrained(tiny_shape, tunes.texts, 32, seed=0)
    zipformer.train(tunes, TrainingSettings(25, 0.04, 5, augment=False), Trainer(0, lambda *point: None))
    return zipformer
