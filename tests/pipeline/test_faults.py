import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

import mlflow
import psutil
import pytest
import torch

from assets.execution import bring_up_to_date
from benchmarks.faults import after, computed_twice, live, results
from ml.disk import full_disk_named
from ml.errors import UserError
from ml.stages.workspace import Workspace


def has_checkpoint(workspace, stage):
    return lambda life: any((workspace.root / ".ethai/resume" / stage).glob("*/*/*/[!.]*.pt"))


def survivors(life):
    return [one for one in psutil.process_iter(["status"]) if is_in_group(one, life.group)]


def is_in_group(process, group):
    try:
        return os.getpgid(process.pid) == group and process.info["status"] != psutil.STATUS_ZOMBIE
    except ProcessLookupError:
        return False


def running_in_mlflow(workspace):
    client = mlflow.MlflowClient(f"sqlite:///{workspace.root}/mlflow.db")
    experiment = client.get_experiment_by_name("ethai-asr").experiment_id
    return [run.info.run_name for run in client.search_runs([experiment], "status = 'RUNNING'")]


def test_killed_stopped_and_doubled_runs_end_as_a_clean_one(new_workspace, finished):
    workspace, lives = new_workspace(), []
    workspace.set({"checkpoint_seconds": 0.5})
    lives.append(live(workspace.root, has_checkpoint(workspace, "anchor_model"), job="refinement"))
    for stage, how in (("zipformer_iter0", signal.SIGINT), ("zipformer_iter1", signal.SIGTERM)):
        lives.append(life := live(workspace.root, has_checkpoint(workspace, stage), how, "refinement"))
        assert life.status == 1
        assert "Stopped" in life.lines[-1]
        assert "Traceback (most recent call last):\n" not in life.lines
        assert survivors(life) == running_in_mlflow(workspace) == []
    lives.append(live(workspace.root, after("zipformer_iter1", Random(0).uniform(0, 1)), job="refinement"))
    assert lives[0].status == lives[-1].status == -signal.SIGKILL
    with ThreadPoolExecutor() as threads:
        lives += threads.map(lambda _: live(workspace.root, job="refinement"), range(2))

    assert [life.status for life in lives[-2:]] == [0, 0], lives[-2].lines + lives[-1].lines
    assert "".join(line for life in lives for line in life.lines).count("zipformer resumes after step") >= 2
    assert computed_twice(lives) == set()
    found = results(workspace.root)
    assert Path("artifacts/best_zipformer/weights.safetensors") in found
    assert found.items() <= results(finished.root).items()
    assert running_in_mlflow(workspace) == list(workspace.root.glob(".ethai/resume/*")) == []


def test_partial_work_belongs_to_its_settings_and_data(copied, monkeypatch):
    def stop(run, iteration):
        raise KeyboardInterrupt(run.partial_work.folder)

    def folder():
        with pytest.raises(KeyboardInterrupt) as stopped:
            bring_up_to_date(Workspace(copied.root), "zipformer_iter1", {})
        return stopped.value.args[0]

    monkeypatch.setattr("ml.stages.zipformer.train_on_refined_labels", stop)
    copied.set({"refinement.training.epochs": 6})
    first = folder()
    copied.set({"checkpoint_seconds": 1, "workers": 1, "speech_llm.draft_bonus": 1})
    assert folder() == first
    copied.set({"refinement.training.epochs": 7})
    second = folder()
    copied.set({"refinement.threshold": 0.01})
    bring_up_to_date(Workspace(copied.root), "refined_labels_iter1", {})
    assert len({first, second, folder()}) == 3


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_named_and_the_last_result_stays(copied, monkeypatch):
    def write_to_a_full_disk(weights, path):
        with Path("/dev/full").open("wb") as stream:
            torch.save(weights, stream)

    before = copied.files()
    copied.set({"refinement.training.epochs": 2})
    with monkeypatch.context() as patch:
        patch.setattr("ml.zipformer.recogniser.save_file", write_to_a_full_disk)
        result = copied.ethai("run", "refinement")
    assert (result.exit_code, copied.files()) == (1, before)
    assert "A disk is full" in result.stderr
    assert "zipformer resumes after step" in copied.ethai("run", "refinement").stderr


def test_an_error_that_gives_no_cause_is_put_down_to_a_disk_with_no_room(tmp_path, monkeypatch):
    with pytest.raises(RuntimeError), full_disk_named(tmp_path):
        raise RuntimeError("System error.")
    full = shutil.disk_usage(tmp_path)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: full)
    with pytest.raises(UserError, match="A disk is full"), full_disk_named(tmp_path):
        raise RuntimeError("System error.")
