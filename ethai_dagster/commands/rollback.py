"""`ethai rollback`"""

import click


@click.command("rollback")
def command() -> None:
    """Undo the last promotion."""
    from ml.serving.champion import roll_back
    from ml.serving.store import connect_here

    connect_here()
    click.echo(roll_back())
