"""A DVC remote carries a workspace to a second one."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import pytest
from dvc.repo import Repo

from tests.pipeline.conftest import Folder
from tests.pipeline.stored import forget, history, outputs, run_stage, succeed

S3_PACKAGES = Path(__file__).resolve().parents[2] / ".peers/s3"


def add_remote(workspace, url, **options):
    lines = "".join(f"    {key} = {value}\n" for key, value in {"url": url, **options}.items())
    (workspace.root / ".dvc/config.local").write_text(f'[core]\n    remote = far\n[remote "far"]\n{lines}')


@pytest.fixture
def second(new_workspace):
    workspace = new_workspace()
    workspace.set({"seed": 7})
    return workspace


def test_a_folder_carries_every_result(copied, second, tmp_path):
    assert "dvc remote add" in copied.ethai("push").stderr
    for workspace in (copied, second):
        add_remote(workspace, tmp_path / "remote")
    assert "has no results" in second.ethai("pull").stderr
    copied.set({"speech_llm.draft_bonus": 1})
    run_stage(copied, "lora_model")
    (first, other), other_model = history(copied), copied.files("artifacts/lora_model")
    succeed(copied, "restore", first["id"])
    succeed(copied, "push")
    assert "Sent 0 files" in succeed(copied, "push")

    succeed(second, "pull")
    assert outputs(second) == outputs(copied)
    assert second.run() == (set(), set())
    assert 7 in [result["settings"]["seed"] for result in history(second)]
    assert "recomputed" not in succeed(second, "restore", other["id"])  # which fetches what it lacks
    assert second.files("artifacts/lora_model") == other_model


def test_an_id_means_the_remotes_result_and_gc_keeps_what_pull_replaced(copied, tmp_path):
    add_remote(copied, tmp_path / "remote")
    copied.set({"speech_llm.draft_bonus": 1})
    run_stage(copied, "lora_model")
    other = Folder(shutil.copytree(copied.root, tmp_path / "other", symlinks=True))
    for workspace in (other, copied):  # the same start, and then two sweeps with their own timings
        run_stage(workspace, "theta_sweep_report")
    ours, pushed = outputs(other), history(copied)[-1]["id"]
    assert history(other)[-1]["id"] == pushed
    expected = copied.files("artifacts/theta_sweep_report")
    for bonus in (2, 3, 5):
        copied.set({"speech_llm.draft_bonus": bonus})
        run_stage(copied, "lora_model")
    succeed(copied, "push")

    undo = re.search(r"ethai restore (\w+)` brings back", succeed(other, "pull", pushed))[1]
    assert other.files("artifacts/theta_sweep_report") == expected
    succeed(other, "gc", "--yes")
    succeed(other, "restore", undo, "--no-fetch", "--no-recompute")
    assert other.files("artifacts/theta_sweep_report").items() <= ours.items()


def test_a_file_that_was_damaged_on_the_remote_is_not_used(copied, tmp_path):
    add_remote(copied, tmp_path / "remote")
    succeed(copied, "push")
    forget(copied, "compressed_model")
    for listing in (tmp_path / "remote").rglob("*.dir"):
        listing.chmod(0o644)
        listing.write_text("[]")
        listing.chmod(0o444)
    result = copied.ethai("pull")
    assert "is damaged" in result.stderr
    assert "The bytes of compressed_model are gone" in result.stderr


def test_dvcs_own_push_and_pull_do_too(copied, second, tmp_path):
    for workspace in (copied, second):
        add_remote(workspace, tmp_path / "remote")
    for name in ("params.yaml", "dvc.yaml", "dvc.lock"):  # as git would
        shutil.copy(copied.root / name, second.root)
    with Repo(str(copied.root)) as ours, Repo(str(second.root)) as theirs:
        ours.push()
        theirs.pull()
    assert second.run("theta_sweep") == (set(), set())
    assert outputs(second) == outputs(copied)


@pytest.fixture
def s3(tmp_path):
    """The address of a server with the bucket `models`, and an environment that can use it."""
    if not (S3_PACKAGES / "ready").exists():
        pytest.skip("needs dvc-s3 and moto, which `make test` installs")
    (empty := tmp_path / "empty").touch()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")} | {
        "PYTHONPATH": os.pathsep.join([str(S3_PACKAGES), *filter(None, [os.environ.get("PYTHONPATH")])]),
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(empty),
        "AWS_SHARED_CREDENTIALS_FILE": str(empty),
        "no_proxy": "127.0.0.1",
    }
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, direct = f"http://127.0.0.1:{port}", urllib.request.build_opener(urllib.request.ProxyHandler({}))
    command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(port)]
    with (tmp_path / "server.log").open("w") as log:
        server = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 120
        while True:
            try:
                direct.open(urllib.request.Request(f"{address}/models", method="PUT")).close()
                break
            except OSError:
                assert server.poll() is None and time.monotonic() < deadline, Path(log.name).read_text()
                time.sleep(0.2)
        yield address, environment
    finally:
        server.kill()
        server.wait()


def test_s3_carries_a_workspace(copied, second, s3):
    address, environment = s3

    def ethai(workspace, command, bucket="models"):
        add_remote(workspace, f"s3://{bucket}/thai", endpointurl=address)
        arguments = [Path(sys.executable).with_name("ethai"), command]
        return subprocess.run(arguments, cwd=workspace.root, env=environment, capture_output=True, text=True)

    assert "cannot be used: The specified bucket does not exist" in ethai(copied, "push", "absent").stderr
    assert ".[s3]" in copied.ethai("push").stderr  # this process lacks the extra
    for workspace, command in ((copied, "push"), (second, "pull")):
        done = ethai(workspace, command)
        assert done.returncode == 0, done.stderr
    assert outputs(second) == outputs(copied)
    assert second.run("theta_sweep") == (set(), set())
