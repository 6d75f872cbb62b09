"""What a step says in Dagster's log while it runs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from dagster import AssetExecutionContext, DagsterExecutionInterruptedError

from assets.links import mlflow_pages
from ml.errors import UserError
from ml.serving.pipeline_run import PipelineRun

_SECONDS_BETWEEN_LINES = 5


def run_address(pipeline: PipelineRun, run_id: str) -> str:
    return f"{mlflow_pages(pipeline.workspace)}experiments/{pipeline.outbox.experiment}/runs/{run_id}"


@contextmanager
def reported(context: AssetExecutionContext, pipeline: PipelineRun) -> Iterator[None]:
    """Runs a step as part of the pipeline's record, with its training and its end told in plain lines."""
    last_shown: dict[str, float] = {}

    def show(curve: str, value: float, step: int) -> None:
        if curve not in last_shown or time.monotonic() - last_shown[curve] >= _SECONDS_BETWEEN_LINES:
            last_shown[curve] = time.monotonic()
            context.log.info(f"{curve} is {value:.4g} at step {step:,}")

    def announce(run_id: str) -> None:
        context.log.info(f"Computing. Follow it at {run_address(pipeline, run_id)}")

    try:
        with pipeline.adopting(show, announce):
            yield
    except UserError as error:
        context.log.error(str(error))
        raise
    except (DagsterExecutionInterruptedError, KeyboardInterrupt):
        context.log.warning("Stopped. Finished stages are kept: materialize again to go on.")
        raise
