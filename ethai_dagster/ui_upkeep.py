"""What `ethai ui` does so that its pages stay true."""

import json
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import psutil
from dagster import DagsterInstance

from assets.liveness import close_dead_runs, runs_under_way
from assets.locking import lock_of
from ml.errors import UserError
from ml.serving.outbox import Outbox
from ml.stages.workspace import Workspace

_RELOAD = json.dumps({"query": "mutation { reloadWorkspace { __typename } }"}).encode()
_RELOAD_SECONDS = 120
_TERMINATING_SECONDS = 60


class SettingsWatch:
    """Dagster knows what is stale from each asset's settings, which it reads only when it loads them."""

    def __init__(self, workspace: Workspace, graphql: str) -> None:
        self._workspace, self._seen = workspace, workspace.params.read_bytes()
        self._request = urllib.request.Request(graphql, _RELOAD, {"Content-Type": "application/json"})
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def reload_if_changed(self) -> None:
        with suppress(OSError):  # an editor is replacing the file, or the server is not up yet: try again
            if (written := self._workspace.params.read_bytes()) == self._seen:
                return
            try:
                self._workspace.settings()
            except UserError as error:
                print(f"{error} Dagster still shows the settings as they were.", file=sys.stderr)
            else:
                self._opener.open(self._request, timeout=_RELOAD_SECONDS).close()
            self._seen = written


def close_leftovers(workspace: Workspace) -> str | None:
    """The runs of killed processes, in both UIs. Returns the experiment's id, unless MLflow is down."""
    with DagsterInstance.from_config(str(workspace.dagster_home)) as instance:
        close_dead_runs(workspace, instance)
    try:
        (outbox := Outbox(workspace)).close()
    except UserError as error:
        print(error, file=sys.stderr)
        return None
    return outbox.experiment


def terminate_runs(workspace: Workspace, server_pid: int) -> None:
    """Those that this server started, which would otherwise be killed with it."""
    held = set()
    with suppress(psutil.Error):
        for process in psutil.Process(server_pid).children(recursive=True):
            with suppress(psutil.Error):
                held |= {Path(file.path) for file in process.open_files()}
    with DagsterInstance.from_config(str(workspace.dagster_home)) as instance:
        own = {run_id for run_id in runs_under_way(instance) if lock_of(workspace, run_id).resolve() in held}
        for run_id in own:
            print(f"Stopping the run {run_id[:8]}. Its finished stages are kept.", file=sys.stderr)
            instance.run_launcher.terminate(run_id)
        deadline = time.monotonic() + _TERMINATING_SECONDS
        while own.intersection(runs_under_way(instance)) and time.monotonic() < deadline:
            time.sleep(0.5)
