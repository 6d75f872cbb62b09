"""`ethai pull`"""

import click


@click.command("pull")
@click.argument("name", metavar="[ID]", required=False)
@click.option("--remote", "remote_name", metavar="NAME", help="A DVC remote other than the default one.")
def command(name: str | None, remote_name: str | None) -> None:
    """Take a DVC remote's history, and restore the result that was pushed last, or ID."""
    from assets.history.finding import find_result
    from assets.history.recording import opened_history
    from assets.history.remote import open_remote
    from assets.locking import between_runs
    from ethai_dagster.restoring import restore_and_report
    from ml.stages.workspace import Workspace

    with between_runs(workspace := Workspace.current()), opened_history(workspace) as versions:
        with open_remote(versions, remote_name) as remote:
            result = remote.pull_history(name) or find_result(workspace, str(name))
            remote.fetch(result)
        restore_and_report(versions, result, recompute=False)
