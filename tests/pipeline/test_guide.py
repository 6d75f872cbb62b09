"""Runs docs/archive.md as it is written, on a small archive of the demo's speech."""

import json
import re
import shlex
from pathlib import Path
from random import Random
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
from ruamel.yaml import YAML

from assets.execution import bring_up_to_date
from ml.corpora.demo.grammar import draw_sentence, spell
from ml.corpora.demo.synthesiser import synthesise
from ml.corpora.demo.voices import draw_voices
from ml.files import digest, flattened
from ml.segmenting import segmenter
from ml.serving.formats import as_srt
from ml.serving.transcript import Segment, Transcript
from ml.stages.creation import PROFILES
from ml.stages.running import read_figures
from ml.stages.workspace import LIBRARY, Workspace

RATE, DRIFT = 16_000, 25 / 23.976
BRIEF = {"epochs": 1, "learning_rate": 0.01, "batch_seconds": 20}
TINY = {
    "zipformer": YAML(typ="safe").load(PROFILES / "demo.yaml")["zipformer"] | {"training": BRIEF},
    "anchor": YAML(typ="safe").load(PROFILES / "demo.yaml")["anchor"] | {"training": BRIEF},
    "workers": 1,  # so that the test sees each pass over a recording
    "aligner": BRIEF,
    "refinement.rounds": 1,
    "refinement.training": BRIEF,
    "refinement.splice": 0,
}


def talk(seed, count):
    """Sentences with pauses, and each as a segment."""
    rng, texts, parts, segments = np.random.default_rng(seed), Random(seed), [], []
    (voice,) = draw_voices("any", 1, rng)
    for sentence in (draw_sentence(texts) for _ in range(count)):
        parts += [rng.normal(0, 1e-3, int(rng.uniform(1, 2.5) * RATE)), synthesise(sentence, voice, 40, rng)]
        start, end = (sum(map(len, some)) / RATE for some in (parts[:-1], parts))
        segments.append(Segment(start, end, spell(sentence)))
    return np.concatenate(parts), segments


def write_archive(root):
    """Returns the lines of tv/late."""
    for folder in ("checked", "tv", "calls"):
        (root / folder).mkdir()

    def record(name, seed, count, offset=0, drift=1, text=None):
        samples, said = talk(seed, count)
        soundfile.write(root / f"{name}.flac", samples, RATE)
        cues = [
            Segment(offset + drift * one.start, offset + drift * one.end, text or f"ผู้พูด: {one.text} [เพลง]")
            for one in said
        ]
        (root / f"{name}.srt").write_text(as_srt(Transcript(tuple(cues), 0)), encoding="utf-8")
        return samples, said

    checked = [record(f"checked/{seed}", seed, 4)[0] for seed in range(4)]
    record("tv/translated", 11, 3, text="Good evening")
    soundfile.write(root / "tv/rerun.mp3", np.concatenate(checked)[777:], RATE)
    for seed in (20, 22):
        sides = [soxr.resample(talk(side, 4)[0], RATE, 8000) for side in (seed, seed + 1)]
        sides = [np.pad(side, (0, 35 * 8000 - len(side))) for side in sides]
        soundfile.write(root / f"calls/{seed}.wav", np.stack(sides, 1), 8000, "ULAW")
    return record("tv/late", 10, 16, 2, DRIFT)[1]


def steps():
    """Each block of settings as a mapping, and each command as its words."""
    guide = (LIBRARY.parent / "docs/archive.md").read_text(encoding="utf-8")
    for language, block in re.findall(r"(?s)```(sh|yaml)\n(.*?)```", guide):
        if language == "yaml":
            yield dict(flattened(YAML(typ="safe").load(block)))
        else:
            yield from (
                shlex.split(line.replace("--hours 1", "--hours 0.004"), True) for line in block.splitlines()
            )


def test_the_guide_leads_from_the_folders_to_a_promoted_model(nowhere, monkeypatch):
    late, place, results, pools, anchors_work = write_archive(nowhere.root), nowhere, {}, [], []
    monkeypatch.setattr(segmenter, "hear", hear := Mock(wraps=segmenter.hear))
    for step in steps():
        if isinstance(step, dict):
            place.set({"augmentation": {}, "last_pass": {}} | step)
        elif step[0] == "cd":
            place = type(nowhere)(place.root / step[1])
            place.set(TINY)
        else:
            results[step[1]] = result = place.ethai(*step[1:])
            assert (step[0], result.exit_code) == ("ethai", 0), result.output
        if "run" in step:
            pools.append(pd.read_parquet(place.root / "artifacts/raw_corpora/clips.parquet"))
            anchors_work.append(transcribed_by(place.root, "anchor_model"))
            place.set(
                {"promotion": {"max_first_cer": 100}}
            )  # after the pilot, so that there is no champion yet

    pilot, clips = pools
    assert set(pilot.recording) < set(clips.recording)
    assert set(pilot.fingerprint) == set(clips.fingerprint[clips.recording.isin(pilot.recording)])
    assert all(f"{name}: up to date" in results["run"].stderr for name in ("aligner", "anchor_model"))
    assert set(anchors_work[0]) & set(pilot.fingerprint[pilot.role == "weak"])
    assert len(anchors_work[0]) < len(anchors_work[1]) == len(set(anchors_work[1]))
    assert len({call.args[:2] for call in hear.call_args_list}) == hear.call_count == 10

    report = json.loads((place.root / "reports/segments.json").read_text())["recordings"]
    found = {Path(one["recording"]).stem: one for one in report}
    assert "translation" in found["translated"]["finding"] and found["translated"]["unlabelled_seconds"] > 3
    assert "translated.flac" in results["run"].stderr
    assert (
        "has the sound of" in found["rerun"]["held_out"] and not clips.recording.str.contains("rerun").any()
    )
    labels = pd.read_parquet(place.root / "artifacts/raw_corpora/labels.parquet").text
    is_late = clips.recording.str.contains("late.flac")
    assert list(labels[is_late]) == [one.text for one in late]
    np.testing.assert_allclose(clips.start[is_late], [one.start for one in late], atol=0.45)
    assert clips.speaker[clips.corpus == "calls"].nunique() == 4
    assert clips.groupby("recording").role.nunique().max() == 1

    first, best = (
        read_figures(place.root / "artifacts" / name) for name in ("zipformer_iter0", "best_zipformer")
    )
    hours = clips[labels.notna()].groupby("role").duration.sum() / 3600
    assert first["training_hours"] == pytest.approx(3 * hours.precise + hours.weak)
    assert best["dev_cer"] == min(best["before_last_pass_dev_cer"], best["last_pass_dev_cer"])
    heard = [json.loads(line) for line in results["transcribe"].stdout.splitlines()]
    assert [one["channel"] for one in heard] == [0, 1, 0, 1]

    workspace, subtitles = Workspace(place.root), nowhere.root / "tv/late.srt"
    assert bring_up_to_date(workspace, "recordings", {}).how == "up to date"
    subtitles.write_text(subtitles.read_text(encoding="utf-8").replace("[เพลง]", "นะ", 1), encoding="utf-8")
    assert bring_up_to_date(workspace, "recordings", {}).how == "computed"


def transcribed_by(root, asset):
    """The fingerprint of each clip that the model has heard, as often as it has."""
    shards = root.glob(f".ethai/cache/transcripts/{digest([root / 'artifacts' / asset])}-*/*.arrow")
    return [one for shard in shards for one in pd.read_feather(shard).fingerprint]
