"""Stages in two worker processes, against the same in one."""

import shutil
import threading
import time

import pandas as pd
import psutil
import torch
from safetensors.torch import load_file

from ml.stages.running import run_stage
from ml.stages.table import stage_table
from ml.stages.workspace import Workspace


def run(folder, name, log=lambda *point: None, recipe=None):
    workspace = Workspace(folder.root)
    run_stage(stage_table(workspace.settings())[name], workspace, workspace.settings(), log, recipe)
    return workspace.artifact(name)


def test_a_round_in_many_shards_and_two_workers_decides_as_before(finished, copied):
    copied.set({"workers": 2, "shard_seconds": 4})
    shutil.rmtree(copied.root / ".ethai/cache/transcripts")
    found = pd.read_parquet(run(copied, "refined_labels_iter2") / "decisions.parquet")
    expected = pd.read_parquet(finished.root / "artifacts/refined_labels_iter2/decisions.parquet")
    pd.testing.assert_frame_equal(found, expected, atol=1e-4)
    assert len(list(copied.root.glob(".ethai/cache/transcripts/*/*.arrow"))) > 10


def test_a_team_that_loses_a_worker_ends_with_the_weights_of_one_process(copied, capfd):
    training = {"epochs": 4, "learning_rate": 0.01, "batch_seconds": 8, "accumulate": 2}
    copied.set({"refinement.training": training, "checkpoint_seconds": 0, "workers": 1})
    curves = [], []

    def weights(curve, recipe):
        def log(name, value, step):
            curve.extend([step] if name.endswith("/loss") else [])

        return load_file(run(copied, "zipformer_iter1", log, recipe) / "weights.safetensors")

    def kill_a_worker():
        while not any(copied.root.glob(".ethai/resume/*/team/*/*/[!.]*.pt")):
            time.sleep(0.01)
        next(one for one in psutil.Process().children() if "popen_loky" in " ".join(one.cmdline())).kill()

    alone = weights(curves[0], "alone")
    copied.set({"workers": 2})
    threading.Thread(target=kill_a_worker, daemon=True).start()
    torch.testing.assert_close(weights(curves[1], "team"), alone, atol=1e-4, rtol=0)
    assert curves[0] == curves[1]
    said = capfd.readouterr().err
    assert "A worker was lost" in said
    assert "zipformer resumes after step" in said
