"""Whether the number of workers, and the loss of one, changes a result.

    PYTHONPATH=.peers/ray python benchmarks/workers.py WORKSPACE DIR ray|training

WORKSPACE is a finished demo, which is copied into DIR for each arm.

`ray` repeats every pass over audio with empty caches: in one process, on two local Ray nodes, and on two of
which one is killed in the first round. `training` trains a round's Zipformer and both LLM stages in one
process, in two, and on two nodes, with two batches to an update. The status is 1 if any arm differs.
"""

import shutil
import sys
import threading
import time
from pathlib import Path
from typing import Any

from arms import branch
from local_ray import local_cluster
from safetensors.torch import load_file

from assets.dvc_cache import remove
from ml.files import digest
from ml.stages.dvc_files import prepare
from ml.stages.running import run_stage
from ml.stages.table import stage_table
from ml.stages.workspace import Workspace

PASSES = ("anchor_transcripts", *(f"refined_labels_iter{n}" for n in (1, 2, 3)), "evaluation_report")
TRAININGS = {
    "zipformer_iter1": "refinement.training",
    "aligned_adapter": "speech_llm.stage1",
    "lora_model": "speech_llm.stage2",
}
SHARD_SECONDS = 60  # the whole demo is under an hour
TOLERANCE = 1e-5


def rerun(
    base: Workspace, root: Path, changes: dict[str, Any], names: tuple[str, ...], cold: bool
) -> Workspace:
    remove(root)
    workspace, start = branch(base, root.resolve(), changes), time.monotonic()
    if cold:
        shutil.rmtree(workspace.cache)
    settings = prepare(workspace)
    for name in names:
        run_stage(stage_table(settings)[name], workspace, settings, lambda *point: None)
    print(f"{root.name}: {time.monotonic() - start:.0f} s", flush=True)
    return workspace


def transcripts(workspace: Workspace) -> dict[str, str]:
    files = (file for name in PASSES for file in workspace.artifact(name).glob("*.parquet"))
    return {f"{file.parent.name}/{file.name}": digest([file]) for file in files}


def on_ray(base: Workspace, folder: Path) -> bool:
    small = {"shard_seconds": SHARD_SECONDS}
    expected = transcripts(rerun(base, folder / "local", small | {"workers": 1}, PASSES, cold=True))
    with local_cluster() as cluster:
        small["ray"] = {"address": cluster.address}
        arms = [rerun(base, folder / "ray", small, PASSES, cold=True)]
        remove(doomed := folder / "ray_killed")

        def kill_midway() -> None:
            """Once the first round's Zipformer has heard some of the pool."""
            while len(list(doomed.glob(".ethai/cache/transcripts/*/*.arrow"))) < 15 or not any(
                doomed.glob(".ethai/unfinished/refined_labels_iter1")
            ):
                time.sleep(0.05)
            cluster.remove_node(*cluster.worker_nodes, allow_graceful=False)
            print("A node was killed.", flush=True)

        threading.Thread(target=kill_midway, daemon=True).start()
        arms.append(rerun(base, doomed, small, PASSES, cold=True))
        was_killed = not cluster.worker_nodes
    same = [sum(found[name] == expected[name] for name in expected) for found in map(transcripts, arms)]
    print(f"Of {len(expected)} tables, {same[0]} match the local run on Ray, and {same[1]} after the kill.")
    return was_killed and same == [len(expected)] * 2


def training(base: Workspace, folder: Path) -> bool:
    changes = {
        f"{key}.{name}": value
        for key in TRAININGS.values()
        for name, value in (("accumulate", 2), ("epochs", 1))
    }

    def arm(name: str, **settings: Any) -> Workspace:
        return rerun(base, folder / name, changes | settings, tuple(TRAININGS), cold=False)

    one, teams = arm("one", workers=1), [arm("two", workers=2)]
    with local_cluster() as cluster:
        teams.append(arm("two_nodes", workers=2, ray={"address": cluster.address}))
    gaps = {(two.root.name, name): weight_gap(one, two, name) for two in teams for name in TRAININGS}
    for (team, name), gap in gaps.items():
        print(f"{team}, {name}: weights differ by at most {gap:.1e}")
    return max(gaps.values()) <= TOLERANCE


def weight_gap(one: Workspace, other: Workspace, name: str) -> float:
    files = [file.name for file in one.artifact(name).glob("*.safetensors")]
    pairs = [[load_file(arm.artifact(name) / file) for arm in (one, other)] for file in files]
    return max(float((own[key] - others[key]).abs().max()) for own, others in pairs for key in own)


if __name__ == "__main__":
    finished, folder, part = sys.argv[1:]
    agrees = {"ray": on_ray, "training": training}[part](Workspace(Path(finished).resolve()), Path(folder))
    sys.exit(int(not agrees))
