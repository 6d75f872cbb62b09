"""Damaged files and kills, with a stage that takes no time to run."""

import hashlib
import itertools
import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from dvc.repo import Repo

from assets.dvc_cache import LINKED_BYTES
from assets.versioning import versioned
from ml.errors import UserError
from ml.stages.dvc_files import write_starting_files
from ml.stages.workspace import Workspace

STAGES = """
stages:
  model: {cmd: make, deps: [code.py], params: [seed], outs: [artifacts/model]}
  twin: {cmd: make, deps: [artifacts/model], outs: [artifacts/twin]}
"""


def files_of(seed):
    return {"weights": bytes([seed]) * LINKED_BYTES, "small": b"seed %d" % seed}


@pytest.fixture
def workspace(tmp_path):
    write_starting_files(workspace := Workspace(tmp_path / "workspace"))
    (workspace.root / "dvc.yaml").write_text(STAGES)
    (workspace.root / "code.py").touch()
    run(workspace, 1)
    return workspace


def run(workspace, seed, name="model", once_written=lambda: None):
    workspace.params.write_text(f"seed: {seed}\n")
    with versioned(workspace, name) as stage:
        how = "up to date" if stage.is_fresh() else "restored" if stage.restore() else "computed"
        if how == "computed":
            shutil.rmtree(out := workspace.artifact(name), ignore_errors=True)
            out.mkdir(parents=True)
            for file, content in files_of(seed).items():
                (out / file).write_bytes(content)
            once_written()
            stage.record()
    assert {path.name: path.read_bytes() for path in workspace.artifact(name).iterdir()} == files_of(seed)
    return how


def cached(workspace, content):
    md5 = hashlib.md5(content).hexdigest()
    return workspace.root / ".dvc/cache/files/md5" / md5[:2] / md5[2:]


def overwrite(path, content, unseen=False):
    """As root or a failing disk would: it stays read-only, and perhaps its time stays too."""
    before = path.stat()
    path.chmod(0o644)
    path.write_bytes(content)
    path.chmod(before.st_mode)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns + (0 if unseen else 10**9)))


def dvc_status(workspace):
    with Repo(str(workspace.root)) as repo:
        return repo.status([f"{workspace.root}/dvc.yaml:model"])


def test_a_large_file_is_stored_once_and_is_read_only(workspace):
    run(workspace, 1, "twin")
    stored = cached(workspace, files_of(1)["weights"])
    assert all(workspace.artifact(f"{name}/weights").samefile(stored) for name in ("model", "twin"))
    assert stored.stat().st_mode & 0o222 == 0


def test_a_copied_workspace_links_again_unless_the_user_chose_copies(workspace, tmp_path):
    for setting, links in {"": 2, "[cache]\n    type = copy\n": 1}.items():
        copy = Workspace(shutil.copytree(workspace.root, tmp_path / f"copy{links}"))
        (copy.root / ".dvc/config.local").write_text(setting)
        assert run(copy, 1) == "up to date"
        assert copy.artifact("model/weights").stat().st_nlink == links


@pytest.mark.parametrize("file", ["weights", "small"])
@pytest.mark.parametrize("damage", [lambda content: content[:-1], bytes.swapcase], ids=["cut", "altered"])
def test_a_damaged_file_in_the_cache_is_recomputed(workspace, file, damage, capsys):
    run(workspace, ord("a"))
    run(workspace, 1)
    content = files_of(ord("a"))[file]
    overwrite(cached(workspace, content), damage(content), unseen=True)
    assert run(workspace, ord("a")) == "computed"
    assert "in DVC's cache is damaged" in capsys.readouterr().err
    assert cached(workspace, content).read_bytes() == content


@pytest.mark.parametrize(("file", "how"), [("weights", "computed"), ("small", "restored")])
def test_an_edited_output_is_set_aside(workspace, file, how, capsys):
    overwrite(workspace.artifact(f"model/{file}"), b"edited")
    assert run(workspace, 1) == how
    assert f"artifacts/model/{file} is damaged or was edited" in capsys.readouterr().err
    assert [path.read_bytes() for path in workspace.history.glob(f"set-aside/**/{file}")] == [b"edited"]


def test_a_lost_cache_is_filled_from_the_output(workspace):
    shutil.rmtree(workspace.root / ".dvc/cache")
    assert run(workspace, 1) == "up to date"
    assert dvc_status(workspace) == {}


def test_damage_that_dvc_itself_checked_out_is_found(workspace):
    overwrite(cached(workspace, b"seed 1"), b"seed 7")
    shutil.rmtree(workspace.artifact("model"))
    with Repo(str(workspace.root)) as repo:
        repo.checkout([f"{workspace.root}/dvc.yaml:model"])
    assert workspace.artifact("model/small").read_bytes() == b"seed 7"
    assert run(workspace, 1) == "computed"


def test_no_stage_runs_on_a_damaged_input(workspace):
    overwrite(workspace.artifact("model/small"), b"seed 7", unseen=True)
    with versioned(workspace, "twin") as stage:
        stage.require_sound(["model/weights"])
        with pytest.raises(UserError, match="model/small, which twin reads, is damaged"):
            stage.require_sound(["model"])
    assert run(workspace, 1) == "restored"


@pytest.mark.parametrize("share", [0, 0.05, 0.3, 0.5, 0.7, 0.9])
def test_what_a_killed_dvc_leaves_half_written_is_mended(workspace, share):
    claims = workspace.root / ".dvc/tmp/rwlock"
    claims.write_text(json.dumps({"write": {str(workspace.artifact("model")): {"pid": 1, "cmd": "dvc"}}}))
    (entry,) = workspace.root.glob(".dvc/cache/runs/*/*/*")
    for source, target in {
        claims: claims,
        workspace.dvc_lock: workspace.dvc_lock,
        entry: entry.with_name(".tmp"),
    }.items():
        target.write_bytes(source.read_bytes()[: int(share * source.stat().st_size)])
    assert run(workspace, 1) != "computed"
    assert dvc_status(workspace) == {}


def test_a_claim_from_before_a_restart_is_dropped_though_its_process_id_is_taken(workspace):
    claims, claim = workspace.root / ".dvc/tmp/rwlock", {"pid": os.getpid(), "cmd": "dvc repro"}
    claims.write_text(json.dumps({"write": {str(workspace.artifact("model")): claim}}))
    run(workspace, 1)
    assert claims.exists()
    os.utime(claims, (0, 0))
    run(workspace, 1)
    assert dvc_status(workspace) == {}


def killed_at(step, workspace, seed, from_the_start):
    """Whether a run came to its `step`th change of a file, and was killed just before it."""
    steps = itertools.count()

    def count(event, arguments):
        changes = event in ("os.rename", "os.remove", "os.link", "os.chmod", "os.rmdir") or (
            event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        )
        if changes and Path(str(arguments[0])) != workspace.params and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    if not (child := os.fork()):
        try:
            if from_the_start:
                sys.addaudithook(count)
            run(workspace, seed, once_written=lambda: sys.addaudithook(count))
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return bool(status)


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("restoring", [False, True], ids=["recording", "restoring"])
def test_a_kill_at_any_step_is_mended_by_the_next_run(workspace, restoring, capsys):
    for step in itertools.count():
        seed = 1 if restoring else step + 2
        if restoring:
            run(workspace, 0)
        if not killed_at(step, workspace, seed, restoring):
            break
        # The first two steps write the receipt for a finished output.
        assert run(workspace, seed) != "computed" or (step < 2 and not restoring)
        assert dvc_status(workspace) == {}
    assert step > 15
    assert not restoring or "damaged" not in capsys.readouterr().err


def test_a_file_that_only_the_output_has_is_stored_before_it_is_replaced(workspace):
    cached(workspace, b"seed 1").unlink()
    (workspace.artifact("model") / ".DS_Store").write_text("stray")
    assert run(workspace, 1) == "restored"
