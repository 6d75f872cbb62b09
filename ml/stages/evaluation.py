"""The stage that scores everything."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from ml.audio.recorded import RecordedSpeech
from ml.audio.shelf import Shelf
from ml.audio.speech import Speech
from ml.evaluation.cer import score
from ml.evaluation.errors import error_profile
from ml.files import read_json, write_json
from ml.models.kinds import load_model
from ml.models.pace import seconds_for_an_hour, timed_sample
from ml.models.transcriber import transcribe
from ml.reports.page import write_page
from ml.stages.keyed import write_table
from ml.stages.names import baseline_folders, labels_of_round, systems
from ml.stages.passes import speech_of
from ml.stages.pool import GIVEN_TRANSCRIPTS, Split, sets_of_test
from ml.stages.running import Figures, Run, read_figures
from ml.stages.settings import SPEECH_LLMS
from ml.stages.streams import Rows
from ml.text.distance import edit_counts

if TYPE_CHECKING:
    from ml.speech_llm.recogniser import SpeechLlm

FORMAT_VERSION = 1
_NO_SWEEP: dict[str, Any] = {"sweep": [], "chosen_theta": None, "compression": None}

Heard = dict[str, Sequence[str | None]]
"""The name of a dev or test set → a system's transcripts."""


def evaluate(run: Run) -> Figures:
    sets = {"dev": Split.of(run, "dev"), **sets_of_test(run)}
    baselines = {name: f"baseline_models/{folder}" for name, folder in baseline_folders(run.settings).items()}
    heard: dict[str, Heard] = {}
    loops, compute, sample = {}, {}, timed_sample(RecordedSpeech.of(sets["dev"].clips))
    for system, asset in (baselines | systems(run.settings)).items():
        folder = run.input(asset)
        if system in SPEECH_LLMS:
            heard[system], loops[system], compute[system] = _try_speech_llm(run, sets, sample, folder)
            continue
        heard[system] = _hear(sets, folder)
        if not (folder / GIVEN_TRANSCRIPTS).exists():
            compute[system] = seconds_for_an_hour(load_model(folder), sample)

    sweep = read_json(run.input("theta_sweep_report/sweep.json")) if run.settings.llm else _NO_SWEEP
    corpora = read_json(run.input("raw_corpora/corpora.json"))
    scores = {system: _scores(sets, texts) for system, texts in heard.items()}
    summary = {
        "format_version": FORMAT_VERSION,
        "synthetic": bool(run.settings.demo),
        "iterations": [_iteration(run, number, sets) for number in range(run.settings.refinement.rounds + 1)],
        "chosen_iteration": int(read_figures(run.input("best_zipformer"))["iteration"]),
        "systems": {
            system: {name: one["cer"] for name, one in own.items()} for system, own in scores.items()
        },
        "scores": scores,
        "baselines": list(baselines),
        "loops": loops,
        "final_system": [*systems(run.settings)][-1],
        "compute": compute,
        "refinement_findings": read_json(run.input("refinement_report/refinement.json"))["findings"],
        **sweep,
        "corpora": corpora["corpora"],
        "strictest_licence": corpora["strictest_licence"],
    }
    write_json(run.out / "summary.json", summary)
    write_page(summary, run.out)
    write_table(_transcripts(sets, heard), run.out / "heard.parquet")
    return {
        f"{system}/{name}_cer": cer
        for system, rates in summary["systems"].items()
        for name, cer in rates.items()
    }


def _hear(sets: dict[str, Split], model: Path) -> Heard:
    """A file of transcripts is scored on the sets that it covers at all."""
    columns = {name: split.transcripts(model) for name, split in sets.items()}
    return {name: texts.to_pylist() for name, texts in columns.items() if texts.null_count < len(texts)}


def _try_speech_llm(
    run: Run, sets: dict[str, Split], sample: Speech, folder: Path
) -> tuple[Heard, int, float]:
    """Its transcripts, how often it broke down on them, and its seconds for an hour."""
    job, shards = _Writing(folder, run.settings.compression.draft), []
    for name, split in sets.items():
        shelf, reader = split.audio()
        read, rows = reader(), np.arange(len(split))
        shards += [(name, (read(rows[cut]), shelf)) for cut in run.workers.cut(split.seconds)]
    written = run.workers.map(job, (shard for _, shard in shards), len(shards), "transcripts")
    heard: dict[str, list[str]] = {name: [] for name in sets}
    loops = 0
    for (name, _), (texts, new_loops) in zip(shards, written, strict=True):
        heard[name] += texts
        loops += new_loops
    return dict(heard), loops, seconds_for_an_hour(job.model, sample)


@dataclasses.dataclass
class _Writing:
    folder: Path
    draft: bool

    @cached_property
    def model(self) -> "SpeechLlm":
        from ml.speech_llm.recogniser import SpeechLlm  # imports transformers

        return dataclasses.replace(SpeechLlm.load(self.folder), draft=self.draft)

    def __call__(self, shard: tuple[pa.Table, Shelf | None]) -> tuple[list[str], int]:
        self.model.loops = 0
        return transcribe(self.model, speech_of(*shard)), self.model.loops


def _rates(sets: dict[str, Split], heard: Heard) -> dict[str, float]:
    return {name: score(sets[name].references(), texts).cer for name, texts in heard.items()}


def _scores(sets: dict[str, Split], heard: Heard) -> dict[str, dict[str, Any]]:
    return {
        name: dataclasses.asdict(score(split.references(), heard[name], split.clips["recording"].to_pylist()))
        | dataclasses.asdict(error_profile(split.references(), heard[name]))
        for name, split in sets.items()
        if name in heard
    }


def _iteration(run: Run, number: int, sets: dict[str, Split]) -> dict[str, Any]:
    return {
        "iteration": number,
        "kept_share": read_figures(run.input(f"refined_labels_iter{number}"))["kept_share"]
        if number
        else 1.0,
        "label_cer": _label_cer(run, number),
        "cer": _rates(sets, _hear(sets, run.input(f"zipformer_iter{number}"))),
    }


def _label_cer(run: Run, number: int) -> float | None:
    if not Rows(truth := run.input("raw_corpora/truth.parquet")).count:
        return None
    train, edits, characters = Split.of(run, "train"), 0, 0
    for pair in zip(train.texts(truth), train.texts(run.input(labels_of_round(number))), strict=True):
        counts = edit_counts(*pa.table(list(pair), ["truth", "label"]).drop_null().columns)
        edits, characters = edits + int(counts[0].sum()), characters + int(counts[1].sum())
    return edits / characters if characters else None


def _transcripts(sets: dict[str, Split], heard: dict[str, Heard]) -> pa.Table:
    return pa.concat_tables(
        pa.table(
            {"key": split.clips["key"], "reference": split.references()}
            | {
                system: pa.array(texts.get(name, [None] * len(split.clips)), pa.string())
                for system, texts in heard.items()
            }
        )
        for name, split in sets.items()
    )
