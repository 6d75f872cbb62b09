"""The asset of a stage of the table."""

import json
import sys
import time
from collections.abc import Iterator
from typing import Any

import xxhash
from dagster import (
    AssetCheckResult,
    AssetCheckSeverity,
    AssetCheckSpec,
    AssetExecutionContext,
    AssetsDefinition,
    DataVersion,
    MaterializeResult,
    asset,
)

from assets.checks import advice_on, as_plain_text
from assets.resources import WorkspaceResource
from ml.files import code_digest
from ml.stages.settings import Settings
from ml.stages.stage import Stage
from ml.stages.workspace import Workspace


def stage_asset(stage: Stage, settings: Settings) -> AssetsDefinition:
    @asset(**asset_options(stage, settings), check_specs=check_specs(stage))
    def stage_output(
        context: AssetExecutionContext, workspace: WorkspaceResource
    ) -> Iterator[MaterializeResult[None]]:
        yield materialise(stage, context, workspace)

    return stage_output


def asset_options(stage: Stage, settings: Settings) -> dict[str, Any]:
    recipe = json.dumps([settings.values_of(stage.settings), code_digest(stage.all_code)])
    return {
        "name": stage.name,
        "deps": stage.upstream,
        "group_name": stage.group,
        "description": _described(stage),
        "code_version": xxhash.xxh3_64_hexdigest(recipe.encode()),
        "kinds": {"dvc"} if stage.versioned else None,
    }


def _described(stage: Stage) -> str:
    keys = ", ".join(f"`{key}`" for key in stage.settings)
    return stage.description + (f"\n\nIts settings: {keys}." if keys else "")


def check_specs(stage: Stage) -> list[AssetCheckSpec]:
    checks = stage.checks | {name: advice.description for name, advice in advice_on(stage.name).items()}
    return [AssetCheckSpec(name, asset=stage.name, description=text) for name, text in checks.items()]


def materialise(
    stage: Stage, context: AssetExecutionContext, workspace: WorkspaceResource
) -> MaterializeResult[None]:
    # Imported here, so that the UI loads without DVC and MLflow.
    from assets.execution import bring_up_to_date
    from assets.metadata import stage_metadata
    from assets.progress import reported

    start, pipeline = time.monotonic(), workspace.pipeline(context)
    with reported(context, pipeline):
        outcome = bring_up_to_date(workspace.open(), stage.name, {"dagster.run_id": context.run.run_id})
    print(f"{stage.name}: {outcome.how} ({time.monotonic() - start:.0f} s)", file=sys.stderr)
    made_by = pipeline.used(stage, outcome.how, outcome.dvc_hash)
    return MaterializeResult(
        data_version=DataVersion(outcome.dvc_hash) if outcome.dvc_hash else None,
        metadata={"outcome": outcome.how} | stage_metadata(pipeline, stage.name, made_by),
        check_results=_check_results(stage, workspace.open()),
    )


def _check_results(stage: Stage, workspace: Workspace) -> list[AssetCheckResult]:
    """None blocks the run, which goes on from the last good round."""
    from ml.stages.checks import read_checks

    results = []
    for name, check in read_checks(workspace.artifact(stage.name)).items() if stage.checks else ():
        if not check.passed:
            print(f"{stage.name} fails the check {name}. {check.finding}", file=sys.stderr)
        results.append(
            AssetCheckResult(check_name=name, passed=check.passed, description=as_plain_text(check.finding))
        )
    for name, advice in advice_on(stage.name).items():
        passed, finding = advice.judge(workspace, stage.name)
        results.append(
            AssetCheckResult(
                check_name=name, passed=passed, description=finding, severity=AssetCheckSeverity.WARN
            )
        )
    return results
