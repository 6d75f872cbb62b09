"""The registered model. It is outside DVC's cache, since the registry can change without DVC knowing."""

import sys
from typing import Any

from dagster import AssetExecutionContext, AssetsDefinition, DataVersion, MaterializeResult, asset

from assets.resources import WorkspaceResource
from ml.errors import UserError
from ml.files import read_json
from ml.stages.settings import Settings
from ml.stages.table import final_model
from ml.stages.workspace import Workspace


def registry_asset(settings: Settings) -> AssetsDefinition:
    model = final_model(settings)

    @asset(
        deps=[model, "evaluation_report"],
        description=f"{model}, as a version of ethai-asr in MLflow. The first good one becomes the champion.",
        group_name="evaluation",
        kinds={"mlflow"},
        code_version="2",
    )
    def registered_model(
        context: AssetExecutionContext, workspace: WorkspaceResource
    ) -> MaterializeResult[None]:
        return _register(workspace.open(), model, context.run.run_id)

    return registered_model


def _register(workspace: Workspace, model: str, run_id: str) -> MaterializeResult[None]:
    # Imported here, so that the UI loads without DVC and MLflow.
    from assets.execution import exclusive
    from assets.metadata import run_link
    from assets.versioning import versioned
    from ml.serving import registry
    from ml.serving.registration import promote_if_first, register_once

    with exclusive(workspace):
        summary = read_json(workspace.made("evaluation_report/summary.json"))
        with versioned(workspace, "evaluation_report") as report:
            if not report.is_fresh():
                raise UserError("evaluation_report does not describe today's model. Run `ethai run` first.")
        hashes = {}
        for name in (model, "raw_corpora", "best_zipformer"):  # the last holds the labels that were kept
            with versioned(workspace, name) as stage:
                hashes[name] = stage.output_hash()
        version = register_once(workspace, model, hashes, summary, {"dagster.run_id": run_id})
        verdict = promote_if_first(workspace, version)
    aliases = ", ".join(sorted(alias for alias, number in registry.aliases().items() if number == version))
    print(f"registered_model: version {version} ({aliases or 'no alias'})", file=sys.stderr)
    if verdict:
        print(verdict, file=sys.stderr)
    metadata: dict[str, Any] = {"version": int(version), "aliases": aliases} | run_link(
        workspace, hashes[model]
    )
    return MaterializeResult(data_version=DataVersion(hashes[model]), metadata=metadata)
