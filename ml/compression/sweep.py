"""Tries several θ on dev, each after its own fine-tuning, and chooses one."""

import copy
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ml.audio.speech import Examples, Speech
from ml.compression.cosine import neighbour_similarity, theta_for_share
from ml.evaluation.cer import score
from ml.models.transcriber import BATCH_SECONDS, transcribe
from ml.speech_llm.adapter import Projector
from ml.speech_llm.recogniser import SpeechLlm
from ml.speech_llm.training import tune_projector
from ml.training.batching import duration_batches
from ml.training.loop import Trainer
from ml.training.settings import TrainingSettings

RELATIVE_SLACK, ABSOLUTE_SLACK = 0.05, 0.003
MAX_ADDED_LOOPS = 0.02


@dataclass(frozen=True)
class Trial:
    theta: float | None
    kept_frames: float
    cer: float
    seconds: float
    projector: Projector
    # The share of clips on which the LLM looped, and the Zipformer's text was scored in its place.
    loops: float = 0.0


def sweep_theta(
    model: SpeechLlm,
    frame_shares: Sequence[float],
    examples: Examples,
    dev: Examples,
    settings: TrainingSettings,
    trainer: Trainer,
) -> tuple[Trial, list[Trial]]:
    """The uncompressed model's trial, and one for the θ that keeps each share of dev's frames."""
    similarities = _similarities(model, dev.speech)
    models, shares = [model], [1.0]
    for theta in sorted({theta_for_share(similarities, share) for share in frame_shares}, reverse=True):
        models.append(replace(model, theta=theta, projector=copy.deepcopy(model.projector)))
        shares.append(float((similarities <= theta).double().mean()))
        tune_projector(models[-1], examples, settings, trainer)
    uncompressed, *trials = (
        Trial(
            one.theta,
            share,
            score(dev.texts, list(texts)).cer,
            float(seconds),
            one.projector,
            one.loops / len(texts),
        )
        for one, share, texts, seconds in zip(models, shares, *_race(models, dev.speech), strict=True)
    )
    return uncompressed, trials


def holds_accuracy(cer: float, uncompressed_cer: float) -> bool:
    return round(cer - uncompressed_cer, 9) <= max(RELATIVE_SLACK * uncompressed_cer, ABSOLUTE_SLACK)


def is_acceptable(trial: Trial, uncompressed: Trial) -> bool:
    """A θ at which the LLM breaks down must not pass on the strength of the Zipformer's text."""
    return holds_accuracy(trial.cer, uncompressed.cer) and trial.loops <= uncompressed.loops + MAX_ADDED_LOOPS


def retention(cer: float, uncompressed_cer: float) -> float:
    return uncompressed_cer / cer if cer else 1.0


def choose(uncompressed: Trial, trials: Sequence[Trial]) -> Trial:
    """The strongest compression that holds accuracy. No timing counts, so the choice repeats."""
    holding = [trial for trial in trials if is_acceptable(trial, uncompressed)]
    return min([uncompressed, *holding], key=lambda trial: trial.kept_frames)


@torch.no_grad()
def _similarities(model: SpeechLlm, speech: Speech) -> Tensor:
    batches = (
        model.zipformer.encode(speech.take(rows)) for rows in duration_batches(speech.seconds, BATCH_SECONDS)
    )
    return torch.cat([neighbour_similarity(frames)[frames.mask()].cpu().double() for frames in batches])


def _race(models: Sequence[SpeechLlm], speech: Speech) -> tuple[np.ndarray, np.ndarray]:
    """Each model's texts and seconds. They take turns at each batch, so a busy spell slows all alike."""
    texts, seconds = np.empty((len(models), len(speech.seconds)), dtype=object), np.zeros(len(models))
    transcribe(replace(models[0]), speech.take(speech.seconds.argsort()[:1]))  # warms up
    for turn, rows in enumerate(duration_batches(speech.seconds, BATCH_SECONDS)):
        for index in np.roll(np.arange(len(models)), turn).tolist():
            start = time.perf_counter()
            texts[index, rows] = transcribe(models[index], speech.take(rows))
            seconds[index] += time.perf_counter() - start
    return texts, seconds
