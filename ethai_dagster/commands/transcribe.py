"""`ethai transcribe`"""

import json
from typing import Literal

import click


@click.command("transcribe")
@click.argument("files", nargs=-1, required=True)
@click.option(
    "--model",
    default="models:/ethai-asr@champion",
    show_default=True,
    help="A registry URI, an asset's name, a model's or icefall's folder, or a name on huggingface.co.",
)
@click.option("--format", "form", type=click.Choice(["txt", "jsonl"]), default="txt", show_default=True)
@click.option("--language", help="For a pretrained Whisper. By default the workspace's, or else th.")
@click.option(
    "--precision",
    type=click.Choice(["auto", "float32", "bfloat16", "int8"]),
    default="auto",
    show_default=True,
)
@click.option("--batch-size", type=click.IntRange(min=1), help="By default, a minute of audio.")
def command(
    files: tuple[str, ...],
    model: str,
    form: str,
    language: str | None,
    precision: Literal["auto", "float32", "bfloat16", "int8"],
    batch_size: int | None,
) -> None:
    """Write what is said in FILES, a line for each."""
    from ml.serving.files import transcribe_files
    from ml.serving.resolve import resolve_model

    failed = False
    for path, result in transcribe_files(resolve_model(model, language, precision), files, batch_size):
        if isinstance(result, Exception):
            click.echo(f"Error: {result}", err=True)
            failed = True
        elif form == "jsonl":
            click.echo(json.dumps({"path": path, "text": result}, ensure_ascii=False))
        else:
            click.echo(f"{path}\t{result}" if len(files) > 1 else result)
    if failed:
        raise SystemExit(1)
