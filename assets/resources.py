"""The workspace, as a Dagster resource."""

from pathlib import Path

from dagster import ConfigurableResource

from ml.stages.workspace import Workspace


class WorkspaceResource(ConfigurableResource):
    root: str

    def open(self) -> Workspace:
        return Workspace(Path(self.root))
