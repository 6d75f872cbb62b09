"""`ethai export`"""

from pathlib import Path

import click


@click.group("export")
def command() -> None:
    """Write a run's results for other tools."""


@command.command()
@click.option("--iteration", type=click.IntRange(min=0), required=True, help="0 is the labels as they came.")
@click.option("--force", is_flag=True, help="Replace OUT if it exists.")
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
def labels(iteration: int, force: bool, out: Path) -> None:
    """Write a round's kept clips and their labels to OUT, as NeMo JSON lines."""
    from ml.errors import UserError
    from ml.stages.export import export_labels
    from ml.stages.workspace import Workspace

    if out.exists() and not force:
        raise UserError(f"{out} exists. Name another file, or add --force.")
    click.echo(f"Wrote {export_labels(Workspace.current(), iteration, out)} clips to {out}.", err=True)
