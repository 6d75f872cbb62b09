"""Registers a run's final model."""

from typing import Any

from ml.serving import registry
from ml.serving.card import model_card
from ml.serving.store import connect
from ml.serving.tracking import tracked
from ml.stages.workspace import Workspace


def register_once(
    workspace: Workspace, dvc_hash: str, summary: dict[str, Any], tags: dict[str, str]
) -> tuple[str, list[str]]:
    """The version that holds `compressed_model`, added unless its hash is registered, and its aliases."""
    connect(workspace)
    version = registry.version_of(dvc_hash)
    if version is None:
        with tracked(
            workspace, "registered_model", {}, tags | {"dvc.input.compressed_model": dvc_hash}
        ) as run:
            facts = {"theta": str(summary["chosen_theta"]), "licence": str(summary["strictest_licence"])}
            folder = workspace.made("compressed_model")
            version = registry.register(folder, dvc_hash, model_card(summary), facts, run.id)
    if registry.CHAMPION not in registry.aliases():
        registry.set_alias(registry.CHAMPION, version)
    return version, sorted(alias for alias, number in registry.aliases().items() if number == version)
