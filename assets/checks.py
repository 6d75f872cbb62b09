"""Checks on the corpora."""

from dagster import AssetCheckResult, asset_check

from assets.resources import WorkspaceResource
from ml.files import read_json


@asset_check(asset="raw_corpora", blocking=True)
def held_out_from_training(workspace: WorkspaceResource) -> AssetCheckResult:
    """No dev or test clip has the audio of a training clip. Shared speakers and sentences are counted."""
    leaks = read_json(workspace.open().made("raw_corpora/corpora.json"))["leaks"]
    return AssetCheckResult(passed=leaks["clips"] == 0, metadata=leaks)
