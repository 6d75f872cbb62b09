"""Anchors and baselines that the run does not train."""

import json
import shutil

import numpy as np
import pandas as pd

from ml.files import read_json
from ml.stages.anchor import make_anchor
from ml.stages.names import TRAIN_CLIPS
from ml.stages.pool import Split
from ml.stages.running import Run
from ml.stages.table import stage_table
from ml.stages.workspace import Workspace
from ml.text.normalise import training_text


def write_transcripts(workspace, name, manifest, keep):
    rows = list(
        map(json.loads, (workspace.root / "artifacts/demo_corpus" / manifest).read_text().splitlines())
    )
    lines = [f"{row['audio_filepath']}\t{row['text']}\n" for row in rows[:keep]]
    (workspace.root / name).write_text("".join(lines))
    return [row["text"] for row in rows]


def test_baselines_are_scored_beside_the_runs_systems(copied):
    texts = write_transcripts(copied, "theirs.tsv", "test.jsonl", keep=3)
    shutil.copytree(copied.root / "artifacts/zipformer_iter0", copied.root / "old model")
    file, folder = {"kind": "transcripts", "file": "theirs.tsv"}, {"kind": "pretrained", "name": "old model"}
    copied.set({"baselines": {"ของเขา": file, "old": folder}})
    assert copied.run()[0] == {"baseline_models", "evaluation_report"}
    summary = read_json(copied.root / "reports/summary.json")
    assert summary["systems"]["old"] == summary["iterations"][0]["cer"]
    assert summary["systems"]["ของเขา"] == {"test": len(texts[3]) / len("".join(texts))}
    assert summary["scores"]["ของเขา"]["test"]["missing"] == 1

    shutil.copytree(copied.root / "artifacts/anchor_model", copied.root / "old model", dirs_exist_ok=True)
    assert copied.run()[0] == {"baseline_models", "evaluation_report"}
    systems = read_json(copied.root / "reports/summary.json")["systems"]
    assert systems["old"] == systems["anchor"]


def test_a_file_can_be_the_anchor(copied):
    texts = write_transcripts(copied, "anchor.tsv", "truth.jsonl", keep=20)
    copied.set({"anchor": {"kind": "transcripts", "file": "anchor.tsv"}})
    copied.set({"refinement.strategy": "agreement", "refinement.lazy_anchor": None})
    copied.run()
    decisions = pd.read_parquet(copied.root / "artifacts/refined_labels_iter1/decisions.parquet")[24:]
    assert list(decisions.anchor[:20]) == texts[:20]
    assert decisions.label[20:].isna().all()
    assert read_json(copied.root / "reports/summary.json")["systems"]["anchor"] == {}


def test_a_whisper_learns_its_own_texts_of_some_weak_clips(copied, monkeypatch):
    taught = []
    monkeypatch.setattr("ml.whisper.tuning.tune_whisper", lambda *arguments: taught.append(arguments[4]))
    teacher = copied.root / "artifacts/zipformer_iter0"  # any model will do, since the tuning is left out
    anchor = {"kind": "tuned_whisper", "name": str(teacher), "self_taught_hours": 20 / 3600}
    copied.set({"anchor": anchor | {"training": {"epochs": 1, "learning_rate": 1, "batch_seconds": 9}}})
    workspace = Workspace(copied.root)
    run = Run(workspace, workspace.settings(), copied.root, print)
    monkeypatch.setattr("ml.stages.anchor.fetch", lambda *name: teacher)
    monkeypatch.setattr(
        "ml.stages.passes.transcribe", lambda model, clips: [f"heard {n}" for n in clips.seconds.round()]
    )
    make_anchor(run)
    (examples,), precise = taught, Split.of(run, "precise")
    weak = examples.take(np.arange(len(precise), len(examples.texts)))
    assert list(examples.texts[: len(precise)]) == list(precise.examples(precise.given_labels).texts)
    assert weak.texts == [training_text(f"heard {n}") for n in weak.speech.seconds.round()]
    assert 20 <= weak.speech.seconds.sum() < 20 + weak.speech.seconds.max()
    assert TRAIN_CLIPS in stage_table(run.settings)["anchor_model"].inputs
