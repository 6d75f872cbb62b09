"""Where MLflow keeps a workspace's runs and models."""

import logging
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock
from sqlalchemy.exc import SQLAlchemyError

from ml.errors import UserError
from ml.stages.workspace import Workspace

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")  # read when MLflow is imported
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
os.environ.setdefault("MLFLOW_UV_AUTO_DETECT", "false")  # it would copy a stray uv.lock into each version
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")  # or a wrong address takes minutes to show
os.environ.setdefault("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "1")

import mlflow

EXPERIMENT = "ethai-asr"

_FOR_TRAINING = {"mlflow.experimentKind": "custom_model_development"}  # or the UI opens on its traces
_SQLITE = "sqlite:///"
_URI_VARIABLES = {"MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"}
# MLflow stores absolute locations in these, which a moved or copied workspace must not follow.
_LOCATIONS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def tracking_uri(workspace: Workspace) -> str:
    """That of params.yaml, or else of MLFLOW_TRACKING_URI, or else the workspace's own database."""
    return _absolute(workspace.settings().tracking_uri or _chosen_uri() or _own_uri(workspace))


def server_of(workspace: Workspace) -> str | None:
    """The address of the team's server, without any password. None where the store is a database."""
    address = urlsplit(tracking_uri(workspace))
    if address.scheme not in ("http", "https"):
        return None
    return f"{address.scheme}://{address.netloc.rpartition('@')[2]}{address.path.rstrip('/')}"


def has_own_store(workspace: Workspace) -> bool:
    return tracking_uri(workspace) == _own_uri(workspace)


def connect(workspace: Workspace) -> str:
    """Points MLflow at the workspace's store, which is created if need be. Returns the experiment's id."""
    uri = tracking_uri(workspace)
    _point_at(uri)
    location = (workspace.root / "mlartifacts").as_uri() if uri == _own_uri(workspace) else None
    workspace.scratch.mkdir(exist_ok=True)
    with FileLock(workspace.scratch / "mlflow.lock"):  # two first users at once would corrupt it
        with store_errors():
            experiment = mlflow.get_experiment_by_name(EXPERIMENT)
            if experiment is None:
                return mlflow.create_experiment(EXPERIMENT, location, _FOR_TRAINING)
        if location and experiment.artifact_location != location:
            _relocate(_database(workspace), experiment.artifact_location, location)
    return str(experiment.experiment_id)


def connect_here() -> None:
    """As `connect`, for the current folder. With MLFLOW_TRACKING_URI, that need not be a workspace."""
    if workspace := Workspace.find():
        connect(workspace)
    elif uri := _chosen_uri():
        _point_at(_absolute(uri))
    else:
        raise UserError(
            f"{Path.cwd()} is not in a workspace, so there is no registry. "
            "Go to one, set MLFLOW_TRACKING_URI, or name a model's folder with --model."
        )


def is_on_this_disk() -> bool:
    return str(mlflow.get_tracking_uri()).startswith(_SQLITE)


@contextmanager
def store_errors() -> Iterator[None]:
    try:
        yield
    except (mlflow.MlflowException, SQLAlchemyError, ImportError) as error:  # the last: a missing driver
        raise UserError(
            f"MLflow's store cannot be used: {trouble(error)}\n"
            "Check it, and tracking_uri in params.yaml or MLFLOW_TRACKING_URI. Finished stages are kept."
        ) from None


def trouble(error: Exception) -> str:
    """In a line. MLflow's own words for a silent server run to five, and may hold its password."""
    address = urlsplit(mlflow.get_tracking_uri())
    if address.scheme.startswith("http") and isinstance(error.__context__ or error, OSError):
        return f"the server at {address.netloc.rpartition('@')[2]} does not answer."
    return first_line(error)


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200]


def _point_at(uri: str) -> None:
    """MLflow copies the URI into the environment, where the next workspace would take it for the user's."""
    logging.getLogger("mlflow").setLevel(logging.ERROR)
    users = {name: os.environ[name] for name in _URI_VARIABLES if name in os.environ}
    mlflow.set_tracking_uri(uri)
    mlflow.set_registry_uri(uri)
    for name in _URI_VARIABLES - users.keys():
        os.environ.pop(name, None)
    os.environ.update(users)


def _chosen_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI")


def _absolute(uri: str) -> str:
    """So that the workspace's own database is known under any name."""
    return f"{_SQLITE}{Path(uri.removeprefix(_SQLITE)).resolve()}" if uri.startswith(_SQLITE) else uri


def _own_uri(workspace: Workspace) -> str:
    return f"{_SQLITE}{_database(workspace).resolve()}"


def _database(workspace: Workspace) -> Path:
    return workspace.root / "mlflow.db"


def _relocate(database: Path, old: str, new: str) -> None:
    with closing(sqlite3.connect(database)) as connection, connection:
        for table, column in _LOCATIONS.items():
            connection.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (old, new))
