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
    assert read_json(finished.root / "artifacts/compressed_model/model.json")["draft_bonus"] == 4
    assert "synthetic" in (finished.root / "reports/index.html").read_text()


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


def parents(workspace):
    """The newest first."""
    experiment = connect(Workspace(workspace.root))
    return mlflow.MlflowClient().search_runs([experiment], "tags.ethai.kind = 'pipeline'")


def children(parent):
    condition = f"tags.mlflow.parentRunId = '{parent.info.run_id}'"
    runs = mlflow.MlflowClient().search_runs([parent.info.experiment_id], condition)
    assert len({run.info.run_name for run in runs}) == len(runs)
    return {run.info.run_name: run for run in runs}


def test_mlflow_has_a_parent_with_a_child_for_each_stage(finished):
    parent, hashes = parents(finished)[-1], locked_hashes(finished)
    stages, summary = children(parent), read_json(finished.root / "reports/summary.json")
    assert stages.keys() == {*hashes, "listening_page", "registered_model"}
    assert {run.info.status for run in (parent, *stages.values())} == {"FINISHED"}
    assert {name: parent.data.tags[f"dvc.output.{name}"] for name in hashes} == hashes
    assert parent.data.metrics["final/test_cer"] == summary["systems"]["compressed"]["test"]
    for name in ("dev", "test"):
        curve = mlflow.MlflowClient().get_metric_history(parent.info.run_id, f"by_round/{name}_cer")
        assert sorted((point.step, point.value) for point in curve) == [
            (row["iteration"], pytest.approx(row["cer"][name])) for row in summary["iterations"]
        ]
    assert {one.dataset.name for one in parent.inputs.dataset_inputs} == {"precise", "weak", "dev", "test"}
    read = {one.dataset.name for one in stages["zipformer_iter1"].inputs.dataset_inputs}
    assert "refined_labels_iter1/labels.parquet" in read
    files = {file.path for file in mlflow.MlflowClient().list_artifacts(parent.info.run_id)}
    assert files == {"index.html", "summary.json", "refinement.html", "refinement.json"}


def test_mlflow_is_given_no_audio_and_no_transcript(finished):
    runs = finished.root.glob("mlartifacts/*/artifacts/*")
    stored = b"".join(path.read_bytes() for path in (finished.root / "mlflow.db", *runs))
    texts = pd.read_parquet(finished.root / "artifacts/raw_corpora/labels.parquet").text.dropna()
    assert b"EThai-ASR report" in stored and b"data:audio" not in stored
    assert [text for text in texts if len(text) > 8 and text.encode() in stored] == []


def test_a_rerun_is_whole_in_mlflow_and_one_with_nothing_to_do_is_absent(copied):
    first = parents(copied)[-1]
    copied.set({"refinement.rounds": 1})
    copied.run("refinement")
    second = parents(copied)[0]
    differing = {key for key, value in first.data.params.items() if second.data.params[key] != value}
    assert differing == {"refinement.rounds"}
    assert second.data.metrics["zipformer/dev_cer"] > 0
    made, reused = (children(parent)["zipformer_iter1"] for parent in (first, second))
    assert reused.data.tags["ethai.made_by"] == made.info.run_id
    assert reused.data.metrics["dev_cer"] == made.data.metrics["dev_cer"]
    assert children(second)["best_zipformer"].data.tags["ethai.outcome"] == "computed"

    count = len(mlflow.search_runs([first.info.experiment_id]))
    assert copied.run("refinement") == (set(), set())
    assert len(mlflow.search_runs([first.info.experiment_id])) == count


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
    assert copied.run() == ({"compressed_model", "evaluation_report"}, set())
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
    rows = [(row["path"], row["text"]) for row in map(json.loads, lines)]
    assert rows == list(zip(map(str, clips), expected, strict=True))


def test_the_papers_method_runs_too(new_workspace):
    workspace = new_workspace("--method", "paper")
    workspace.run()
    decisions = pd.read_parquet(workspace.root / "artifacts/refined_labels_iter2/decisions.parquet")
    assert decisions.anchor.notna().sum() == 48
    assert 0 < (decisions.distance < 0.9).sum() < 48
    assert list(decisions.label.dropna()) == list(decisions.zipformer[decisions.distance < 0.9])
    assert read_json(workspace.root / "reports/summary.json")["chosen_iteration"] == 2
    assert read_json(workspace.root / "artifacts/compressed_model/model.json")["draft"] is False
    connect(Workspace(workspace.root))
    assert mlflow.MlflowClient().get_model_version_by_alias("ethai-asr", "champion").version in (1, "1")


def test_the_study_has_every_mode_and_only_its_own_job_makes_it(finished, copied):
    assert not (finished.root / "artifacts/compression_study_report").exists()
    tiny = YAML(typ="safe").load(copied.root / "params.yaml")["llm"]
    copied.set(
        {
            "study_backbones": {"<a>": tiny},
            "compression.strategy": "tokens",
            "compression.frame_shares": [],
            "compression.thetas": [0],
        }
    )
    assert "fine_tuning" in copied.ethai("run", "compression_study").stdout
    rows = read_json(copied.root / "reports/compression_study.json")["rows"]
    assert [row["mode"] for row in rows] == [
        "uncompressed",
        "convolution",
        "scratch",
        "fine_tuning",
        "inference",
    ]
    assert rows[1]["kept_frames"] == pytest.approx(0.25, abs=0.02)
    assert (
        rows[0]["test_cer"]["test"]
        == read_json(copied.root / "reports/summary.json")["systems"]["lora"]["test"]
    )
    assert "&lt;a&gt;" in (copied.root / "reports/compression_study.html").read_text()


def test_settings_of_format_1_keep_their_meaning(copied):
    params = YAML().load(copied.root / "params.yaml")
    for section, keys in {
        "refinement": ["strategy", "lazy_anchor", "read_numbers", "guards"],
        "compression": ["strategy", "mode", "thetas", "draft"],
    }.items():
        for key in keys:
            del params[section][key]
    YAML().dump(params, copied.root / "params.yaml")
    copied.run()
    assert read_json(copied.root / "reports/refinement.json")["strategy"] == "agreement"
    assert len(read_json(copied.root / "reports/summary.json")["sweep"]) == 2
