import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx2
import psutil
import pytest


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def answer(url, **request):
    for _ in range(240):
        try:
            return httpx2.request(url=url, trust_env=False, timeout=60, **request).raise_for_status().json()
        except httpx2.HTTPError:
            time.sleep(0.5)
    raise TimeoutError(url)


def test_both_uis_show_the_run_and_stop_together(copied):
    dagster, mlflow = free_port(), free_port()
    ports = ["--dagster-port", str(dagster), "--mlflow-port", str(mlflow)]
    ui = subprocess.Popen([Path(sys.executable).with_name("ethai"), "ui", *ports], cwd=copied.root)
    try:
        query = {"query": "{assetNodes{opName staleStatus} runsOrError{... on Runs{results{status}}}}"}
        shown = answer(f"http://127.0.0.1:{dagster}/graphql", method="POST", json=query)["data"]
        models = answer(f"http://127.0.0.1:{mlflow}/api/2.0/mlflow/registered-models/search", method="GET")
        servers = psutil.Process(ui.pid).children()
    finally:
        ui.terminate()
        ui.wait(60)
    states = {node["opName"]: node["staleStatus"] for node in shown["assetNodes"]}
    assert states.pop("compression_study_report") == "MISSING"  # only its own job makes it
    assert set(states.values()) == {"FRESH"}
    assert shown["runsOrError"]["results"][0]["status"] == "SUCCESS"
    assert [model["name"] for model in models["registered_models"]] == ["ethai-asr"]
    assert ui.returncode == 0
    assert not psutil.wait_procs(servers, timeout=5)[1]


def test_the_bare_dagster_dev_serves_after_activation(copied):
    activate = Path(sys.executable).with_name("activate")
    if not activate.exists() or "DAGSTER_HOME" not in activate.read_text():
        pytest.skip("needs the environment of `make setup`")
    port = free_port()
    line = f'. "$0" && DAGSTER_HOME="$PWD/.dagster" exec dagster dev --port {port}'
    server = subprocess.Popen(["sh", "-c", line, activate], cwd=copied.root, start_new_session=True)
    try:
        query = {"query": "{assetNodes{assetKey{path}}}"}
        shown = answer(f"http://127.0.0.1:{port}/graphql", method="POST", json=query)["data"]
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()
    assert {"assetKey": {"path": ["lora_model"]}} in shown["assetNodes"]


def test_a_port_that_is_taken_is_named(finished):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = finished.ethai("ui", "--dagster-port", taken.getsockname()[1])
    assert "--dagster-port" in result.stderr
