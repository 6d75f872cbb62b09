"""The registered model. It is outside DVC's cache, since the registry can change without DVC knowing."""

import sys
from typing import Any

from dagster import AssetExecutionContext, DataVersion, MaterializeResult, asset

from assets.resources import WorkspaceResource
from ml.errors import UserError
from ml.files import read_json


@asset(
    deps=["compressed_model", "evaluation_report"],
    group_name="evaluation",
    kinds={"mlflow"},
    code_version="1",
)
def registered_model(context: AssetExecutionContext, workspace: WorkspaceResource) -> MaterializeResult[None]:
    """compressed_model, as a version of ethai-asr in MLflow. The first version becomes the champion."""
    from assets.execution import exclusive
    from assets.metadata import run_link
    from assets.versioning import versioned
    from ml.serving.registration import register_once

    here = workspace.open()
    summary = read_json(here.made("evaluation_report/summary.json"))
    with exclusive(here):
        with versioned(here, "evaluation_report") as report, versioned(here, "compressed_model") as model:
            if not report.is_fresh():
                raise UserError("evaluation_report does not describe today's model. Run `ethai run` first.")
            dvc_hash = model.output_hash()
        version, aliases = register_once(here, dvc_hash, summary, {"dagster.run_id": context.run.run_id})
    print(f"registered_model: version {version} ({', '.join(aliases) or 'no alias'})", file=sys.stderr)
    metadata: dict[str, Any] = {"version": int(version), "aliases": ", ".join(aliases)} | run_link(
        here, dvc_hash
    )
    return MaterializeResult(data_version=DataVersion(dvc_hash), metadata=metadata)
