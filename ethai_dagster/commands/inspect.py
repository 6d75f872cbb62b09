"""`ethai inspect`"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

from ml.errors import UserError

if TYPE_CHECKING:
    from ml.corpora.corpus import Corpus

_REJECTS_SHOWN = 10
_CHANNEL_ADVICE = {
    "differ": ("They differ", "If each is a speaker, use `ethai init --channels split`"),
    "cancel": ("They cancel out when mixed", "Use `ethai init --channels split`, or `channel: 0`"),
}


@click.command()
@click.argument("path")
@click.option("--json", "as_json", is_flag=True, help="Print the summary and every rejected row as JSON.")
@click.option("--list", "as_list", is_flag=True, help="Print each usable clip as a line of JSON.")
@click.option("--split", help="The split to read, where the corpus has several.")
@click.option("--encoding", help="The text's encoding, if not UTF-8. Thai Windows saves cp874.")
@click.option("--audio", metavar="FOLDER", help="Where the audio is, if not beside the manifest.")
@click.option("--text-column", help="The column of transcripts, if it has an unusual name.")
@click.option("--channel", help="The channel to use, counting from 0, or split.  [default: mix]")
@click.option("--subtitles", metavar="TAG", help="The language tag of the subtitles to read, such as th.")
@click.option(
    "--segment/--no-segment", default=None, help="Whether it is long recordings. By default, as it looks."
)
@click.option("--labels", metavar="FILE", help="Labels to lay over the corpus's own, by clip id.")
@click.option("--layout", help="The layout, if it is not to be recognised from the path.")
@click.option("--revision", help="The revision of a corpus at hf://datasets/OWNER/NAME.")
@click.option("--max-seconds", type=float, help="Reject longer clips.  [default: 30]")
@click.option("--cache", type=click.Path(file_okay=False, path_type=Path), help="Keep unpacked audio here.")
def command(
    as_json: bool, as_list: bool, max_seconds: float | None, cache: Path | None, **where: Any
) -> None:
    """Read a corpus, check its audio, and show what is usable."""
    if as_json and as_list:
        raise UserError("--json and --list are different outputs. Choose one.")
    from ml.corpora.corpus import describe_rejects, read_corpus
    from ml.corpora.settings import ClipLimits, CorpusSource, from_options
    from ml.corpora.uncut import is_uncut

    source = from_options(CorpusSource, **where)
    if where["segment"] is None and max_seconds is None:
        source = source.model_copy(update={"segment": is_uncut(source, Path.cwd())})
    limits = from_options(ClipLimits, max_clip_seconds=max_seconds)
    with TemporaryDirectory(prefix="ethai-") as scratch:
        corpus = read_corpus(source, Path.cwd(), (cache or Path(scratch)).resolve(), limits)
    if as_json:
        click.echo(json.dumps(corpus.summary() | {"segment": source.segment}, ensure_ascii=False))
    elif as_list:
        _print_clips(corpus)
    else:
        _print_summary(corpus.summary(), source.segment)
    if not len(corpus.clips):
        raise UserError(f"{source.path} has no usable clip: {describe_rejects(corpus.rejects)}.")
    if corpus.rejected_share > limits.max_rejected_share:
        share, cause = corpus.rejected_share, describe_rejects(corpus.rejects)
        click.echo(f"Warning: {share:.1%} is rejected, which by default stops a run: {cause}.", err=True)
    elif as_list and len(corpus.rejects):
        click.echo(f"Rejected: {describe_rejects(corpus.rejects)}. --json lists them all.", err=True)


def _print_clips(corpus: "Corpus") -> None:
    for batch in corpus.clips.select(["id", "text", "duration"]).to_batches(max_chunksize=8192):
        for clip in batch.to_pylist():
            clip["seconds"] = round(clip.pop("duration"), 3)
            click.echo(json.dumps(clip, ensure_ascii=False))


def _print_summary(summary: dict[str, Any], segment: bool) -> None:
    rejected = summary["rejected"]
    click.echo(f"Layout      {summary['layout']}")
    click.echo(f"Licence     {summary['licence']}")
    click.echo(f"Utterances  {summary['utterances']:,} ({summary['labelled']:,} with a transcript)")
    click.echo(f"Audio       {summary['seconds']:,.1f} s ({summary['seconds'] / 3600:,.2f} h)")
    if segment:
        click.echo("Recordings  Long. `ethai init` sets `segment: true`, and a run cuts them into clips")
    for how, advice in _CHANNEL_ADVICE.items():
        if found := summary["channels"][how]:
            click.echo(f"Channels    {advice[0]} in {len(found):,}, such as {found[0]}. {advice[1]}")
    click.echo(f"Rejected    {len(rejected):,}")
    for row in rejected[:_REJECTS_SHOWN]:
        click.echo(f"  {row['where']}: {row['reason']}" + (f" ({row['id']})" if row["id"] else ""))
    if len(rejected) > _REJECTS_SHOWN:
        click.echo(f"  and {len(rejected) - _REJECTS_SHOWN:,} more, which --json lists")
