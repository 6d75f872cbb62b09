"""The links from Dagster's materialisations to MLflow's runs."""

import sqlite3
from contextlib import closing

from ml.serving.store import server_of
from ml.stages.workspace import Workspace

_DEFAULT_SERVER = "http://127.0.0.1:5000"
_SERVER_FILE = "mlflow_address"
_PAGES = "/#/"
# Where Dagster's SQLite files hold a materialisation.
_COLUMNS = {"event_logs": "event", "asset_keys": "last_materialization"}
_LOCK_WAIT_SECONDS = 60


def mlflow_pages(workspace: Workspace) -> str:
    """What the address of each page of MLflow's UI starts with."""
    return (server_of(workspace) or _local_server(workspace)) + _PAGES


def point_links_at(workspace: Workspace, server: str) -> None:
    """Past links too. Dagster stores them whole, and has no call that changes an event."""
    old, new = _local_server(workspace) + _PAGES, server + _PAGES
    if old == new:
        return
    for database in (workspace.dagster_home / "history/runs").glob("*.db"):
        with closing(sqlite3.connect(database, _LOCK_WAIT_SECONDS)) as connection, connection:
            tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
            for table in tables & _COLUMNS.keys():
                column = _COLUMNS[table]
                connection.execute(
                    f"UPDATE {table} SET {column} = replace({column}, ?, ?) WHERE instr({column}, ?)",
                    (old, new, old),
                )
    (workspace.dagster_home / _SERVER_FILE).write_text(server, encoding="utf-8")


def _local_server(workspace: Workspace) -> str:
    """Where `ethai ui` last served MLflow."""
    path = workspace.dagster_home / _SERVER_FILE
    return path.read_text(encoding="utf-8") if path.exists() else _DEFAULT_SERVER
