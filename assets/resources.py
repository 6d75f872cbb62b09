"""The workspace, as a Dagster resource. It lasts as long as a run, and so holds its MLflow parent."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Self

from dagster import (
    AssetExecutionContext,
    ConfigurableResource,
    DagsterEventType,
    DagsterInstance,
    InitResourceContext,
)
from pydantic import PrivateAttr

from assets.liveness import alive, close_dead_runs
from ml.serving.names import PARAMS_TAG
from ml.stages.workspace import Workspace

if TYPE_CHECKING:
    from ml.serving.outbox import Status
    from ml.serving.pipeline_run import PipelineRun

_INTERRUPTS = ("KeyboardInterrupt", "DagsterExecutionInterruptedError")


class WorkspaceResource(ConfigurableResource):
    root: str
    _pipeline: "PipelineRun | None" = PrivateAttr(None)

    def open(self) -> Workspace:
        return Workspace(Path(self.root))

    def pipeline(self, context: AssetExecutionContext) -> "PipelineRun":
        """Begun by the first step, since Dagster would bury a resource's own error in a traceback."""
        from assets.history.results import name_of  # here, so that the UI loads without DVC and MLflow
        from ml.serving.pipeline_run import PipelineRun

        if not self._pipeline:
            run = context.run
            job = "materialize" if run.job_name.startswith("__") else run.job_name
            params = name_of(self.open().params.read_bytes())
            tags = {"dagster.run_id": run.run_id, "dagster.job": job, PARAMS_TAG: params}
            self._pipeline = PipelineRun(self.open(), f"{job} {run.run_id[:8]}", tags, context.log.warning)
        return self._pipeline

    @contextmanager
    def yield_for_execution(self, context: InitResourceContext) -> Iterator[Self]:
        assert context.instance and context.run
        with alive(self.open(), context.run.run_id):
            close_dead_runs(self.open(), context.instance)
            try:
                yield self
            finally:
                if self._pipeline:
                    self._pipeline.close(_status(context.instance, context.run.run_id))


def _status(instance: DagsterInstance, run_id: str) -> "Status":
    """From its steps, since Dagster gives the run its own status only after the resources are closed."""
    failures = instance.all_logs(run_id, of_type=DagsterEventType.STEP_FAILURE)
    errors = [failure.get_dagster_event().step_failure_data.error for failure in failures]
    if any(error and error.cls_name in _INTERRUPTS for error in errors):
        return "KILLED"
    return "FAILED" if errors else "FINISHED"
