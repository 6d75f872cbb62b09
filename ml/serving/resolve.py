"""Finds the model that `--model` names."""

from pathlib import Path

from ml.models.device import Precision
from ml.models.kinds import fetch_model, load_model
from ml.models.transcriber import Transcriber
from ml.stages.table import stage_table
from ml.stages.workspace import Workspace


def resolve_model(name: str, language: str | None, precision: Precision) -> Transcriber:
    """`name` is a registry URI, an asset, a folder or a name on huggingface.co."""
    if name.startswith("models:/"):
        from ml.serving import registry, store  # MLflow is slow to import

        store.connect_here()
        return registry.load_registered(name, precision)
    workspace = Workspace.find()
    is_asset = workspace and not Path(name).is_dir() and name in stage_table(workspace.settings())
    folder = workspace.made(name) if workspace and is_asset else fetch_model(name)
    return load_model(folder, language or (workspace.settings().language if workspace else "th"), precision)
