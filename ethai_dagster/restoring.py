"""Restores a result and says how it went, for `ethai restore` and `ethai pull`."""

import click

from assets.history import restoring
from assets.history.results import Result
from assets.versioning import Versions
from ml.errors import UserError

_TIMED = ("theta_sweep_report", "evaluation_report")


def restore_and_report(versions: Versions, result: Result, recompute: bool) -> None:
    store = _tracking_uri(versions)
    restored = restoring.restore(versions, result)
    whole = len(result.stages) - len(restored.gone)
    click.echo(
        f"Restored {result.id}: its settings, and {whole} of {len(result.stages)} stages byte for byte."
    )
    if restored.before.id != result.id:
        click.echo(f"`ethai restore {restored.before.id}` brings back what was here.")
    if _tracking_uri(versions) != store:
        click.echo("Its tracking_uri differs, so MLflow's runs and the registry are now in another store.")
    for path, copy in restored.left.items():
        click.echo(f"{path} is outside the workspace, and is left as it is now. It then was as {copy} is.")
    if restored.gone and not recompute:
        raise UserError(
            f"The bytes of {', '.join(restored.gone)} are gone. `ethai restore {result.id}` recomputes them."
        )
    if restored.gone:
        click.echo(f"Recomputing {', '.join(restored.gone)}, whose bytes are gone.", err=True)
        for name, identical in restoring.recompute(versions, result, restored.gone):
            why = "it holds timings" if name in _TIMED else "the code, the data or the machine differs"
            click.echo(f"{name}: recomputed, {'identical' if identical else f'not identical: {why}'}.")
    try:
        if outdated := restoring.outdated(versions, result):
            others = f" and {len(outdated) - 1} more" if outdated[1:] else ""
            click.echo(
                f"`ethai run` would redo {outdated[0]}{others}: the code, settings or data have changed."
            )
    except UserError as error:
        click.echo(f"It cannot be run as it is: {error}")


def _tracking_uri(versions: Versions) -> str | None:
    try:
        return versions.workspace.settings().tracking_uri
    except UserError:  # settings may be half edited
        return None
