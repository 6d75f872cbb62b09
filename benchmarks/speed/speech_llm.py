"""The speech LLM's rows on a CPU: the `cpu` profile's models, on AN4."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.speed.inputs import Inputs
from benchmarks.speed.llm_training import Recipe, compare
from benchmarks.speed.measuring import Row
from ml.audio.speech import Examples, Featured
from ml.compression.strategies import Compression
from ml.speech_llm.recogniser import SpeechLlm
from ml.stages.speech_llm import pin_llm
from ml.zipformer.recogniser import ZipformerRecogniser

_SAMPLE_CLIPS = 20  # of each of three lengths


def llm_training(inputs: Inputs) -> Iterator[Row]:
    settings, examples = inputs.cpu_profile, inputs.an4_examples("train")
    stages, llm = settings.speech_llm, inputs.made("llm", lambda out: pin_llm(settings.llm, Path(), out))
    zipformer = ZipformerRecogniser.load(inputs.an4_zipformer("float32"))
    model = SpeechLlm.untrained(zipformer, llm, stages.adapter, stages.wording, hints=stages.hints)
    recipe = Recipe(model, stages.lora, stages.stage2)
    # Neighbours in length, so that batches are as even as they are in a whole epoch.
    thirds = np.array_split(np.argsort(examples.speech.seconds), 3)
    sample = examples.take(np.concatenate([third[len(third) // 2 :][:_SAMPLE_CLIPS] for third in thirds]))
    compression = Compression(settings.compression.strategy, *settings.compression.thetas)
    yield from compare(recipe, compression, Examples(Featured.of(sample.speech), sample.texts))
