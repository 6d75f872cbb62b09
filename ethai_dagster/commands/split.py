"""`ethai split`"""

from pathlib import Path
from typing import Any

import click

from ml.errors import UserError

_WRITTEN = ("precise.jsonl", "dev.jsonl", "test.jsonl", "README.md")


@click.command("split")
@click.argument("paths", nargs=-1, required=True)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), required=True, help="A new folder.")
@click.option(
    "--by",
    type=click.Choice(["speaker", "recording"]),
    help="By default by speaker, where the data names them.",
)
@click.option(
    "--dev",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.1,
    show_default=True,
    help="Its share of the hours.",
)
@click.option(
    "--test", type=click.FloatRange(0, 1), default=0.1, show_default=True, help="Its share of the hours."
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Another one draws other sets.")
@click.option("--encoding", help="The text's encoding, if not UTF-8. Thai Windows saves cp874.")
@click.option("--subtitles", metavar="TAG", help="The language tag of the subtitles to read, such as th.")
@click.option("--text-column", help="The column of transcripts, if it has an unusual name.")
def command(
    paths: tuple[str, ...], out: Path, by: Any, dev: float, test: float, seed: int, **how: Any
) -> None:
    """Divide checked data into precise, dev and test, so that they share no recording."""
    from ml.corpora.settings import CorpusSource, from_options
    from ml.corpora.split_files import split_corpora
    from ml.corpora.uncut import is_uncut

    out, here = out.resolve(), Path.cwd()
    if taken := [name for name in _WRITTEN if (out / name).exists()]:
        raise UserError(
            f"{out / taken[0]} exists, and a model may have been tested on it. Name another --out."
        )
    sources = [from_options(CorpusSource, path=path, **how) for path in paths]
    sources = [one.model_copy(update={"segment": is_uncut(one, here, "precise")}) for one in sources]
    shares = {name: share for name, share in (("dev", dev), ("test", test)) if share}
    division = split_corpora(sources, here, out / ".cache", shares, by, seed)  # archives are unpacked there
    division.write(out, out)
    click.echo(division.describe())
