"""Corrections, guards and evidence, through a workspace."""

import base64
import io
import re
import shutil

import pandas as pd
import pytest
import soundfile
from dagster import AssetCheckKey, AssetKey, DagsterInstance

from ml.files import read_json
from ml.models.kinds import load_model

ROUNDS = {"refined_labels_iter1", "zipformer_iter1", "refined_labels_iter2", "zipformer_iter2"}


def decisions(workspace, number):
    return pd.read_parquet(workspace.root / f"artifacts/refined_labels_iter{number}/decisions.parquet")


def check(workspace, asset, name):
    with DagsterInstance.from_config(str(workspace.root / ".dagster")) as instance:
        record = instance.get_latest_asset_check_evaluation_record(AssetCheckKey(AssetKey(asset), name))
    return record.evaluation


def weights(workspace, asset):
    return (workspace.root / f"artifacts/{asset}/weights.safetensors").read_bytes()


def test_every_clip_has_a_decision_and_the_report_adds_them_up(finished):
    rows = decisions(finished, 2).merge(
        pd.read_parquet(finished.root / "artifacts/raw_corpora/clips.parquet")
    )
    labels = pd.read_parquet(finished.root / "artifacts/refined_labels_iter2/labels.parquet")
    precise, weak = rows[rows.role == "precise"], rows[rows.role == "weak"]
    assert len(precise) == len(weak) == 24
    assert rows[["given", "zipformer", "decision", "reason"]].notna().all(axis=None)
    assert list(precise.label) == list(precise.given)
    assert list(labels.text) == list(rows.label.dropna())
    assert 0 < weak.duration[weak.anchor.notna()].sum() < 0.6 * weak.duration.sum()

    corpus = read_json(finished.root / "reports/refinement.json")["rounds"][1]["corpora"][1]
    for decision in ("kept", "changed", "dropped"):
        assert corpus[decision] * 3600 == pytest.approx(weak.duration[weak.decision == decision].sum())
    regained = decisions(finished, 1).label.isna() & rows.label.notna()
    assert corpus["regained"] * 3600 == pytest.approx(rows.duration[regained].sum())
    assert check(finished, "zipformer_iter2", "no_worse_on_dev").description.startswith("Dev CER")


def test_the_listening_page_plays_and_stays_in_the_workspace(finished):
    page = (finished.root / "reports/listen.html").read_text()
    clips = re.findall(r"data:audio/mpeg;base64,([^\"]+)", page)
    assert soundfile.info(io.BytesIO(base64.b64decode(clips[0]))).duration > 0.5
    assert "http" not in re.sub(r"base64,[^\"]+|http-equiv", "", page)
    stored = finished.files(".dvc") | finished.files("mlartifacts")
    assert not any(clips[0].encode() in content for content in stored.values())


def test_labels_and_weights_are_the_same_without_the_truth(finished, copied):
    copied.set({"data.truth": None})
    for made in ("artifacts", ".dvc/cache", ".ethai", "dvc.lock"):
        path = copied.root / made
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert copied.run("refinement")[0] > ROUNDS
    for asset in (*ROUNDS, "anchor_model", "best_zipformer"):
        assert copied.files(f"artifacts/{asset}") == finished.files(f"artifacts/{asset}")
    assert read_json(copied.root / "reports/refinement.json")["rounds"][0]["corpora"][1]["label_cer"] is None


def test_corrections_override_every_model_and_rerun_only_the_rounds(copied):
    file = copied.root / "fixes.tsv"
    file.write_text("weak/audio/weak-00000.flac\t<b>แก้แล้ว\nweak-00001\t\nprecise-00002\tแก้อีก\n")
    copied.set({"refinement.corrections": "fixes.tsv"})
    computed = copied.run("refinement")[0] - {"raw_corpora"}
    assert computed == ROUNDS | {"review", "best_zipformer", "refinement_report"}
    rows = decisions(copied, 2).query('reason == "a reviewer\'s correction"').fillna({"label": "none"})
    assert list(rows.label) == ["แก้อีก", "<b>แก้แล้ว", "none"]
    assert "<b>" not in (copied.root / "reports/listen.html").read_text()

    assert load_model(copied.root / "artifacts/zipformer_iter1").pieces.can_spell("<b>")
    assert "<b>แก้แล้ว" in list(pd.read_parquet(copied.root / "artifacts/best_zipformer/labels.parquet").text)

    file.write_text(file.read_text() + "\n")
    assert copied.run("refinement")[0] == {"review"}
    file.write_text(file.read_text() + "weak-99999\tไม่มี\n")
    assert "fixes.tsv:5: 'weak-99999' names no one training clip" in copied.ethai("run").stderr

    params = copied.root / "params.yaml"
    params.write_text(params.read_text().replace("  corrections: fixes.tsv\n", ""))
    copied.run("refinement")
    assert "a reviewer's correction" not in list(decisions(copied, 2).reason)


def test_a_round_that_keeps_too_little_ends_refinement(copied):
    copied.set({"refinement.guards": {"min_kept_share": 1}, "refinement.threshold": 0.01, "llm": None})
    copied.run()
    failed = check(copied, "refined_labels_iter1", "keeps_enough")
    assert not failed.passed
    assert "min_kept_share" in failed.description
    assert (
        weights(copied, "best_zipformer")
        == weights(copied, "zipformer_iter2")
        == weights(copied, "zipformer_iter0")
    )
    summary = read_json(copied.root / "reports/summary.json")
    assert (summary["chosen_iteration"], summary["iterations"][2]["kept_share"]) == (0, 1)
    assert list(summary["systems"]) == ["anchor", "zipformer"]
    assert "Round 1 ended refinement" in (copied.root / "reports/index.html").read_text()
    assert "needs an LLM" in copied.ethai("run", "speech_llm").stderr


def test_a_round_that_is_worse_on_dev_is_passed_over(copied, monkeypatch):
    # Four dev clips can show nothing significant, so the comparison is given.
    worse = type("Comparison", (), {"difference": 0.2, "p_value": 0.001})
    monkeypatch.setattr("ml.refinement.guards.compare", lambda *texts: worse)
    copied.set({"refinement.guards": {"min_kept_share": 0}, "refinement.encoder": "last"})
    (copied.root / "fixes.tsv").write_text("weak-00001\t\nweak-00002\tมา\n")
    copied.set({"refinement.corrections": "fixes.tsv"})
    copied.run("refinement")
    assert not check(copied, "zipformer_iter1", "no_worse_on_dev").passed
    assert weights(copied, "best_zipformer") == weights(copied, "zipformer_iter0")
    given = list(pd.read_parquet(copied.root / "artifacts/raw_corpora/train/labels.parquet").text)
    for asset in ("best_zipformer", "refined_labels_iter2"):
        labels = pd.read_parquet(copied.root / f"artifacts/{asset}/labels.parquet")
        assert list(labels.text) == [*given[:25], "มา", *given[27:]]


def test_a_column_is_a_slice_and_retrains_nothing(copied):
    copied.set({"data.slices": ["speaker", "duration"]})
    assert copied.run("refinement")[0] == {"raw_corpora", "refinement_report"}
    slices = read_json(copied.root / "reports/refinement.json")["slices"]
    assert sum(row["clips"] for row in slices if row["slice"].startswith("speaker: ")) == 24
    assert sum(row["slice"].startswith("duration: ") for row in slices) == 12
    copied.set({"data.slices": ["accent"]})
    assert "no training or dev corpus has a column 'accent'" in copied.ethai("run").stderr
