"""`ethai ui`"""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

import click

from ml.errors import UserError

LOOPBACK = "127.0.0.1"
_DEFINITIONS = "ethai_dagster.definitions"
_QUIET = ["--log-level", "warning"]  # a line for each request would bury the addresses
_GRACE_SECONDS = 20


@click.command("ui")
@click.option("--dagster-port", type=click.IntRange(1, 65535), default=3000, show_default=True)
@click.option("--mlflow-port", type=click.IntRange(1, 65535), default=5000, show_default=True)
def command(dagster_port: int, mlflow_port: int) -> None:
    """Serve Dagster's and MLflow's UIs on loopback, until Ctrl-C."""
    from assets.links import mlflow_pages, point_links_at
    from ethai_dagster.ui_upkeep import SettingsWatch, close_leftovers, terminate_runs
    from ml.serving.store import server_of, tracking_uri
    from ml.stages.dvc_files import prepare
    from ml.stages.workspace import Workspace

    workspace = Workspace.current()
    prepare(workspace)
    experiment = close_leftovers(workspace)
    servers = {"Dagster": (dagster_port, ["dagster", "dev", "--module-name", _DEFINITIONS, *_QUIET])}
    if not (team_server := server_of(workspace)):
        options = ["--backend-store-uri", tracking_uri(workspace), "--workers", "1", "--no-serve-artifacts"]
        servers["MLflow"] = (mlflow_port, ["mlflow", "server", *options, "--uvicorn-opts", " ".join(_QUIET)])
    for name, (port, _) in servers.items():
        _check_free(name, port)
    if not team_server:
        point_links_at(workspace, f"http://{LOOPBACK}:{mlflow_port}")
    (greeted := workspace.dagster_home / ".nux/nux.yaml").parent.mkdir(exist_ok=True)
    greeted.touch()  # or Dagster opens with a form that asks for an email address

    environment = os.environ | {
        "DAGSTER_HOME": str(workspace.dagster_home),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # it starts several idle processes
    }
    environment.pop("DAGSTER_MODULE_NAME", None)  # its servers would take it for a second code location
    environment.pop("DAGSTER_CLI_DEV_USE_LEGACY_CODE_SERVER_BEHAVIOR", None)  # a reload would miss the daemon
    watch = SettingsWatch(workspace, f"http://{LOOPBACK}:{dagster_port}/graphql")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        stack.callback(close_leftovers, workspace)
        running = {}
        for name, (port, arguments) in servers.items():
            line = [sys.executable, "-m", *arguments, "--host", LOOPBACK, "--port", str(port)]
            running[name] = subprocess.Popen(
                line, cwd=workspace.root, env=environment, stdout=sys.stderr, start_new_session=True
            )
            stack.callback(_stop, running[name])
        runs = f"experiments/{experiment}/runs?workflowType=machine_learning" if experiment else ""
        click.echo(f"Dagster: http://{LOOPBACK}:{dagster_port}/locations/{_DEFINITIONS}/jobs/full_pipeline")
        click.echo(f"MLflow: {mlflow_pages(workspace)}{runs}")
        stack.callback(terminate_runs, workspace, running["Dagster"].pid)
        try:
            while not (ended := [name for name, server in running.items() if server.poll() is not None]):
                watch.reload_if_changed()
                time.sleep(0.5)
        except KeyboardInterrupt:
            return
        raise UserError(f"{ended[0]}'s server stopped. Its messages above say why.")


def _check_free(name: str, port: int) -> None:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        raise UserError(f"Port {port} is taken. Choose another with --{name.lower()}-port.") from None


def _stop(server: subprocess.Popen[bytes]) -> None:
    server.terminate()
    with suppress(subprocess.TimeoutExpired):
        server.wait(_GRACE_SECONDS)
    with suppress(ProcessLookupError):
        os.killpg(server.pid, signal.SIGKILL)  # any workers that it left behind
