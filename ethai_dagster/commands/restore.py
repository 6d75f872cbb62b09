"""`ethai restore`"""

import click


@click.command("restore")
@click.argument("name", metavar="ID")
@click.option("--recompute/--no-recompute", default=True, help="Run the stages whose bytes are gone.")
@click.option("--fetch/--no-fetch", default=True, help="First look for them on the default DVC remote.")
def command(name: str, recompute: bool, fetch: bool) -> None:
    """Bring back a past result, with its settings.

    ID is from `ethai history`, or an MLflow run's id, or a model version such as v3 or @champion.
    """
    from assets.history.finding import find_result
    from assets.history.recording import opened_history
    from assets.history.remote import has_remote, open_remote
    from assets.locking import between_runs
    from ethai_dagster.restoring import restore_and_report
    from ml.errors import UserError
    from ml.stages.workspace import Workspace

    with between_runs(workspace := Workspace.current()), opened_history(workspace) as versions:
        result = find_result(workspace, name)
        if (
            fetch
            and has_remote(versions)
            and not all(versions.cache.holds(md5, True) for md5 in result.outputs)
        ):
            try:
                with open_remote(versions) as remote:
                    remote.fetch(result)
            except UserError as error:
                raise UserError(f"{error} To do without it, add --no-fetch.") from None
        restore_and_report(versions, result, recompute)
