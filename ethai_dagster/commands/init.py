"""`ethai init`"""

from pathlib import Path
from typing import Any

import click


@click.command("init")
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--profile", type=click.Choice(["demo", "cpu", "gpu", "paper"]), default="demo", show_default=True
)
@click.option("--method", type=click.Choice(["paper"]), help="Keep to the published method.")
@click.option("--no-llm", is_flag=True, help="Stop at the Zipformer, and register that.")
@click.option("--language", help="A code such as th. By default, from the script of the labels.")
@click.option("--precise", multiple=True, metavar="PATH", help="A corpus with checked transcripts.")
@click.option("--weak", multiple=True, metavar="PATH", help="A corpus with doubtful transcripts, or none.")
@click.option("--dev", metavar="PATH", help="For every choice. By default, it is split off --precise.")
@click.option("--test", multiple=True, metavar="NAME=PATH", help="A corpus that only measures.")
@click.option("--truth", metavar="PATH", help="Checked transcripts of some weak clips. They only measure.")
@click.option("--encoding", help="Of the corpora's text files, such as cp874. By default UTF-8.")
@click.option("--subtitles", metavar="TAG", help="The language tag of the subtitles to read, such as th.")
@click.option(
    "--channels",
    type=click.Choice(["mix", "split"]),
    default="mix",
    help="With split, each side of a call that has no text is a speaker of its own.",
)
def command(
    directory: Path,
    profile: str,
    method: str | None,
    no_llm: bool,
    language: str | None,
    precise: tuple[str, ...],
    weak: tuple[str, ...],
    dev: str | None,
    test: tuple[str, ...],
    truth: str | None,
    encoding: str | None,
    subtitles: str | None,
    channels: str,
) -> None:
    """Make a workspace in DIRECTORY."""
    from ml.stages.creation import create_workspace

    def source(path: str) -> Any:
        """A path inside the workspace is kept relative, so that it moves with it."""
        if "://" not in path:
            whole, root = Path(path).expanduser().absolute(), directory.absolute()
            whole = whole.parent.resolve() / whole.name if whole.name != ".." else whole.resolve()
            path = str(whole.relative_to(root.resolve()) if whole.is_relative_to(root.resolve()) else whole)
        how = {
            "encoding": encoding,
            "subtitles": subtitles,
            "channel": None if channels == "mix" else channels,
        }
        stated = {key: value for key, value in how.items() if value}
        return {"path": path, **stated} if stated else path

    data = {
        "precise": list(map(source, precise)),
        "weak": list(map(source, weak)),
        "dev": dev and source(dev),
        "test": {name: source(path) for name, path in _named(test).items()},
        "truth": truth and source(truth),
    }
    given = {role: sources for role, sources in data.items() if sources}
    settings = create_workspace(
        directory, profile, given, language, method == "paper", not no_llm, click.echo
    )
    click.echo(f"Made {directory} (language: {settings.language}). Go there and run `ethai run`.")


def _named(tests: tuple[str, ...]) -> dict[str, str]:
    pairs = [test.partition("=")[::2] for test in tests]
    if not all(name and path for name, path in pairs) or len(dict(pairs)) < len(pairs):
        raise click.BadParameter("give NAME=PATH, with another name for each set.", param_hint="--test")
    return dict(pairs)
