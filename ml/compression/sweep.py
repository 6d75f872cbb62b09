"""Tries several θ on dev, each after its own fine-tuning, and chooses one."""

import copy
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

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


@dataclass(frozen=True)
class Trial:
    theta: float | None
    kept_frames: float
    cer: float
    seconds: float
    projector: Projector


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
    trials = []
    for theta in sorted({theta_for_share(similarities, share) for share in frame_shares}, reverse=True):
        candidate = replace(model, theta=theta, projector=copy.deepcopy(model.projector))
        tune_projector(candidate, examples, settings, trainer)
        trials.append(_try(candidate, float((similarities <= theta).double().mean()), dev))
    return _try(model, 1.0, dev), trials


def holds_accuracy(cer: float, uncompressed_cer: float) -> bool:
    return round(cer - uncompressed_cer, 9) <= max(RELATIVE_SLACK * uncompressed_cer, ABSOLUTE_SLACK)


def retention(cer: float, uncompressed_cer: float) -> float:
    return uncompressed_cer / cer if cer else 1.0


def choose(uncompressed: Trial, trials: Sequence[Trial]) -> Trial:
    """The strongest compression that holds accuracy. No timing counts, so the choice repeats."""
    holding = [trial for trial in trials if holds_accuracy(trial.cer, uncompressed.cer)]
    return min([uncompressed, *holding], key=lambda trial: trial.kept_frames)


@torch.no_grad()
def _similarities(model: SpeechLlm, speech: Speech) -> Tensor:
    batches = (
        model.zipformer.encode(speech.take(rows)) for rows in duration_batches(speech.seconds, BATCH_SECONDS)
    )
    return torch.cat([neighbour_similarity(frames)[frames.mask()].cpu().double() for frames in batches])


def _try(model: SpeechLlm, kept_frames: float, dev: Examples) -> Trial:
    transcribe(model, dev.speech.take(dev.speech.seconds.argsort()[:1]))  # warms up
    start = time.perf_counter()
    texts = transcribe(model, dev.speech)
    seconds = time.perf_counter() - start
    return Trial(model.theta, kept_frames, score(dev.texts, texts).cer, seconds, model.projector)
