"""What MLflow is left with when its server, a stage or the whole process fails."""

import os
import select
import shutil
import signal
import socket
import socketserver
import subprocess
import sys
import threading
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from dagster import (
    AssetSelection,
    DagsterExecutionInterruptedError,
    DagsterInstance,
    DagsterRunStatus,
    materialize,
)

from assets.liveness import close_dead_runs
from ethai_dagster.definitions import workspace_definitions
from ml.errors import UserError
from ml.serving.outbox import Outbox
from ml.serving.store import connect, mlflow
from ml.serving.tracking import tracked
from ml.stages.workspace import Workspace
from tests.pipeline.test_ui import free_port, until
from tests.serving.conftest import server  # noqa: F401

FIRST_STAGES = ["demo_corpus", "raw_corpora", "zipformer_iter0", "anchor_model"]


class Line(socketserver.ThreadingTCPServer):
    """Passes connections on to a server, until it is cut."""

    daemon_threads, is_cut, cut_at = True, False, None

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self.url = urlsplit(url).port, f"http://127.0.0.1:{self.server_address[1]}"

    def finish_request(self, client, address):
        with socket.create_connection(("127.0.0.1", self.port)) as upstream:
            while True:
                source = select.select([client, upstream], [], [])[0][0]
                data = source.recv(1 << 16)
                self.is_cut |= bool(self.cut_at and self.cut_at in data)
                if self.is_cut or not data:
                    return
                (upstream if source is client else client).sendall(data)


@pytest.fixture(scope="module")
def team(server, tmp_path_factory):  # noqa: F811
    command = ("mlflow", "server", "--backend-store-uri", "sqlite:///team.db", "--workers", "1")
    folder = tmp_path_factory.mktemp("team")
    with server(*command, cwd=folder, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false") as (url, _):
        yield url


@pytest.fixture
def line(team):
    with Line(team) as line:
        threading.Thread(target=line.serve_forever, daemon=True).start()
        yield line
        line.shutdown()


@pytest.fixture(autouse=True)
def no_retries(monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")


def make(folder, *assets):
    definitions = workspace_definitions(Workspace(folder.root))
    with DagsterInstance.from_config(str(folder.root / ".dagster")) as instance:
        selection = AssetSelection.assets(*assets)
        return materialize(definitions.assets, None, instance, definitions.resources, selection=selection)


def runs(folder, dagster_run):
    condition = f"tags.dagster.run_id = '{dagster_run}'"
    experiment = connect(Workspace(folder.root))
    found = mlflow.MlflowClient().search_runs([experiment], condition)
    return {run.info.run_name.partition(" ")[0]: run for run in found}


def statuses(folder, dagster_run):
    return {name: run.info.status for name, run in runs(folder, dagster_run).items()}


def test_a_server_that_is_not_there_is_named_without_its_password(new_workspace):
    folder, address = new_workspace(), f"127.0.0.1:{free_port()}"
    folder.set({"tracking_uri": f"http://me:secret@{address}"})
    result = folder.ethai("run")
    assert result.exit_code == 1 and "secret" not in result.output
    assert f"the server at {address} does not answer" in result.stderr and "tracking_uri" in result.stderr


def test_a_server_that_dies_in_training_costs_no_work_and_no_point(new_workspace, line, capfd):
    folder = new_workspace()
    folder.set({"tracking_uri": line.url, "zipformer.training.epochs": 1, "anchor.training.epochs": 1})
    line.cut_at = b"/loss"
    first = make(folder, *FIRST_STAGES)
    assert line.is_cut and first.success and "The work goes on" in capfd.readouterr().err

    line.cut_at, line.is_cut = None, False
    second = make(folder, *FIRST_STAGES)
    for name in FIRST_STAGES:
        assert second.asset_materializations_for_node(name)[0].metadata["outcome"].value == "up to date"
    assert statuses(folder, first.run_id) == dict.fromkeys(["materialize", *FIRST_STAGES], "FINISHED")
    assert statuses(folder, second.run_id) == {}
    sent = runs(folder, first.run_id)
    for name in ("anchor_model", "zipformer_iter0"):
        assert sent[name].data.tags["mlflow.parentRunId"] == sent["materialize"].info.run_id
        curve = mlflow.MlflowClient().get_metric_history(sent[name].info.run_id, "zipformer/loss")
        assert len(curve) > 3 and sorted(point.step for point in curve) == [*range(1, len(curve) + 1)]
    assert not [*folder.root.glob(".ethai/outbox/*/*")]


def fail(run):
    raise UserError("The disk is on fire.")


def interrupt(run):
    signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize(("stage", "status"), [(fail, "FAILED"), (interrupt, "KILLED")])
def test_a_stage_that_stops_leaves_no_run_open(new_workspace, team, monkeypatch, stage, status):
    folder = new_workspace()
    folder.set({"tracking_uri": team})
    monkeypatch.setattr("ml.stages.demo.generate_demo", stage)
    with pytest.raises((UserError, DagsterExecutionInterruptedError)):
        make(folder, "demo_corpus")
    with DagsterInstance.from_config(str(folder.root / ".dagster")) as instance:
        assert statuses(folder, *instance.get_run_ids()) == {"materialize": status, "demo_corpus": status}


def test_a_killed_run_is_closed_by_its_own_workspace_alone(new_workspace, team, tmp_path):
    folder = new_workspace()
    folder.set({"tracking_uri": team, "zipformer.training.epochs": 3000, "anchor.training.epochs": 3000})
    ethai = Path(sys.executable).with_name("ethai")
    process = subprocess.Popen([ethai, "run", "refinement"], cwd=folder.root, start_new_session=True)
    with DagsterInstance.from_config(str(folder.root / ".dagster")) as instance:
        try:
            until(lambda: [*folder.root.glob("artifacts/raw_corpora")])
            (run_id,) = instance.get_run_ids()
            until(lambda: any("zipformer/loss" in run.data.metrics for run in runs(folder, run_id).values()))
            alive = statuses(folder, run_id)
            copy = shutil.copytree(folder.root / ".ethai/outbox", tmp_path / ".ethai/outbox").parents[1]
            shutil.copy(folder.root / "params.yaml", copy)
            for root in (folder.root, copy):
                Outbox(Workspace(root)).close()
            close_dead_runs(Workspace(folder.root), instance)
            assert statuses(folder, run_id) == alive and [*alive.values()].count("RUNNING") == 2
            assert instance.get_run_by_id(run_id).status == DagsterRunStatus.STARTED
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        make(folder, "demo_corpus")
        assert statuses(folder, run_id) == {
            name: one.replace("RUNNING", "KILLED") for name, one in alive.items()
        }
        assert instance.get_run_by_id(run_id).status == DagsterRunStatus.FAILURE


def test_a_run_that_is_deleted_while_it_trains_holds_up_nothing(new_workspace, team, capsys):
    folder = new_workspace()
    folder.set({"tracking_uri": team})
    with tracked(Workspace(folder.root), "deleted", {}, {}) as run:
        mlflow.delete_run(run.id)
        for step in range(3):
            run.log_curve("loss", 1.0, step)
    assert capsys.readouterr().err.count("MLflow refused the metrics") == 1
    assert not [*folder.root.glob(".ethai/outbox/*/*")]
