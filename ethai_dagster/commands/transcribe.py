"""`ethai transcribe`"""

from pathlib import Path
from typing import Any

import click

from ethai_dagster.model_options import model_options


@click.command("transcribe")
@click.argument("files", nargs=-1, required=True)
@model_options
@click.option(
    "--format", "form", type=click.Choice(["txt", "jsonl", "srt", "vtt"]), default="txt", show_default=True
)
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="A folder, for a file per recording."
)
@click.option(
    "--channels", type=click.Choice(["mix", "split"]), default="mix", help="With split, each is heard alone."
)
@click.option("--force", is_flag=True, help="Replace files in --out.")
@click.option(
    "--compression", metavar="off|NAME", help="How a speech LLM drops frames. By default, as saved."
)
@click.option("--theta", type=float, help="The threshold of that compression.")
@click.option(
    "--draft/--no-draft", default=True, help="Whether the LLM checks the Zipformer's text as a draft."
)
@click.option("--beam", type=click.IntRange(min=1), default=1, help="By default 1, which is greedy.")
def command(
    files: tuple[str, ...], form: str, out: Path | None, channels: str, force: bool, **options: Any
) -> None:
    """Write what is said in FILES, which may be folders, and of any length."""
    from ml.serving.files import Job
    from ml.serving.recogniser import Recogniser

    job = Job.plan(files, form, out, force, channels == "split")
    if not job.run(Recogniser.load(**options)):
        raise SystemExit(1)
