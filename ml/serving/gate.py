"""Whether a challenger may replace the champion."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ml.audio.recorded import RecordedSpeech
from ml.audio.speech import Waveforms
from ml.corpora.store import load_clips
from ml.evaluation.cer import score
from ml.evaluation.paired import compare
from ml.models.pace import seconds_for_an_hour, timed_sample
from ml.models.transcriber import Transcriber, transcribe
from ml.serving.settings import PromotionSettings
from ml.stages.keyed import lookup
from ml.stages.workspace import Workspace

_TIMED_PASSES = 3


@dataclass(frozen=True)
class HeldOut:
    """A dev or test set."""

    speech: RecordedSpeech
    references: Sequence[str]
    recordings: Sequence[str]


@dataclass(frozen=True)
class Performance:
    texts: Mapping[str, Sequence[str]]  # by set
    seconds_per_hour: float


@dataclass(frozen=True)
class Verdict:
    figures: list[str]
    objections: list[str]


def held_out_sets(workspace: Workspace) -> dict[str, HeldOut]:
    """Dev and each test set, as the last run read them."""

    def held_out(folder: Path, clips: pa.Table) -> HeldOut:
        references = lookup(clips["key"], pq.read_table(folder / "labels.parquet"), "text")
        return HeldOut(RecordedSpeech.of(clips), references.to_pylist(), clips["recording"].to_pylist())

    dev, test = workspace.made("raw_corpora/dev"), workspace.made("raw_corpora/test")
    tests = load_clips(test, workspace.root)
    return {"dev": held_out(dev, load_clips(dev, workspace.root))} | {
        name: held_out(test, tests.filter(pc.field("corpus") == name))
        for name in pc.unique(tests["corpus"]).to_pylist()
    }


def measure(model: Transcriber, sets: Mapping[str, HeldOut]) -> Performance:
    texts = {name: transcribe(model, held_out.speech) for name, held_out in sets.items()}
    sample = Waveforms(timed_sample(sets["dev"].speech).samples())
    return Performance(texts, seconds_for_an_hour(model, sample, _TIMED_PASSES))


def judge_first(model: Transcriber, dev: HeldOut, limits: PromotionSettings) -> Verdict:
    cer = score(dev.references, transcribe(model, dev.speech)).cer
    objection = f"its dev CER is above promotion.max_first_cer, {limits.max_first_cer:.0%}"
    return Verdict([f"dev: CER {cer:.2%}"], [objection] if cer > limits.max_first_cer else [])


def judge(
    challenger: Performance, champion: Performance, sets: Mapping[str, HeldOut], limits: PromotionSettings
) -> Verdict:
    """One set may be a little worse, within chance, if the others make up for it."""
    figures, objections, excess_edits = [], [], 0
    for name, held_out in sets.items():
        heard = challenger.texts[name], champion.texts[name]
        new, old = (score(held_out.references, texts) for texts in heard)
        paired = compare(held_out.references, *heard, held_out.recordings)
        low, high = (100 * end for end in paired.ci95)
        figures.append(
            f"{name}: CER {new.cer:.2%} against {old.cer:.2%}, {100 * paired.difference:+.2f} points "
            f"({low:+.2f} to {high:+.2f}), p = {paired.p_value:.3f}"
        )
        beyond_chance = paired.difference > 0 and paired.p_value < limits.significance
        if beyond_chance or paired.difference > limits.max_cer_rise:
            objections.append(f"it is worse on {name}")
        excess_edits += new.edits - old.edits
    if excess_edits > 0 and not objections:
        objections.append("it makes more errors over all the sets together")
    slowdown = challenger.seconds_per_hour / champion.seconds_per_hour
    figures.append(
        f"compute: {challenger.seconds_per_hour:.1f} s an hour of audio against "
        f"{champion.seconds_per_hour:.1f} s, {slowdown:.2f}×"
    )
    if slowdown > limits.max_slowdown:
        objections.append(f"it is slower than promotion.max_slowdown, {limits.max_slowdown:g}×, allows")
    return Verdict(figures, objections)
