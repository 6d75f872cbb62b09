"""The asset of a stage of the table."""

import json
import sys
import time
from collections.abc import Iterator
from typing import Any

import xxhash
from dagster import (
    AssetCheckResult,
    AssetCheckSpec,
    AssetExecutionContext,
    AssetsDefinition,
    DataVersion,
    MaterializeResult,
    asset,
)

from assets.resources import WorkspaceResource
from ml.files import digest
from ml.stages.settings import Settings
from ml.stages.table import Stage
from ml.stages.workspace import LIBRARY, Workspace


def stage_asset(stage: Stage, settings: Settings) -> AssetsDefinition:
    specs = [AssetCheckSpec(name, asset=stage.name, description=text) for name, text in stage.checks.items()]

    @asset(**asset_options(stage, settings), check_specs=specs)
    def stage_output(
        context: AssetExecutionContext, workspace: WorkspaceResource
    ) -> Iterator[MaterializeResult[None]]:
        yield materialise(stage, context, workspace)

    return stage_output


def asset_options(stage: Stage, settings: Settings) -> dict[str, Any]:
    code = digest([LIBRARY / path for path in stage.all_code], "*.py")
    recipe = json.dumps([settings.values_of(stage.settings), code])
    return {
        "name": stage.name,
        "deps": stage.upstream,
        "group_name": stage.group,
        "description": stage.description,
        "code_version": xxhash.xxh3_64_hexdigest(recipe.encode()),
        "kinds": {"dvc"} if stage.versioned else None,
    }


def materialise(
    stage: Stage, context: AssetExecutionContext, workspace: WorkspaceResource
) -> MaterializeResult[None]:
    # Imported here, so that the UI loads without DVC and MLflow.
    from assets.execution import bring_up_to_date
    from assets.metadata import stage_metadata

    start = time.monotonic()
    outcome = bring_up_to_date(workspace.open(), stage.name, {"dagster.run_id": context.run.run_id})
    print(f"{stage.name}: {outcome.how} ({time.monotonic() - start:.0f} s)", file=sys.stderr)
    metadata = stage_metadata(workspace.open(), stage.name, outcome.dvc_hash) | {"outcome": outcome.how}
    return MaterializeResult(
        data_version=DataVersion(outcome.dvc_hash) if outcome.dvc_hash else None,
        metadata=metadata,
        check_results=_check_results(stage, workspace.open()) if stage.checks else None,
    )


def _check_results(stage: Stage, workspace: Workspace) -> list[AssetCheckResult]:
    """None blocks the run, which goes on from the last good round."""
    from ml.stages.checks import read_checks

    results = []
    for name, check in read_checks(workspace.artifact(stage.name)).items():
        if not check.passed:
            print(f"{stage.name} fails the check {name}. {check.finding}", file=sys.stderr)
        results.append(AssetCheckResult(check_name=name, passed=check.passed, description=check.finding))
    return results
