"""`ethai plan`"""

import click


@click.command("plan")
@click.option("--trial/--no-trial", default=True, help="Download the models, and time a few batches of each.")
def command(trial: bool) -> None:
    """Check data, models, disk and memory, and estimate each stage."""
    from assets.execution import bring_up_to_date
    from ml.errors import UserError
    from ml.planning.plan import make_plan
    from ml.planning.text import describe_plan
    from ml.stages.dvc_files import prepare
    from ml.stages.workspace import Workspace

    workspace = Workspace.current()
    settings = prepare(workspace)
    if settings.demo:
        bring_up_to_date(workspace, "demo_corpus", {})
    plan = make_plan(workspace, settings, trial)
    click.echo(describe_plan(plan))
    if plan.problems:
        raise UserError("\n- ".join(["The run cannot start yet.", *plan.problems]))
    click.echo(
        "\nNothing is missing." if trial else "\nNothing is missing so far. Memory and time need the trial."
    )
