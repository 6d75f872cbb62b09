"""The versions of `ethai-asr` in MLflow's registry."""

import warnings
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from ml.errors import UserError
from ml.models.device import Precision
from ml.models.transcriber import Transcriber
from ml.serving.store import mlflow

NAME = "ethai-asr"
CHAMPION, CHALLENGER = "champion", "challenger"

_HASH_TAG = "dvc.model"
_PINNED = ("mlflow", "torch", "transformers", "peft", "sentencepiece", "safetensors")


def version_of(dvc_hash: str) -> str | None:
    """The version that holds the model with this hash, or None."""
    found = mlflow.MlflowClient().search_model_versions(
        f"name = '{NAME}' and tags.`{_HASH_TAG}` = '{dvc_hash}'"
    )
    return str(found[0].version) if found else None


def register(folder: Path, dvc_hash: str, card: str, tags: Mapping[str, str], run_id: str) -> str:
    """Adds a version, as the challenger."""
    audio, text = mlflow.types.ColSpec("binary", "audio"), mlflow.types.ColSpec("string", "text")
    with mlflow.start_run(run_id), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*input example")  # it would serve to infer what is given here
        logged = mlflow.pyfunc.log_model(
            name="model",
            python_model=str(Path(__file__).with_name("pyfunc.py")),
            artifacts={"model": str(folder)},
            model_config={"precision": "auto"},
            signature=mlflow.models.ModelSignature(mlflow.types.Schema([audio]), mlflow.types.Schema([text])),
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in _PINNED],
        )
    added = mlflow.register_model(logged.model_uri, NAME, tags={**tags, _HASH_TAG: dvc_hash})
    mlflow.MlflowClient().update_model_version(NAME, added.version, card)
    set_alias(CHALLENGER, added.version)
    return str(added.version)


def aliases() -> dict[str, str]:
    """Each alias's version."""
    models = mlflow.MlflowClient().search_registered_models(f"name = '{NAME}'")
    return {alias: str(number) for model in models for alias, number in model.aliases.items()}


def set_alias(alias: str, number: str) -> None:
    mlflow.MlflowClient().set_registered_model_alias(NAME, alias, number)


def load_registered(uri: str, precision: Precision = "auto") -> Transcriber:
    try:
        loaded = mlflow.pyfunc.load_model(uri, model_config={"precision": precision})
    except mlflow.MlflowException as error:
        raise UserError(
            f"MLflow has no {uri}: {error.message}\nRun `ethai run`, or name a model with --model."
        ) from None
    model: Transcriber = loaded.unwrap_python_model().model
    return model
