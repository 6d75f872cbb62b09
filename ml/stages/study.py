"""The stage that compares every mode of compression on every backbone."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

from ml.compression.strategies import CONVOLUTION, Compression
from ml.compression.sweep import Trial, is_acceptable, sweep_theta
from ml.errors import UserError
from ml.evaluation.cer import score
from ml.files import write_json
from ml.models.transcriber import transcribe
from ml.reports.page import write_study_page
from ml.speech_llm.recogniser import SpeechLlm
from ml.stages.modes import candidates, encoded_dev, trained_for
from ml.stages.pool import Split, sets_of_test
from ml.stages.running import Figures, Run
from ml.stages.settings import Mode
from ml.stages.speech_llm import aligned, prepare_llm, with_lora
from ml.zipformer.recogniser import ZipformerRecogniser

FORMAT_VERSION = 1


def study_compression(run: Run) -> Figures:
    """Each backbone's uncompressed model is trained here too, so that all training times compare."""
    settings, rows = run.settings, []
    assert settings.llm
    if settings.compression.strategy == CONVOLUTION or not (
        settings.compression.thetas or settings.compression.frame_shares
    ):
        raise UserError(
            "The study has no θ to try. Set compression.strategy, and its thetas or frame_shares."
        )
    with TemporaryDirectory(dir=run.workspace.scratch) as scratch:
        backbones = settings.study_backbones or {getattr(settings.llm, "name", "tiny Llama"): settings.llm}
        folders = {name: Path(scratch, str(place)) for place, name in enumerate(backbones)}
        for name, llm in backbones.items():  # all of them first, so that a wrong one is found at once
            prepare_llm(run, llm, folders[name])
        for name, folder in folders.items():
            rows += [{"backbone": name, **row} for row in _rows(run, folder)]
    study = {
        "format_version": FORMAT_VERSION,
        "synthetic": bool(settings.demo),
        "strategy": settings.compression.strategy,
        "rows": rows,
    }
    write_json(run.out / "compression_study.json", study)
    write_study_page(study, run.out)
    return {"rows": len(rows)}


def _rows(run: Run, llm: Path) -> Iterator[dict[str, Any]]:
    settings, tests = run.settings.compression, sets_of_test(run)
    zipformer = ZipformerRecogniser.load(run.input("best_zipformer"))
    dev = encoded_dev(run, zipformer)
    model, seconds = _timed(
        lambda: replace(with_lora(run, aligned(run, zipformer, llm)), draft=settings.draft)
    )
    plain = sweep_theta(model, [], lambda compression: model, dev).uncompressed
    yield {
        "mode": "uncompressed",
        **_measures(model, seconds, tests),
        **_on_dev(plain, plain),
        "chosen": False,
    }

    ways: list[tuple[str, Mode, list[Compression]]] = [(CONVOLUTION, "scratch", [Compression(CONVOLUTION)])]
    ways += [(mode, mode, candidates(settings, dev)) for mode in get_args(Mode)]
    for name, mode, compressions in ways:
        measured: list[dict[str, Any]] = []

        def train(one: Compression, mode: Mode = mode, measured: list[Any] = measured) -> SpeechLlm:
            candidate, seconds = _timed(lambda: trained_for(one, mode, model, run))
            measured.append(_measures(candidate, seconds, tests))
            return candidate

        found = sweep_theta(model, compressions, train, dev)
        for measures, trial in zip(measured, found.trials, strict=True):
            yield {"mode": name, **measures, **_on_dev(trial, plain), "chosen": trial is found.chosen}
        del found


def _timed(train: Callable[[], SpeechLlm]) -> tuple[SpeechLlm, float]:
    start = time.perf_counter()
    return train(), time.perf_counter() - start


def _measures(model: SpeechLlm, seconds: float, tests: dict[str, Split]) -> dict[str, Any]:
    rates = {
        name: score(one.references(), transcribe(model, one.speech())).cer for name, one in tests.items()
    }
    return {"training_seconds": seconds, "test_cer": rates}


def _on_dev(trial: Trial, plain: Trial) -> dict[str, Any]:
    return {
        "theta": trial.theta,
        "kept_frames": trial.kept_frames,
        "dev_cer": trial.cer,
        "loops": trial.loops,
        "speedup": trial.speedup,
        "holds_accuracy": is_acceptable(trial, plain),
    }
