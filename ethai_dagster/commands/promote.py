"""`ethai promote`"""

import click


@click.command("promote")
@click.argument("version", type=click.IntRange(min=1), required=False)
@click.option("--force", "reason", metavar="REASON", help="Skip the comparison, and record why.")
def command(version: int | None, reason: str | None) -> None:
    """Make VERSION, by default the challenger, the champion, if it passes the gate."""
    from assets.locking import exclusive
    from ml.serving import promotion
    from ml.serving.store import connect_here
    from ml.stages.workspace import Workspace

    number = str(version) if version else None
    if reason is None:
        with exclusive(workspace := Workspace.current()):
            click.echo(promotion.promote(workspace, number))
    else:
        connect_here()
        click.echo(promotion.force(number, reason))
