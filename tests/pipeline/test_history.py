"""Past results are listed, brought back and let go."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from dvc.repo import Repo
from ruamel.yaml import YAML

from assets.liveness import alive
from ml.serving.store import connect, mlflow
from ml.stages.workspace import LIBRARY, Workspace
from tests.pipeline.stored import cached, forget, history, outputs, run_stage, succeed

FIXES = "weak-00001\tแก้\n"


def test_a_result_comes_back_by_id_run_or_version_and_nothing_is_lost(copied):
    params, first = copied.root / "params.yaml", outputs(copied)
    copied.set({"compression.frame_shares": []})
    copied.run()
    second = outputs(copied)
    old, new = history(copied)
    summary = json.loads((copied.root / "reports/summary.json").read_text())
    assert new["changed_settings"] == {"compression.frame_shares": []}
    assert new["cer"][new["final_model"]] == summary["systems"]["compressed"]
    assert new["cer"]["zipformer_iter1"] == summary["iterations"][1]["cer"]
    assert (old["present"], new["present"]) == (False, True)
    assert f"dev {summary['systems']['compressed']['dev']:.1%}" in succeed(copied, "history")

    params.write_text(params.read_text() + "half: [edited\n")
    edited = outputs(copied)
    said = succeed(copied, "restore", old["id"])
    assert outputs(copied) == first
    saved = history(copied)[-1]
    assert f"ethai restore {saved['id']}" in said
    assert "cannot be run as it is" in succeed(copied, "restore", saved["id"])
    assert outputs(copied) == edited

    succeed(copied, "restore", old["id"])
    sweep = mlflow.search_runs([connect(Workspace(copied.root))], "run_name = 'theta_sweep_report'")
    parents = mlflow.search_runs([connect(Workspace(copied.root))], "tags.ethai.kind = 'pipeline'").run_id
    names = {
        sweep.run_id[0]: second,
        "v1": first,
        "@challenger": second,
        parents[1]: first,
        parents[0]: second,
    }
    for name, expected in (names | {"1": first}).items():
        succeed(copied, "restore", name)
        assert outputs(copied) == expected
    assert copied.run() == (set(), set())
    assert len(history(copied)) == 3


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("round2", "no result round2"),
        ("v9", "no version 9"),
        ("@best", "no version best"),
        ("0" * 32, "no run"),
    ],
)
def test_an_unknown_result_is_refused(finished, name, cause):
    result = finished.ethai("restore", name)
    assert result.exit_code == 1
    assert cause in result.stderr


def test_a_run_brings_its_own_settings_where_others_gave_the_same_output(copied):
    copied.set({"refinement.spellings": "spellings.tsv"})
    (copied.root / "spellings.tsv").touch()
    before = copied.files()
    run_stage(copied, "review")
    assert copied.files() == before
    runs = mlflow.search_runs([connect(Workspace(copied.root))], "run_name = 'review'").run_id
    for run, spellings in {runs.iloc[-1]: None, runs[0]: "spellings.tsv"}.items():
        succeed(copied, "restore", run)
        assert Workspace(copied.root).settings().refinement.spellings == spellings


def test_commands_that_run_no_model_import_no_torch(copied):
    commands = ["history"], ["gc", "--dry-run"], ["restore", "v1"], ["run"]
    script = (
        "import sys; from ethai_dagster.cli import main\n"
        f"for command in {commands}: main(command, standalone_mode=False)\n"
        "sys.exit('torch' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=copied.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_corrections_come_back_and_the_newer_ones_are_kept(copied, tmp_path):
    fixes, spellings = copied.root / "fixes.tsv", tmp_path / "spellings.tsv"
    fixes.write_text(FIXES)
    spellings.write_text("ก\tข\n")
    (copied.root / "linked.tsv").symlink_to(spellings)
    copied.set({"refinement.corrections": "fixes.tsv", "refinement.spellings": "linked.tsv"})
    run_stage(copied, "review")
    first, reviewed = history(copied)
    succeed(copied, "restore", first["id"])

    fixes.write_text("a day's work")  # which the settings of the moment do not even name
    spellings.write_text("ค\tง\n")
    assert "outside the workspace" in succeed(copied, "restore", reviewed["id"])
    assert (fixes.read_text(), spellings.read_text()) == (FIXES, "ค\tง\n")
    assert not (copied.root / "artifacts/lora_model").exists()
    succeed(copied, "restore", history(copied)[-1]["id"])
    assert fixes.read_text() == "a day's work"
    assert (copied.root / "artifacts/lora_model").exists()


def test_changed_code_is_noticed_and_an_older_result_still_comes_back(copied, tmp_path, monkeypatch):
    before = outputs(copied)
    upgraded = shutil.copytree(LIBRARY, tmp_path / "ml")
    with (upgraded / "stages/evaluation.py").open("a") as code:
        code.write("# changed\n")
    monkeypatch.setattr("ml.stages.dvc_files.LIBRARY", upgraded)
    assert copied.run() == ({"evaluation_report"}, set())
    assert outputs(copied) != before
    assert "would redo evaluation_report:" in succeed(copied, "restore", history(copied)[0]["id"])
    assert outputs(copied) == before


def test_bytes_that_are_gone_are_recomputed_and_compared(copied):
    before = copied.files("artifacts/refined_labels_iter2")
    forget(copied, "refined_labels_iter2", "evaluation_report")
    (result,) = history(copied)
    assert not result["stored"]
    assert "are gone" in copied.ethai("restore", result["id"], "--no-recompute").stderr
    said = succeed(copied, "restore", result["id"])
    assert "refined_labels_iter2: recomputed, identical" in said
    assert "evaluation_report: recomputed, not identical" in said
    assert copied.files("artifacts/refined_labels_iter2") == before


@pytest.mark.parametrize(
    ("also_gone", "cause"), [([], "the audio of 1 clips"), (["raw_corpora"], "corpora are not those")]
)
def test_nothing_is_recomputed_from_other_audio(copied, also_gone, cause):
    shutil.copytree(copied.root / "artifacts/demo_corpus", copied.root / "mine")
    copied.set({"data.test": {"test": "mine/test.jsonl"}})
    for stage in ("raw_corpora", "refinement_report"):
        run_stage(copied, stage)
    forget(copied, "refinement_report", *also_gone)
    clip = copied.root / "mine/audio/test-00000.flac"
    soundfile.write(clip, np.flip(soundfile.read(clip)[0]), 16_000)
    assert cause in copied.ethai("restore", history(copied)[1]["id"]).stderr
    assert not (copied.root / "artifacts/refinement_report").exists()


def test_nothing_is_restored_under_a_live_run(finished):
    with alive(Workspace(finished.root), "some-run"):
        assert "A run is under way" in finished.ethai("restore", "v1").stderr


def test_a_workspace_without_a_history_starts_one_from_its_last_run(copied):
    before, settings = copied.files(), Workspace(copied.root).settings()
    shutil.rmtree(copied.root / "history")
    copied.set({"compression.frame_shares": []})
    run_stage(copied, "theta_sweep_report")
    succeed(copied, "restore", "v1")
    assert copied.files() == before
    assert Workspace(copied.root).settings() == settings


def test_a_damaged_entry_is_left_out_and_a_newer_format_refused(copied):
    entry = copied.root / "history/0123abcd.json"
    entry.write_text('{"format_ver')
    assert "0123abcd.json is damaged" in copied.ethai("history").stderr
    assert len(history(copied)) == 1
    entry.write_text('{"format_version": 2}')
    assert "Upgrade" in copied.ethai("history").stderr


def test_gc_shows_first_and_keeps_what_is_needed(copied):
    registered = outputs(copied)
    for bonus in (1, 2):
        copied.set({"speech_llm.draft_bonus": bonus})
        run_stage(copied, "lora_model")
    present, (_, dropped, _) = outputs(copied), history(copied)
    (copied.root / "mine.txt").write_text("mine")
    with Repo(str(copied.root)) as repo:
        repo.add(str(copied.root / "mine.txt"))
    mine = cached(copied, YAML().load(copied.root / "mine.txt.dvc")["outs"][0]["md5"])
    scratch = copied.root / ".ethai"
    needed = copied.files(".ethai/cache/filterbanks")
    spent = [
        scratch / "cache/transcripts/gone-0",
        scratch / "cache/corpora/unpacked/0",
        scratch / "cache/corpora/recordings-3",
    ]
    for folder in (*spent, unfinished := scratch / "resume/theta_sweep_report"):
        folder.mkdir(parents=True)
    transcripts, stored = copied.files(".ethai/cache/transcripts"), copied.files(".dvc/cache")

    assert dropped["id"] not in succeed(copied, "gc", "--dry-run")
    assert dropped["id"] not in succeed(copied, "gc", "--latest", 0, "--keep", dropped["id"], "--dry-run")
    unanswered = copied.ethai("gc", "--latest", 0)
    assert (unanswered.exit_code, dropped["id"] in unanswered.stdout) == (1, True)
    assert copied.files(".dvc/cache") == stored

    succeed(copied, "gc", "--latest", 0, "--yes")
    assert [result["stored"] for result in history(copied)] == [True, False, True]
    assert not any(folder.exists() for folder in spent)
    assert (unfinished.exists(), mine.exists(), outputs(copied)) == (True, True, present)
    assert copied.files(".ethai/cache/filterbanks") == needed
    assert len(list(scratch.glob("cache/corpora/recordings-*"))) == 1
    assert copied.files(".ethai/cache/transcripts") == transcripts
    succeed(copied, "restore", "v1", "--no-recompute")
    assert outputs(copied) == registered
    succeed(copied, "gc", "--unfinished", "--yes")
    assert not unfinished.exists()


def test_gc_spares_a_version_from_before_the_history(copied):
    model = copied.files("artifacts/lora_model")
    copied.set({"speech_llm.draft_bonus": 1})
    run_stage(copied, "lora_model")
    (copied.root / f"history/{history(copied)[0]['id']}.json").unlink()
    succeed(copied, "gc", "--latest", 0, "--yes")
    assert set(model.values()) <= set(copied.files(".dvc/cache").values())
