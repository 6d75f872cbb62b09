"""The paper's three ways to get a model used to compression."""

import copy
from dataclasses import replace

from ml.audio.recorded import RecordedSpeech
from ml.audio.speech import Examples
from ml.compression.strategies import CONVOLUTION, Compression, calibrated
from ml.compression.sweep import EncodedSet
from ml.speech_llm.recogniser import SpeechLlm
from ml.speech_llm.training import tune_projector
from ml.stages.pool import Split
from ml.stages.running import Run
from ml.stages.settings import CompressionSettings, Mode
from ml.stages.speech_llm import aligned, refined_examples, with_lora
from ml.training.batching import random_rows
from ml.zipformer.recogniser import ZipformerRecogniser


def trained_for(compression: Compression, mode: Mode, model: SpeechLlm, run: Run) -> SpeechLlm:
    """A model that compresses so. `model`, the uncompressed one, stays as it is."""
    match mode:
        case "scratch":
            anew = with_lora(run, aligned(run, model.zipformer, model.llm_folder, compression))
            return replace(anew, draft=model.draft)
        case "fine_tuning":
            settings = run.settings.compression
            tuned = replace(model, compression=compression, projector=copy.deepcopy(model.projector))
            examples = refined_examples(run)
            rows = random_rows(examples.speech.seconds, 3600 * settings.hours, run.settings.seed)
            tune_projector(tuned, examples.take(rows), settings.training, run.trainer())
            return tuned
        case "inference":
            return replace(model, compression=compression)


def candidates(settings: CompressionSettings, dev: EncodedSet) -> list[Compression]:
    """The weakest first."""
    if settings.strategy == CONVOLUTION:
        return [Compression(CONVOLUTION)]
    found = [calibrated(settings.strategy, share, dev.batches).theta for share in settings.frame_shares]
    thetas = {theta for theta in [*settings.thetas, *found] if theta is not None}
    return [Compression(settings.strategy, theta) for theta in sorted(thetas, reverse=True)]


def encoded_dev(run: Run, zipformer: ZipformerRecogniser) -> EncodedSet:
    dev = Split.of(run, "dev")
    speech = RecordedSpeech.of(dev.clips)  # no cache: the timing is audio to text
    return EncodedSet.of(zipformer, Examples(speech, dev.references()), dev.clips["recording"].to_pylist())
