"""Registers a run's final model."""

import tempfile
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ml.errors import UserError
from ml.serving import registry
from ml.serving.names import CHAMPION, INPUT_PREFIX
from ml.serving.store import connect
from ml.serving.tracking import library_commit, tracked
from ml.serving.wheel import DISTRIBUTION
from ml.stages.workspace import Workspace

if TYPE_CHECKING:  # here and below, so that a run with nothing to register need not wait for PyTorch
    from ml.planning.models import ModelSurvey


def register_once(
    workspace: Workspace,
    asset: str,
    hashes: Mapping[str, str],
    summary: dict[str, Any],
    tags: Mapping[str, str],
) -> str:
    """The version that holds `asset`, added unless its hash is registered.

    `hashes` are DVC's, of `asset` and of the data behind it.
    """
    connect(workspace)
    if version := registry.version_of(hashes[asset]):
        return version
    from ml.serving.bundle import write_bundle
    from ml.serving.card import model_card

    origin = {f"DVC hash of {name}": value for name, value in hashes.items()} | {
        "EThai-ASR": metadata.version(DISTRIBUTION),
        "commit": library_commit() or "none: it was not run from a checkout",
    }
    card = model_card(summary, _pretrained(workspace), origin)
    facts = {
        "system": summary["final_system"],
        "theta": str(summary["chosen_theta"]),
        "licence": str(summary["strictest_licence"]),
    }
    read = {f"{INPUT_PREFIX}{name}": value for name, value in hashes.items()}
    with (
        tracked(workspace, "registered_model", {}, {**tags, **read}) as run,
        tempfile.TemporaryDirectory(dir=workspace.scratch) as scratch,
    ):
        write_bundle(workspace.made(asset), card, bundle := Path(scratch, "version"))
        return registry.register(bundle, hashes[asset], card, facts, run.id)


def promote_if_first(workspace: Workspace, version: str) -> str | None:
    """What the gate said. A refusal does not fail the run: the version is registered all the same."""
    if CHAMPION in registry.aliases():
        return None
    from ml.serving.promotion import Refusal, promote

    try:
        return promote(workspace, version)
    except Refusal as refusal:
        return str(refusal)


def _pretrained(workspace: Workspace) -> list["ModelSurvey"]:
    """Those that the model is built on or taught by, which a baseline is not."""
    from ml.planning.models import known_of, pretrained_models, survey_model

    surveys = []
    for role, model in pretrained_models(workspace.settings()).items():
        if not role.startswith("baseline"):
            try:
                surveys.append(survey_model(role, model, workspace.root))
            except UserError:  # huggingface.co is out of reach, so the card says `unknown`
                surveys.append(known_of(role, model))
    return surveys
