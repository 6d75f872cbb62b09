"""What Dagster loads: the assets and jobs of the current folder's workspace."""

from dagster import Definitions, definitions, in_process_executor

from assets.corpora import corpora_asset
from assets.registry import registry_asset
from assets.resources import WorkspaceResource
from assets.stages import stage_asset
from jobs.pipeline import pipeline_jobs
from jobs.promote import promote
from ml.stages.table import stage_table
from ml.stages.workspace import Workspace


def workspace_definitions(workspace: Workspace) -> Definitions:
    settings = workspace.settings()
    assets = [
        (corpora_asset if name == "raw_corpora" else stage_asset)(stage, settings)
        for name, stage in stage_table(settings).items()
    ]
    return Definitions(
        assets=[*assets, registry_asset(settings)],
        jobs=[*pipeline_jobs(settings), promote],
        resources={"workspace": WorkspaceResource(root=str(workspace.root))},
        executor=in_process_executor,  # a process for each step would import PyTorch again each time
    )


@definitions
def defs() -> Definitions:
    return workspace_definitions(Workspace.current())
