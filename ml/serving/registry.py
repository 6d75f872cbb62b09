"""The versions of `ethai-asr` in MLflow's registry."""

import atexit
import getpass
import shutil
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ml.errors import UserError
from ml.serving.names import CHALLENGER, MODEL_TAG, NAME
from ml.serving.store import first_line, is_on_this_disk, mlflow, store_errors

if TYPE_CHECKING:  # a rollback need not wait for PyTorch
    from ml.models.device import Precision
    from ml.models.transcriber import Transcriber

_MAX_DESCRIPTION_CHARS = 5000  # the width of MLflow's column
_LOADING = (
    threading.Lock()
)  # MLflow swaps entries of `sys.modules`, and two loads at once leave its mock there


@store_errors()
def version_of(dvc_hash: str) -> str | None:
    """The version that holds the model with this hash, or None."""
    found = mlflow.MlflowClient().search_model_versions(
        f"name = '{NAME}' and tags.`{MODEL_TAG}` = '{dvc_hash}'"
    )
    return str(found[0].version) if found else None


@store_errors()
def versions() -> set[str]:
    return {str(one.version) for one in mlflow.MlflowClient().search_model_versions(f"name = '{NAME}'")}


@store_errors()
def register(bundle: Path, dvc_hash: str, card: str, tags: Mapping[str, str], run_id: str) -> str:
    """Adds a version, as the challenger. It appears whole, with its card and tags, or not at all."""
    client = mlflow.MlflowClient()
    logged = client.create_logged_model(client.get_run(run_id).info.experiment_id, "model", run_id)
    client.log_model_artifacts(logged.model_id, str(bundle))
    client.finalize_logged_model(logged.model_id, "READY")
    create_if_absent(NAME)
    added = client.create_model_version(
        NAME,
        logged.model_uri,
        run_id,
        tags={**tags, MODEL_TAG: dvc_hash},
        description=card[:_MAX_DESCRIPTION_CHARS],
        model_id=logged.model_id,
    )
    set_alias(CHALLENGER, added.version)
    return str(added.version)


def create_if_absent(name: str) -> bool:
    """Whether this call created the registered model. Of several at once, only one does."""
    try:
        mlflow.MlflowClient().create_registered_model(name)
    except mlflow.MlflowException as error:
        # The second: it was there, and was deleted before MLflow could describe it.
        if error.error_code not in ("RESOURCE_ALREADY_EXISTS", "RESOURCE_DOES_NOT_EXIST"):
            raise
        return False
    return True


@store_errors()
def aliases(name: str = NAME) -> dict[str, str]:
    """Each alias's version."""
    try:
        model = mlflow.MlflowClient().get_registered_model(name)
    except mlflow.MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return {}
    return {alias: str(number) for alias, number in model.aliases.items()}


@store_errors()
def set_alias(alias: str, number: str) -> None:
    mlflow.MlflowClient().set_registered_model_alias(NAME, alias, number)


@store_errors()
def record(number: str, event: str) -> None:
    """Adds to a version's history, which MLflow's UI shows among its tags."""
    with suppress(KeyError, OSError):  # a container's user may have no name
        event = f"{getpass.getuser()}: {event}"
    key = f"history.{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}"
    mlflow.MlflowClient().set_model_version_tag(NAME, number, key, event)


def fetch(uri: str) -> str:
    """A version's folder. A copy from a server lasts as long as this process."""
    copy = None if is_on_this_disk() else tempfile.mkdtemp(prefix=f"{NAME}-")
    if copy:
        atexit.register(shutil.rmtree, copy, ignore_errors=True)
    try:
        return str(mlflow.artifacts.download_artifacts(uri, dst_path=copy))
    except mlflow.MlflowException as error:
        raise UserError(
            f"MLflow has no {uri}: {first_line(error)}\n"
            "Run `ethai run` and `ethai promote`, or name a model with --model."
        ) from None


def load_pyfunc(folder: str, precision: "Precision" = "auto") -> Any:
    with _LOADING:
        return mlflow.pyfunc.load_model(folder, suppress_warnings=True, model_config={"precision": precision})


def model_in(pyfunc: Any) -> "Transcriber":
    model: Transcriber = pyfunc.unwrap_python_model().model
    return model


def load_registered(uri: str, precision: "Precision" = "auto") -> "Transcriber":
    return model_in(load_pyfunc(fetch(uri), precision))
