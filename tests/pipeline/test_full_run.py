"""What a run leaves behind, checked through Dagster's, DVC's and MLflow's own interfaces."""

import json
import os
import subprocess
import sys
from pathlib import Path

import jiwer
import pandas as pd
import pytest
from dagster import AssetKey, DagsterInstance
from ruamel.yaml import YAML

from ml.files import read_json
from ml.serving.store import connect, mlflow
from ml.stages.workspace import Workspace
from ml.text.normalise import scoring_text


def shell(workspace, *command, **variables):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", **variables}
    done = subprocess.run(command, cwd=workspace.root, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def locked_hashes(workspace):
    stages = YAML().load(workspace.root / "dvc.lock")["stages"]
    return {name: stage["outs"][0]["md5"] for name, stage in stages.items()}


def test_the_summary_is_jiwers_score_of_the_transcripts(finished):
    summary = read_json(finished.root / "reports/summary.json")
    assert [row["iteration"] for row in summary["iterations"]] == [0, 1, 2]
    assert summary["iterations"][0]["kept_share"] == 1
    assert summary["iterations"][0]["label_cer"] > 0.1
    assert list(summary["systems"]) == ["anchor", "zipformer", "aligned", "lora", "compressed"]
    assert [row["kept_frames"] for row in summary["sweep"]] == pytest.approx([0.6, 0.3], abs=0.02)
    heard = pd.read_parquet(finished.root / "artifacts/evaluation_report/heard.parquet")
    test = heard[heard.key.str.startswith("test/")].map(scoring_text)
    for system, rates in summary["systems"].items():
        assert rates["test"] == pytest.approx(jiwer.cer(list(test.reference), list(test[system])))
    assert "synthetic" in (finished.root / "reports/index.html").read_text()


def test_precise_labels_stay_and_weak_ones_are_the_zipformers(finished):
    artifacts = finished.root / "artifacts"
    labels = pd.read_parquet(artifacts / "refined_labels_iter1/labels.parquet").set_index("key").text
    decisions = pd.read_parquet(artifacts / "refined_labels_iter1/decisions.parquet").set_index("key")
    given = pd.read_parquet(artifacts / "raw_corpora/train/labels.parquet").set_index("key").text
    kept = decisions[decisions.distance < 0.9]
    assert 0 < len(kept) <= len(decisions) == 24
    assert dict(labels) == dict(given.drop(decisions.index)) | dict(kept.zipformer)


def test_dagster_dvc_and_mlflow_name_the_same_bytes(finished):
    hashes = locked_hashes(finished)
    with DagsterInstance.from_config(str(finished.root / ".dagster")) as instance:
        events = {name: instance.get_latest_materialization_event(AssetKey(name)) for name in hashes}
    connect(Workspace(finished.root))
    for name, event in events.items():
        assert event.asset_materialization.tags["dagster/data_version"] == hashes[name]
    link = events["lora_model"].asset_materialization.metadata["mlflow_run"].url
    run = mlflow.get_run(link.rpartition("/")[2])
    assert run.data.tags["dvc.input.aligned_adapter"] == hashes["aligned_adapter"]
    assert run.data.tags["dagster.run_id"] == events["lora_model"].run_id
    assert run.data.params["speech_llm.lora.rank"] == "16"
    assert len(mlflow.MlflowClient().get_metric_history(run.info.run_id, "lora/loss")) > 1


def test_the_bare_dagster_command_recomputes_nothing_and_dvc_agrees(copied):
    before = (copied.root / "dvc.lock").read_bytes()
    variables = {
        "DAGSTER_MODULE_NAME": "ethai_dagster.definitions",
        "DAGSTER_HOME": str(copied.root / ".dagster"),
    }
    shell(copied, "dagster", "job", "execute", "-j", "full_pipeline", **variables)
    assert (copied.root / "dvc.lock").read_bytes() == before
    assert json.loads(shell(copied, "dvc", "status", "--json")) == {}
    connect(Workspace(copied.root))
    assert len(mlflow.MlflowClient().search_model_versions()) == 1


def test_dvc_repro_shares_the_code_and_the_cache(copied):
    copied.set({"compression.frame_shares": []})
    shell(copied, "dvc", "repro", "-s", "theta_sweep_report")
    assert copied.run() == ({"raw_corpora", "compressed_model", "evaluation_report"}, set())
    assert read_json(copied.root / "reports/summary.json")["chosen_theta"] is None
    assert "compressed_model is the uncompressed model" in (copied.root / "reports/index.html").read_text()

    copied.set({"compression.frame_shares": [0.6, 0.3]})
    assert "Running stage" not in shell(copied, "dvc", "repro")
    assert len(read_json(copied.root / "reports/summary.json")["sweep"]) == 2


def test_the_champion_loads_in_a_new_process_from_a_moved_workspace(finished, copied):
    clips = sorted((copied.root / "artifacts/demo_corpus/audio").glob("test-*"))
    hidden = finished.root.rename(finished.root.with_name("hidden"))
    try:
        lines = shell(copied, "ethai", "transcribe", "--format", "jsonl", *clips).splitlines()
    finally:
        hidden.rename(finished.root)
    heard = pd.read_parquet(copied.root / "artifacts/evaluation_report/heard.parquet")
    expected = heard[heard.key.str.startswith("test/")].compressed
    assert list(map(json.loads, lines)) == [
        {"path": str(clip), "text": text} for clip, text in zip(clips, expected, strict=True)
    ]


def test_the_papers_method_runs_too(new_workspace):
    workspace = new_workspace("--method", "paper")
    workspace.run()
    assert len(pd.read_parquet(workspace.root / "artifacts/refined_labels_iter2/decisions.parquet")) == 48
    assert read_json(workspace.root / "reports/summary.json")["chosen_iteration"] == 2
