"""`ethai stage`, the command of every stage in `dvc.yaml`."""

import click


@click.command("stage", hidden=True)
@click.argument("name")
@click.option(
    "--unset", expose_value=False, help="The settings that params.yaml leaves out, for DVC to compare."
)
def command(name: str) -> None:
    """Run one stage, for `dvc repro`, which decides when and records the result."""
    from assets.execution import execute, find_stage
    from assets.locking import exclusive
    from assets.versioning import versioned
    from ml.errors import UserError
    from ml.stages.dvc_files import pin_models, prepare
    from ml.stages.table import stage_table
    from ml.stages.workspace import Workspace

    workspace = Workspace.current()
    with exclusive(workspace):
        read_by_dvc = (workspace.root / "dvc.yaml").read_bytes()
        pin_models(workspace, stage_table(workspace.settings()))  # all, so that dvc.yaml changes only once
        settings = prepare(workspace)
        if (workspace.root / "dvc.yaml").read_bytes() != read_by_dvc:
            raise UserError("dvc.yaml was out of date, and is mended. Run `dvc repro` again.")
        stage = find_stage(workspace, settings, name)
        with versioned(workspace, name) as dvc:
            execute(workspace, settings, stage, dvc, {})
