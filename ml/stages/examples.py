"""What the settings make of a training's examples: each corpus by its weight, and degraded audio."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ml.audio.degraded import Degraded
from ml.audio.speech import Examples
from ml.corpora.paths import absolute, audio_files
from ml.errors import UserError
from ml.files import read_json
from ml.stages.names import TRAIN_WEIGHTS
from ml.stages.pool import Split
from ml.stages.running import Run


def weighted_examples(run: Run, labels: Path, seed: int) -> Examples:
    train, weights = Split.of(run, "train"), read_json(run.input(TRAIN_WEIGHTS))
    if weights:
        train = train.take(repeated_rows(train.column("corpus"), weights, seed))
    return train.examples(labels)


def repeated_rows(corpora: pa.ChunkedArray, weights: dict[str, float], seed: int) -> np.ndarray:
    """Each row as often as its corpus's weight says. A fraction of a weight is a random share of its rows."""
    places = pc.fill_null(pc.index_in(corpora, pa.array(list(weights))), len(weights)).to_numpy()
    times = np.array([*weights.values(), 1.0])[places] + np.random.default_rng(seed).random(len(places))
    return np.repeat(np.arange(len(places)), times.astype(np.int64))


def augmented(run: Run, examples: Examples) -> Examples:
    settings, noises = run.settings.augmentation, []
    if not settings.is_on:
        return examples
    if settings.noise_folder:
        folder = absolute(run.workspace.root, settings.noise_folder)
        if not (noises := list(map(Path, audio_files(folder)))):
            raise UserError(f"augmentation.noise_folder, {folder}, holds no audio files. Check the path.")
    return replace(examples, speech=Degraded(examples.speech, settings, noises))
