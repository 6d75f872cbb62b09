"""Tries several θ on dev, each after its own training, and chooses one."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ml.audio.speech import Examples
from ml.compression.memory import peak_bytes
from ml.compression.strategies import Compression
from ml.evaluation.cer import score
from ml.speech_llm.recogniser import SpeechLlm
from ml.training.batching import duration_batches
from ml.zipformer.encoded import Encoded
from ml.zipformer.recogniser import ZipformerRecogniser

RELATIVE_SLACK, ABSOLUTE_SLACK = 0.05, 0.003
MAX_ADDED_LOOPS = 0.02

_BATCH_SECONDS = 60.0


@dataclass(frozen=True)
class EncodedSet:
    """Clips that are encoded once for every θ, and how long that took from their audio."""

    batches: list[Encoded]
    references: list[str]
    recordings: list[str]
    seconds: float

    @classmethod
    def of(cls, zipformer: ZipformerRecogniser, clips: Examples, recordings: Sequence[str]) -> "EncodedSet":
        rows = duration_batches(clips.speech.seconds, _BATCH_SECONDS)
        Encoded.of(zipformer, clips.speech.take(rows[-1]))  # warms up
        start = time.perf_counter()
        batches = [Encoded.of(zipformer, clips.speech.take(batch)) for batch in rows]
        for batch in batches:
            _ = batch.texts  # the Zipformer's search is shared too
        seconds, order = time.perf_counter() - start, np.concatenate(rows)
        return cls(batches, [clips.texts[row] for row in order], [recordings[row] for row in order], seconds)


@dataclass(frozen=True)
class Trial:
    theta: float | None
    kept_frames: float
    cer: float
    ci95: tuple[float, float] = (0.0, 1.0)
    speedup: float = 1.0
    # Of the tensors that the dearest batch needs after the encoder, beside the weights.
    peak_memory_bytes: int = 0
    # The share of clips on which the LLM looped, and the Zipformer's text was scored in its place.
    loops: float = 0.0


@dataclass(frozen=True)
class Sweep:
    uncompressed: Trial
    trials: list[Trial]
    chosen: Trial
    model: SpeechLlm


def sweep_theta(
    model: SpeechLlm,
    compressions: Sequence[Compression],
    trained_for: Callable[[Compression], SpeechLlm],
    dev: EncodedSet,
) -> Sweep:
    """Chooses the strongest that holds accuracy, or none. No timing counts, so the choice repeats."""
    uncompressed = chosen = _trial(model, dev)
    trials, chosen_model = [], model
    for compression in compressions:
        candidate = trained_for(compression)
        trials.append(trial := _trial(candidate, dev, rival=model))
        if trial.kept_frames < chosen.kept_frames and is_acceptable(trial, uncompressed):
            chosen, chosen_model = trial, candidate
        del candidate  # it may hold an LLM of its own
    return Sweep(uncompressed, trials, chosen, chosen_model)


def holds_accuracy(cer: float, uncompressed_cer: float) -> bool:
    return round(cer - uncompressed_cer, 9) <= max(RELATIVE_SLACK * uncompressed_cer, ABSOLUTE_SLACK)


def is_acceptable(trial: Trial, uncompressed: Trial) -> bool:
    """A θ at which the LLM breaks down must not pass on the strength of the Zipformer's text."""
    return holds_accuracy(trial.cer, uncompressed.cer) and trial.loops <= uncompressed.loops + MAX_ADDED_LOOPS


def retention(cer: float, uncompressed_cer: float) -> float:
    return uncompressed_cer / cer if cer else 1.0


def _trial(model: SpeechLlm, dev: EncodedSet, rival: SpeechLlm | None = None) -> Trial:
    """It takes turns with its rival at each batch, so that a busy spell slows both alike."""
    model, written, own_seconds, rival_seconds = replace(model), [], dev.seconds, dev.seconds
    largest = max(dev.batches, key=lambda batch: batch.frames.values.numel())
    peak = peak_bytes(lambda: model.write(largest))  # which also warms it up
    for batch in dev.batches:
        start = time.perf_counter()
        written += model.write(batch)
        own_seconds += (middle := time.perf_counter()) - start
        if rival:
            replace(rival).write(batch)
            rival_seconds += time.perf_counter() - middle
    result, compression = (
        score(dev.references, [one.text for one in written], dev.recordings),
        model.compression,
    )
    return Trial(
        compression.theta if compression else None,
        compression.kept_share(dev.batches) if compression else 1.0,
        result.cer,
        result.ci95,
        rival_seconds / own_seconds if rival else 1.0,
        peak,
        sum(one.fell_back for one in written) / len(written),
    )
