"""`ethai push`"""

import click


@click.command("push")
@click.option("--remote", "name", metavar="NAME", help="A DVC remote other than the default one.")
def command(name: str | None) -> None:
    """Send the history and its outputs to a DVC remote."""
    from assets.history.recording import opened_history
    from assets.history.remote import open_remote
    from assets.locking import exclusive
    from ml.stages.workspace import Workspace

    with (
        exclusive(workspace := Workspace.current()),
        opened_history(workspace) as versions,
        open_remote(versions, name) as remote,
    ):
        present, sent = remote.push()
    click.echo(f"Sent {sent} files. `ethai pull` in another workspace now brings {present.id}.")
