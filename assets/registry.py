"""The registered model. It is outside DVC's cache, since the registry can change without DVC knowing."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from dagster import (
    AssetCheckResult,
    AssetCheckSeverity,
    AssetCheckSpec,
    AssetExecutionContext,
    AssetsDefinition,
    DataVersion,
    MaterializeResult,
    MetadataValue,
    asset,
)

from assets.resources import WorkspaceResource
from ml.errors import UserError
from ml.files import read_json
from ml.serving.names import CHAMPION, NAME
from ml.stages.names import final_model
from ml.stages.settings import Settings

if TYPE_CHECKING:
    from ml.serving.pipeline_run import PipelineRun

_CHECK = AssetCheckSpec(
    "is_the_champion", asset="registered_model", description="This version is the one that is served."
)


def registry_asset(settings: Settings) -> AssetsDefinition:
    model = final_model(settings)

    @asset(
        deps=[model, "evaluation_report"],
        description=f"{model}, as a version of ethai-asr in MLflow. The first good one becomes the champion.",
        group_name="evaluation",
        kinds={"mlflow"},
        code_version="2",
        check_specs=[_CHECK],
    )
    def registered_model(
        context: AssetExecutionContext, workspace: WorkspaceResource
    ) -> Iterator[MaterializeResult[None]]:
        from assets.progress import reported  # here, as below, so that the UI loads without DVC and MLflow

        pipeline = workspace.pipeline(context)
        with reported(context, pipeline):
            result = _register(pipeline, model, context.run.run_id)
        yield result

    return registered_model


def _register(pipeline: "PipelineRun", model: str, run_id: str) -> MaterializeResult[None]:
    from assets.links import mlflow_pages
    from assets.locking import exclusive
    from assets.metadata import run_link
    from assets.previews import table_value
    from assets.versioning import versioned
    from ml.reports.tables import systems_table
    from ml.serving import registry
    from ml.serving.registration import promote_if_first, register_once

    workspace = pipeline.workspace
    with exclusive(workspace):
        summary = read_json(workspace.made("evaluation_report/summary.json"))
        with versioned(workspace, "evaluation_report") as report:
            if not report.is_fresh():
                raise UserError("evaluation_report does not describe today's model. Run `ethai run` first.")
        hashes = {}
        for name in (model, "raw_corpora", "best_zipformer"):  # the last holds the labels that were kept
            with versioned(workspace, name) as stage:
                hashes[name] = stage.output_hash()
        pipeline.outbox.end_pause()  # a version cannot be registered without its run
        version = register_once(workspace, model, hashes, summary, {"dagster.run_id": run_id})
        verdict = promote_if_first(workspace, version)
    aliases = ", ".join(sorted(alias for alias, number in registry.aliases().items() if number == version))
    print(f"registered_model: version {version} ({aliases or 'no alias'})", file=sys.stderr)
    if verdict:
        print(verdict, file=sys.stderr)
    scores = systems_table(summary)
    metadata: dict[str, Any] = {
        "version": int(version),
        "aliases": aliases,
        **run_link(pipeline, pipeline.registered(version)),
        "mlflow_model": MetadataValue.url(f"{mlflow_pages(workspace)}models/{NAME}/versions/{version}"),
        "table": table_value(scores[scores["system"] == summary["final_system"]]),
    }
    is_champion = registry.aliases().get(CHAMPION) == version
    check = AssetCheckResult(
        passed=is_champion,
        description=None if is_champion else f"`ethai promote {version}` puts it through the gate.",
        severity=AssetCheckSeverity.WARN,
    )
    return MaterializeResult(
        data_version=DataVersion(hashes[model]), metadata=metadata, check_results=[check]
    )
