"""The stages that choose θ and apply it."""

import numpy as np
import pyarrow.parquet as pq
from safetensors.torch import save_file

from ml.audio.recorded import RecordedSpeech
from ml.audio.speech import Examples
from ml.compression.sweep import choose, is_acceptable, retention, sweep_theta
from ml.files import read_json, write_json
from ml.reports.plots import plot_sweep
from ml.speech_llm.recogniser import PROJECTOR, SpeechLlm, copy_with_compression
from ml.stages.pool import Split
from ml.stages.running import Figures, Run
from ml.training.loop import Trainer


def sweep(run: Run) -> Figures:
    """`chosen` holds the choice alone, apart from the timings, which never repeat."""
    settings, dev = run.settings.compression, Split.of(run, "dev")
    examples = Split.of(run, "train").examples(pq.read_table(run.input("best_zipformer/labels.parquet")))
    uncompressed, trials = sweep_theta(
        SpeechLlm.load(run.input("lora_model")),
        settings.frame_shares,
        _sample(examples, settings.hours, run.settings.seed),
        Examples(RecordedSpeech.of(dev.clips), dev.references()),  # no cache: the timing is audio to text
        settings.training,
        Trainer(run.settings.seed, run.log_curve),
    )
    chosen = choose(uncompressed, trials)
    rows = [
        {
            "theta": trial.theta,
            "kept_frames": trial.kept_frames,
            "cer": trial.cer,
            "retention": retention(trial.cer, uncompressed.cer),
            "speedup": uncompressed.seconds / trial.seconds,
            "holds_accuracy": is_acceptable(trial, uncompressed),
            "loops": trial.loops,
        }
        for trial in trials
    ]
    report = {"sweep": rows, "uncompressed_cer": uncompressed.cer, "chosen_theta": chosen.theta}
    write_json(run.out / "sweep.json", report)
    plot_sweep(report, run.out / "sweep.png")

    figures = {"kept_frames": chosen.kept_frames, "dev_cer": chosen.cer}
    if chosen.theta is not None:
        figures["theta"] = chosen.theta
    (run.out / "chosen").mkdir()
    write_json(run.out / "chosen/choice.json", figures)
    save_file(chosen.projector.state_dict(), run.out / "chosen" / PROJECTOR)
    return figures


def compress(run: Run) -> Figures:
    chosen = run.input("theta_sweep_report/chosen")
    figures: Figures = read_json(chosen / "choice.json")
    copy_with_compression(run.input("lora_model"), figures.get("theta"), chosen / PROJECTOR, run.out)
    return figures


def _sample(examples: Examples, hours: float, seed: int) -> Examples:
    order = np.random.default_rng(seed).permutation(len(examples.texts))
    count = np.searchsorted(examples.speech.seconds[order].cumsum(), hours * 3600) + 1
    return examples.take(order[:count])
