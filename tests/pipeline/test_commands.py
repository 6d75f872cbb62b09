import json

import pandas as pd
import pytest
from dagster import AssetCheckKey, AssetKey, DagsterInstance

from ml.stages.pilot import set_pilot
from ml.stages.workspace import Workspace


def refusal(result):
    """The message of a user's mistake."""
    assert result.exit_code != 0
    assert "Traceback" not in result.output
    return result.stderr.partition("Error: ")[2]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"refinment": {}}, "refinment: unknown setting"),
        ({"zipformer.training.epoch": 3}, "zipformer.training.epoch: unknown setting"),
        ({"anchor.training.learning_rate": -1}, "anchor.training: "),
        ({"speech_llm.stage1.learning_rate": float("nan")}, "speech_llm.stage1"),
        ({"compression.frame_shares": [25]}, "compression.frame_shares.0"),
        ({"format_version": 2}, "another version"),
        ({"tracking_uri": "mlflow.db"}, "tracking_uri"),
        ({"llm": {"kind": "pretrained", "name": ".dagster"}}, "is no LLM"),
        ({"llm.text": "absent.txt"}, "absent.txt"),
        ({"llm": {"kind": "pretrained", "name": "./absent"}}, "./absent"),
    ],
)
def test_a_bad_setting_stops_the_run_before_any_training(new_workspace, changes, cause):
    workspace = new_workspace()
    workspace.set(changes)
    assert cause in refusal(workspace.ethai("run"))
    assert not (workspace.root / "artifacts/zipformer_iter0").exists()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"data.dev": "absent.jsonl"}, "absent.jsonl does not exist"),
        ({"data.precise": [], "data.weak": []}, "no training corpus"),
        ({"data.precise": []}, "precise"),
    ],
)
def test_bad_data_stops_the_run_and_damages_nothing(copied, changes, cause):
    before = copied.files()
    copied.set(changes)
    assert cause in refusal(copied.ethai("run"))
    assert copied.files() == before


def test_a_dev_clip_in_training_fails_the_asset_check(copied):
    copied.set({"data.weak": ["artifacts/demo_corpus/dev.jsonl"]})
    assert "also in training" in refusal(copied.ethai("run"))
    key = AssetCheckKey(AssetKey("raw_corpora"), "held_out_from_training")
    with DagsterInstance.from_config(str(copied.root / ".dagster")) as instance:
        history = instance.event_log_storage.get_asset_check_execution_history(key, limit=100)
    assert (history[0].status.value, history[-1].status.value) == ("FAILED", "SUCCEEDED")


def test_broken_yaml_is_located(new_workspace):
    workspace = new_workspace()
    params = workspace.root / "params.yaml"
    params.write_text("seed: 0\nseed: 1\n")
    assert "line 2" in refusal(workspace.ethai("run"))


def test_params_as_windows_saves_them_read_the_same(new_workspace):
    workspace = Workspace(new_workspace().root)
    clean = workspace.settings()
    workspace.params.write_text(workspace.params.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert workspace.settings() == clean


def test_init_takes_the_language_from_the_labels(nowhere, finished, shared):
    for language, folder in {
        "th": finished.root / "artifacts/demo_corpus",
        "en": shared / "data/an4",
    }.items():
        corpora = ["--precise", folder / "precise.jsonl", "--dev", folder / "dev.jsonl"]
        assert nowhere.ethai("init", language, "--profile", "cpu", *corpora).exit_code == 0
        assert Workspace(nowhere.root / language).settings().language == language


def test_init_refuses_early_and_writes_nothing(nowhere, finished):
    dev = finished.root / "artifacts/demo_corpus/dev.jsonl"
    cpu = ["init", "new", "--profile", "cpu"]
    assert "--dev" in refusal(nowhere.ethai(*cpu, "--weak", dev))
    assert "absent.jsonl" in refusal(
        nowhere.ethai(*cpu, "--precise", dev, "--dev", dev, "--weak", "absent.jsonl")
    )
    assert "NAME=PATH" in refusal(nowhere.ethai(*cpu, "--test", dev))
    assert "--profile cpu" in refusal(nowhere.ethai("init", "new", "--precise", dev))
    assert "exists already" in refusal(nowhere.ethai("init", finished.root))
    assert "ethai init" in refusal(nowhere.ethai("run"))
    assert not list(nowhere.root.iterdir())


def test_exported_labels_read_back_as_a_corpus(finished, tmp_path):
    out = tmp_path / "labels.jsonl"
    assert finished.ethai("export", "labels", "--iteration", 2, out).exit_code == 0
    listed = map(json.loads, finished.ethai("inspect", out, "--list").stdout.splitlines())
    labels = pd.read_parquet(finished.root / "artifacts/refined_labels_iter2/labels.parquet")
    assert {row["id"]: row["text"] for row in listed} == dict(labels.values)
    assert "--force" in refusal(finished.ethai("export", "labels", "--iteration", 1, out))
    assert "no round 9" in refusal(finished.ethai("export", "labels", "--iteration", 9, tmp_path / "other"))


def test_transcribe_finishes_the_good_files_and_score_reads_its_output(finished, tmp_path):
    corpus = finished.root / "artifacts/demo_corpus"
    (tmp_path / "bad.wav").write_text("not audio")
    clips = [tmp_path / "bad.wav", *sorted(corpus.glob("audio/dev-*")), tmp_path / "absent.wav"]
    result = finished.ethai("transcribe", "--model", "zipformer_iter0", *clips)
    assert "bad.wav" in refusal(result)
    assert "absent.wav" in refusal(result)
    (tmp_path / "heard.txt").write_text(result.stdout)
    scored = json.loads(
        finished.ethai("score", corpus / "dev.jsonl", tmp_path / "heard.txt", "--json").stdout
    )
    figures = json.loads((finished.root / "artifacts/zipformer_iter0/figures.json").read_text())
    assert (scored["missing"], scored["cer"]) == (0, pytest.approx(figures["dev_cer"], abs=0.03))


def test_a_pilot_comes_and_goes_and_leaves_the_settings_as_they_were(new_workspace):
    folder = new_workspace()
    workspace = Workspace(folder.root)
    before = workspace.settings()
    for hours in (2, 0.5):
        set_pilot(workspace, hours)
        assert workspace.settings().data.pilot_hours == hours
    set_pilot(workspace, None)
    assert workspace.settings() == before and workspace.params.read_text().startswith("# The demo")
    assert "pilot_hours" in refusal(folder.ethai("run", "--hours", "inf"))
    folder.set({"data.weak": []})
    assert "data.weak names none" in refusal(folder.ethai("run", "--hours", 1))
