"""`ethai ui`, through its servers' own interfaces and in a browser."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import psutil
import pytest
from dagster import DagsterInstance, DagsterRunStatus

from ml.serving.store import connect, mlflow
from ml.stages.workspace import Workspace
from tests.pipeline.conftest import Folder

PEER = Path(__file__).resolve().parents[2] / ".peers/browser"
PATIENCE_SECONDS = 300
ENDLESS = {"zipformer.training.epochs": 3000}
CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return found


def answer(url, **request):
    def ask():
        try:
            return httpx2.request(url=url, trust_env=False, timeout=60, **request).raise_for_status().json()
        except httpx2.HTTPError:
            return None

    return until(ask)


class Ui:
    def __init__(self, folder):
        self.folder, ports = folder, [free_port(), free_port()]
        self.dagster, self.mlflow = (f"http://127.0.0.1:{port}" for port in ports)
        line = ["ui", "--dagster-port", str(ports[0]), "--mlflow-port", str(ports[1])]
        ethai = Path(sys.executable).with_name("ethai")
        self.process = subprocess.Popen([ethai, *line], cwd=folder.root, stdout=subprocess.PIPE, text=True)
        self.printed = dict(self.process.stdout.readline().strip().split(": ") for _ in range(2))

    def ask(self, query, **variables):
        reply = answer(
            f"{self.dagster}/graphql", method="POST", json={"query": query, "variables": variables}
        )
        assert "errors" not in reply, reply
        return reply["data"]

    def states(self):
        return {
            one["opName"]: one["staleStatus"]
            for one in self.ask("{assetNodes{opName staleStatus}}")["assetNodes"]
        }

    def launch(self, *assets):
        selector = {
            "repositoryLocationName": "ethai_dagster.definitions",
            "repositoryName": "__repository__",
            "jobName": "__ASSET_JOB",
            "assetSelection": [{"path": [name]} for name in assets],
        }
        query = """mutation($selector: JobOrPipelineSelector!) {
            launchRun(executionParams: {selector: $selector}) {... on LaunchRunSuccess {run {id}}}}"""
        return self.ask(query, selector=selector)["launchRun"]["run"]["id"]

    def run(self, run_id):
        """Its status and its log."""
        query = """query($id: ID!) {runOrError(runId: $id) {... on Run {
            status eventConnection {events {... on MessageEvent {message}}}}}}"""
        run = self.ask(query, id=run_id)["runOrError"]
        return run["status"], "\n".join(event["message"] for event in run["eventConnection"]["events"])

    def training(self):
        """The id and the process of a run that has reported its loss, and is far from done."""
        self.folder.set(ENDLESS)
        until(lambda: self.states().get("zipformer_iter0") == "STALE")
        run_id = self.launch("raw_corpora", "zipformer_iter0")
        until(lambda: re.search(r"/loss is [\d.]+ at step", self.run(run_id)[1]) or self.has_ended(run_id))
        status, log = self.run(run_id)
        assert status == "STARTED" and f"Follow it at {self.mlflow}/#/" in log, log
        return run_id, psutil.Process(int(re.search(r"Started process for run \(pid: (\d+)", log)[1]))

    def has_ended(self, run_id):
        return self.run(run_id)[0] in ("SUCCESS", "FAILURE", "CANCELED")

    def tracked(self, run_id):
        """The status of each of a Dagster run's runs in MLflow."""
        experiment = connect(Workspace(self.folder.root))
        runs = mlflow.MlflowClient().search_runs([experiment], f"tags.dagster.run_id = '{run_id}'")
        return {run.info.run_name.partition(" ")[0]: run.info.status for run in runs}

    def stop(self):
        self.process.terminate()
        self.process.communicate(timeout=PATIENCE_SECONDS)


def is_gone(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


@pytest.fixture(scope="module")
def ui(finished, tmp_path_factory):
    """Shared, since it is slow to start. The first test needs it untouched, and the last one stops it."""
    ui = Ui(Folder(shutil.copytree(finished.root, tmp_path_factory.mktemp("ui") / "copy", symlinks=True)))
    yield ui
    if ui.process.poll() is None:
        ui.stop()


@pytest.fixture
def page(monkeypatch):
    monkeypatch.syspath_prepend(PEER)
    api = pytest.importorskip("playwright.sync_api", reason="needs Playwright, which .ci/run installs")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        page = browser.new_page(viewport={"width": 1600, "height": 1400})
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        page.route("**/mlflow/assistant/**", lambda route: route.abort())  # its chat panel is no part of ours
        yield page
        browser.close()


def test_every_asset_is_described_and_links_to_the_port_in_use(ui):
    query = """{assetNodes {opName description groupName staleStatus
        assetChecksOrError {... on AssetChecks {checks {name executionForLatestMaterialization {status}}}}
        assetMaterializations {metadataEntries {__typename label ... on UrlMetadataEntry {url}}}}}"""
    assets = {node["opName"]: node for node in ui.ask(query)["assetNodes"]}
    assert assets.pop("compression_study_report")["staleStatus"] == "MISSING"  # only its own job makes it
    labels = {}
    for name, asset in assets.items():
        assert asset["description"] and asset["groupName"] != "default" and asset["staleStatus"] == "FRESH"
        entries = {one["label"]: one for one in asset["assetMaterializations"][0]["metadataEntries"]}
        assert "TableMetadataEntry" in {one["__typename"] for one in entries.values()}
        server, _, run_id = re.fullmatch(r"(.*)/#/(.*)/runs/(.*)", entries["mlflow_run"]["url"]).groups()
        assert server == ui.mlflow
        run = answer(f"{server}/api/2.0/mlflow/runs/get?run_id={run_id}", method="GET")["run"]
        assert run["info"]["run_name"] == name
        assert all(one["executionForLatestMaterialization"] for one in asset["assetChecksOrError"]["checks"])
        labels[name] = entries.keys()
    assert {"dev_cer", "loss_plot"} <= labels["lora_model"] and "systems_plot" in labels["evaluation_report"]


def test_a_browser_shows_the_parent_and_its_children(page, ui):
    page.goto(ui.printed["MLflow"])
    parent = page.get_by_role("row").filter(has_text="full_pipeline").last
    parent.wait_for()
    child = page.get_by_role("link", name="lora_model")
    assert child.count() == 0
    parent.get_by_role("button").first.click()
    child.click()
    page.get_by_text("lora/loss").first.wait_for()


def test_a_browser_marks_a_changed_asset_and_materializes_it(page, ui):
    page.goto(ui.printed["Dagster"])
    page.get_by_role("button").filter(has_text="Materialize all").wait_for()
    page.goto(f"{ui.dagster}/assets/refined_labels_iter1")
    ui.folder.set({"refinement.threshold": 0.85})
    page.get_by_text("Unsynced").first.wait_for()
    page.get_by_role("button").filter(has_text="Materialize").first.click()
    page.get_by_role("link").filter(has_text=re.compile("^View$")).click()
    ended = page.get_by_text(re.compile("^(Success|Failure)$")).first
    assert ended.inner_text() == "Success"
    run_id = urlsplit(page.url).path.rpartition("/")[2]
    assert ui.tracked(run_id) == {"materialize": "FINISHED", "refined_labels_iter1": "FINISHED"}
    assert ui.states()["refined_labels_iter1"] == "FRESH"


def test_a_browser_plays_the_listening_page(page, finished):
    page.goto((finished.root / "reports/listen.html").as_uri())
    until(lambda: page.locator("audio").first.evaluate("audio => audio.duration > 0.3"))


def test_terminate_stops_the_training_even_after_a_reload(ui):
    before = ui.folder.files("artifacts/zipformer_iter0")
    run_id, process = ui.training()
    ui.folder.set({"refinement.rounds": 3})
    until(lambda: "zipformer_iter3" in ui.states())
    ui.ask("mutation($id: String!) {terminateRun(runId: $id) {__typename}}", id=run_id)
    until(lambda: ui.has_ended(run_id))
    status, log = ui.run(run_id)
    assert status == "CANCELED" and "Stopped. Finished stages are kept" in log
    until(lambda: is_gone(process))
    assert ui.tracked(run_id) == {
        "materialize": "KILLED",
        "raw_corpora": "FINISHED",
        "zipformer_iter0": "KILLED",
    }
    assert ui.folder.files("artifacts/zipformer_iter0") == before


def test_stopping_the_uis_stops_their_run_and_every_process(ui):
    run_id, _ = ui.training()
    processes = psutil.Process(ui.process.pid).children(recursive=True)
    ui.stop()
    assert ui.process.returncode == 0
    until(lambda: all(map(is_gone, processes)))
    with DagsterInstance.from_config(str(ui.folder.root / ".dagster")) as instance:
        assert instance.get_run_by_id(run_id).status == DagsterRunStatus.CANCELED
    assert ui.tracked(run_id)["materialize"] == ui.tracked(run_id)["zipformer_iter0"] == "KILLED"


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
