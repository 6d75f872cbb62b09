"""A whole run's time and disk, from a trial's pace."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from ml.audio.fbank import FRAMES_PER_SECOND, MEL_BINS
from ml.planning.corpora import CorpusSurvey
from ml.stages.settings import ScratchZipformer, Settings, TunedWhisper

_FILTERBANK_BYTES_PER_HOUR = 3600 * FRAMES_PER_SECOND * MEL_BINS * 2
# For each clip, as benchmarks/scale.py measures them on two cores.
_POOL_BYTES, _ANCHOR_BYTES, _ROUND_BYTES = 300, 280, 480
_ROUND_SECONDS, _TRAINING_START_SECONDS = 20e-6, 4e-6
_SHARED_EFFICIENCY = 0.9  # assumed, of each GPU among several


def stage_hours(
    settings: Settings, corpora: Sequence[CorpusSurvey], pace: Mapping[str, float]
) -> dict[str, float]:
    """Hours of one device if nothing is cached, no clip is dropped, and compression saves nothing."""
    cost = defaultdict(float, pace)
    precise, weak, dev, test = (
        sum(corpus.hours for corpus in corpora if corpus.role == role)
        for role in ("precise", "weak", "dev", "test")
    )
    pool, rounds, llm, sweep = precise + weak, settings.refinement, settings.speech_llm, settings.compression
    judged = pool if rounds.relabel_precise else weak
    anchor_epochs = (
        settings.anchor.training.epochs if isinstance(settings.anchor, ScratchZipformer | TunedWhisper) else 0
    )
    warm_epochs = llm.warm_start.epochs if llm.warm_start else 0
    stage1 = pool * (cost["warm start"] * warm_epochs + cost["stage 1"] * llm.stage1.epochs)
    stage2 = pool * cost["stage 2"] * llm.stage2.epochs
    tuning = cost["stage 1"] * min(sweep.hours, pool) * sweep.training.epochs
    candidate = {"scratch": stage1 + stage2, "fine_tuning": tuning, "inference": 0}[sweep.mode]
    candidates = 1 if sweep.strategy == "convolution" else len(sweep.thetas) + len(sweep.frame_shares)
    baselines = sum(value for work, value in pace.items() if work.startswith("baseline "))
    every_system = (
        baselines + cost["anchor"] + (rounds.rounds + 1) * cost["zipformer"] + 3 * cost["speech llm"]
    )
    with_llm = {
        "aligned_adapter": stage1 + cost["speech llm"] * dev,
        "lora_model": stage2 + cost["speech llm"] * dev,
        "theta_sweep_report": candidates * candidate + cost["speech llm"] * dev * (2 * candidates + 1),
    }
    return {
        "anchor_model": cost["train anchor"] * precise * anchor_epochs,
        "anchor_transcripts": cost["anchor"] * judged * rounds.needs_anchor,
        "zipformer_iter0": cost["train zipformer"] * pool * settings.zipformer.training.epochs,
        f"{rounds.rounds} rounds": rounds.rounds
        * (cost["zipformer"] * (pool + judged) + cost["refine zipformer"] * pool * rounds.training.epochs),
        **(with_llm if settings.llm else {}),
        "evaluation_report": every_system * (dev + test),
    }


def bookkeeping_hours(settings: Settings, corpora: Sequence[CorpusSurvey]) -> float:
    """The work on tables, which more GPUs do not shorten."""
    rounds, clips = settings.refinement.rounds, sum(corpus.clips for corpus in corpora)
    trainings = rounds + 1 + 3 * bool(settings.llm)
    return clips * (rounds * _ROUND_SECONDS + trainings * _TRAINING_START_SECONDS) / 3600


def wall_hours(device_hours: float, gpus: int) -> float:
    return device_hours / (gpus * _SHARED_EFFICIENCY if gpus > 1 else 1)


def workspace_bytes(settings: Settings, corpora: Sequence[CorpusSurvey], zipformer_bytes: int) -> int:
    """The filterbanks, the tables and transcripts, and each copy of the Zipformer."""
    filterbanks = (
        sum(corpus.hours for corpus in corpora) * _FILTERBANK_BYTES_PER_HOUR * settings.cache_filterbanks
    )
    rounds = settings.refinement.rounds + 1
    for_a_clip = _POOL_BYTES + _ANCHOR_BYTES + settings.refinement.rounds * _ROUND_BYTES
    return int(
        filterbanks
        + for_a_clip * sum(corpus.clips for corpus in corpora)
        + zipformer_bytes * (2 * rounds + 5)
    )
