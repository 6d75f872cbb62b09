"""What Dagster loads: the assets and jobs of the current folder's workspace."""

from dagster import Definitions, definitions, in_process_executor

from assets.checks import held_out_from_training
from assets.registry import registered_model
from assets.resources import WorkspaceResource
from assets.stages import stage_assets
from jobs.pipeline import full_pipeline, refinement, speech_llm, theta_sweep
from jobs.promote import promote
from ml.stages.workspace import Workspace


def workspace_definitions(workspace: Workspace) -> Definitions:
    return Definitions(
        assets=[*stage_assets(workspace.settings()), registered_model],
        asset_checks=[held_out_from_training],
        jobs=[full_pipeline, refinement, speech_llm, theta_sweep, promote],
        resources={"workspace": WorkspaceResource(root=str(workspace.root))},
        executor=in_process_executor,  # a process for each step would import PyTorch again each time
    )


@definitions
def defs() -> Definitions:
    return workspace_definitions(Workspace.current())
