"""The stages that choose θ and apply it."""

import dataclasses
import shutil

from ml.compression.sweep import is_acceptable, retention, sweep_theta
from ml.files import read_json, write_json
from ml.reports.plots import plot_sweep
from ml.speech_llm.recogniser import SpeechLlm
from ml.stages.modes import candidates, encoded_dev, trained_for
from ml.stages.running import Figures, Run


def sweep(run: Run) -> Figures:
    """`chosen` holds the choice alone, apart from the timings, which never repeat."""
    settings = run.settings.compression
    model = dataclasses.replace(SpeechLlm.load(run.input("lora_model")), draft=settings.draft)
    dev = encoded_dev(run, model.zipformer)
    found = sweep_theta(
        model, candidates(settings, dev), lambda one: trained_for(one, settings.mode, model, run), dev
    )
    plain, chosen = found.uncompressed, found.chosen
    report = {
        "sweep": [
            dataclasses.asdict(trial)
            | {"retention": retention(trial.cer, plain.cer), "holds_accuracy": is_acceptable(trial, plain)}
            for trial in found.trials
        ],
        "uncompressed": dataclasses.asdict(plain),
        "uncompressed_cer": plain.cer,
        "chosen_theta": chosen.theta,
        "compression": None if chosen is plain else {"strategy": settings.strategy, "mode": settings.mode},
    }
    write_json(run.out / "sweep.json", report)
    plot_sweep(report, run.out / "sweep.png")

    figures = {"kept_frames": chosen.kept_frames, "dev_cer": chosen.cer}
    if chosen.theta is not None:
        figures["theta"] = chosen.theta
    found.model.save(run.out / "chosen/model")
    write_json(run.out / "chosen/choice.json", figures)
    return figures


def compress(run: Run) -> Figures:
    chosen = run.input("theta_sweep_report/chosen")
    shutil.copytree(chosen / "model", run.out, copy_function=shutil.copyfile, dirs_exist_ok=True)
    figures: Figures = read_json(chosen / "choice.json")
    return figures
