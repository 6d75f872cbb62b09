"""Audio that belongs to no one, for a version's input example and for trying a model out."""

import io
from random import Random

import numpy as np
import pandas as pd
import soundfile

from ml.corpora.demo.grammar import draw_sentence
from ml.corpora.demo.synthesiser import SAMPLE_RATE_HZ, synthesise
from ml.corpora.demo.voices import draw_voices

_SNR_DB = 30


def example_input() -> pd.DataFrame:
    """A sentence from the demo's synthesiser, as a FLAC file."""
    rng, file = np.random.default_rng(0), io.BytesIO()
    samples = synthesise(draw_sentence(Random(0)), draw_voices("example", 1, rng)[0], _SNR_DB, rng)
    soundfile.write(file, samples, SAMPLE_RATE_HZ, "PCM_16", format="FLAC")
    return pd.DataFrame({"audio": [file.getvalue()]})
