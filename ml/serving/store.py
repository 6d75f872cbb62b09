"""Where MLflow keeps a workspace's runs and models."""

import logging
import os
import sqlite3
from contextlib import closing
from pathlib import Path

from filelock import FileLock
from sqlalchemy.exc import SQLAlchemyError

from ml.errors import UserError
from ml.stages.workspace import Workspace

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")  # read when MLflow is imported
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")

import mlflow

EXPERIMENT = "ethai-asr"

# MLflow stores absolute locations in these, which a moved or copied workspace must not follow.
_LOCATIONS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def tracking_uri(workspace: Workspace) -> str:
    return workspace.settings().tracking_uri or f"sqlite:///{_database(workspace)}"


def connect(workspace: Workspace) -> str:
    """Points MLflow at the workspace's store, which is created if need be. Returns the experiment's id."""
    logging.getLogger("mlflow").setLevel(logging.ERROR)
    uri = tracking_uri(workspace)
    mlflow.set_tracking_uri(uri)
    mlflow.set_registry_uri(uri)
    embedded = not workspace.settings().tracking_uri
    location = (workspace.root / "mlartifacts").as_uri() if embedded else None
    workspace.scratch.mkdir(exist_ok=True)
    with FileLock(workspace.scratch / "mlflow.lock"):  # two first users at once would corrupt it
        try:
            experiment = mlflow.get_experiment_by_name(EXPERIMENT)
        except (mlflow.MlflowException, SQLAlchemyError, ImportError) as error:  # the last: a missing driver
            cause = str(error).strip().partition("\n")[0][:200]
            raise UserError(
                f"MLflow's store cannot be opened: {cause}\nCheck tracking_uri in params.yaml."
            ) from None
        if experiment is None:
            return mlflow.create_experiment(EXPERIMENT, location)
        if location and experiment.artifact_location != location:
            _relocate(_database(workspace), experiment.artifact_location, location)
    return str(experiment.experiment_id)


def _database(workspace: Workspace) -> Path:
    return workspace.root / "mlflow.db"


def _relocate(database: Path, old: str, new: str) -> None:
    with closing(sqlite3.connect(database)) as connection, connection:
        for table, column in _LOCATIONS.items():
            connection.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (old, new))
