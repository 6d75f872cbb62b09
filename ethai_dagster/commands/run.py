"""`ethai run`"""

import click

JOBS = ["full_pipeline", "refinement", "speech_llm", "theta_sweep", "compression_study", "promote"]
_NEED_AN_LLM = ("speech_llm", "theta_sweep", "compression_study")
# Dagster would echo the output through processes of its own, which print tracebacks on Ctrl-C.
_UNCAPTURED = {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}


@click.command("run")
@click.argument("job", type=click.Choice(JOBS), default="full_pipeline")
@click.option(
    "--hours",
    type=click.FloatRange(0, min_open=True),
    help="A pilot, on so many weak hours in whole recordings. The full run reuses its cuts and its anchor.",
)
def command(job: str, hours: float | None) -> None:
    """Run a job in this workspace: by default, the full pipeline."""
    from dagster import DagsterExecutionInterruptedError, DagsterInstance

    from assets.locking import between_runs
    from ethai_dagster.definitions import workspace_definitions
    from ml.errors import UserError
    from ml.files import read_json
    from ml.reports.tables import as_text, study_table
    from ml.stages.dvc_files import prepare
    from ml.stages.pilot import set_pilot
    from ml.stages.workspace import Workspace

    workspace = Workspace.current()
    if not prepare(workspace).llm and job in _NEED_AN_LLM:
        raise UserError(f"The job {job} needs an LLM, and params.yaml has none. Name one as llm.")
    if job == "promote" and hours:
        raise UserError("The job promote trains nothing, so it takes no --hours.")
    if job != "promote" and workspace.settings().data.pilot_hours != hours:
        with between_runs(workspace):
            set_pilot(workspace, hours)
    quiet = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
    with DagsterInstance.local_temp(str(workspace.dagster_home), {"compute_logs": _UNCAPTURED}) as instance:
        try:
            workspace_definitions(workspace).resolve_job_def(job).execute_in_process(quiet, instance)
        except (DagsterExecutionInterruptedError, KeyboardInterrupt):
            raise UserError(
                "Stopped. Finished work is kept, and the same command goes on from here."
            ) from None
    if hours:
        click.echo(f"This is a pilot on {hours:g} weak hours. `ethai run` takes them all.\n")
    if job == "full_pipeline":
        click.echo(as_text(read_json(workspace.reports / "summary.json")))
        click.echo(f"\nReport: {workspace.reports / 'index.html'}")
    elif job == "compression_study":
        click.echo(
            study_table(read_json(workspace.reports / "compression_study.json")).to_string(index=False)
        )
        click.echo(f"\nReport: {workspace.reports / 'compression_study.html'}")
    elif job == "refinement":
        click.echo(f"Report: {workspace.reports / 'refinement.html'}")
