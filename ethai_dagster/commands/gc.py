"""`ethai gc`"""

import click


@click.command("gc")
@click.option(
    "--latest",
    type=click.IntRange(min=0),
    default=3,
    show_default=True,
    help="Keep this many latest results.",
)
@click.option("--keep", multiple=True, metavar="ID", help="Keep this result too. May be repeated.")
@click.option("--unfinished", is_flag=True, help="Also remove the checkpoints of unfinished stages.")
@click.option("--dry-run", is_flag=True, help="Only show what would go.")
@click.option("--yes", is_flag=True, help="Do not ask.")
def command(latest: int, keep: tuple[str, ...], unfinished: bool, dry_run: bool, yes: bool) -> None:
    """Free space. All that the workspace or a registered version needs is kept."""
    from tqdm import tqdm

    from assets.dvc_cache import remove
    from assets.history.finding import find_result
    from assets.history.garbage import find_garbage
    from assets.history.recording import opened_history
    from assets.locking import exclusive
    from ml.serving.provenance import of_every_version
    from ml.stages.workspace import Workspace

    def size(count: int) -> str:
        return tqdm.format_sizeof(count, "B")

    workspace = Workspace.current()
    with exclusive(workspace), opened_history(workspace) as versions, versions.locked():
        registry, named = of_every_version(workspace), [find_result(workspace, name) for name in keep]
        found = find_garbage(versions, registry, latest, named, unfinished)
        click.echo(f"Versions in the registry, whose results stay: {len(registry)}.")
        for garbage in found:
            click.echo(f"{size(garbage.bytes):>8}  {garbage.what}")
        paths = [path for garbage in found for path in garbage.paths]
        if staying := sorted(path.name for path in workspace.scratch.glob("resume/*") if path not in paths):
            click.echo(f"The checkpoints of {', '.join(staying)} stay, unless you add --unfinished.")
        total = size(sum(garbage.bytes for garbage in found))
        if not found or dry_run:
            click.echo(f"{total} would be freed." if found else "There is nothing to remove.")
            return
        if not yes:
            click.confirm(f"Remove these, and free {total}?", abort=True, err=True)
        for path in paths:
            remove(path)
        click.echo(f"Freed {total}.")
