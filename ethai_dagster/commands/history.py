"""`ethai history`"""

import json

import click


@click.command("history")
@click.option("--json", "as_json", is_flag=True, help="Every setting and every model's CER, as JSON.")
def command(as_json: bool) -> None:
    """List past results, with their settings and CER."""
    from assets.history.listing import as_text, describe_results
    from assets.history.recording import opened_history
    from assets.history.results import FORMAT_VERSION
    from ml.stages.workspace import Workspace

    with opened_history(Workspace.current()) as versions:
        rows = describe_results(versions)
    if as_json:
        listed = {"format_version": FORMAT_VERSION, "results": rows}
        click.echo(json.dumps(listed, ensure_ascii=False, indent=2, default=str))
    elif rows:
        click.echo(as_text(rows))
        if any(row["settings"].get("demo") for row in rows):
            click.echo("\nThe demo's figures are on synthetic speech.")
    else:
        click.echo("There are no results yet. Run `ethai run`.")
