"""`ethai export`"""

from pathlib import Path

import click

from ml.exporting import LAYOUTS


@click.group("export")
def command() -> None:
    """Write a run's results for other tools."""


@command.command()
@click.option("--iteration", type=click.IntRange(min=0), required=True, help="0 is the labels as they came.")
@click.option("--layout", type=click.Choice(LAYOUTS), default="nemo", show_default=True)
@click.option("--pcm16", is_flag=True, help="Round any audio that is written to 16 bits, as Kaldi needs.")
@click.option("--force", is_flag=True, help="Replace OUT: a file, or an earlier export's folder.")
@click.argument("out", type=click.Path(path_type=Path))
def labels(iteration: int, layout: str, pcm16: bool, force: bool, out: Path) -> None:
    """Write a round's kept clips and their labels to OUT: a file of NeMo JSON lines, or else a folder."""
    from ml.stages.export import export_labels
    from ml.stages.workspace import Workspace

    clips = export_labels(Workspace.current(), iteration, out, layout, force, pcm16)
    click.echo(f"Wrote {clips} clips to {out}.", err=True)


@command.command()
@click.option(
    "--model",
    default="best_zipformer",
    show_default=True,
    help="As for `ethai transcribe`. Of a speech LLM, the Zipformer is written.",
)
@click.option("--force", is_flag=True, help="Replace an earlier export in OUT.")
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
def onnx(model: str, force: bool, out: Path) -> None:
    """Write a Zipformer to the folder OUT, for sherpa-onnx, in float32 and int8."""
    from ml.errors import UserError
    from ml.serving.resolve import resolve_model
    from ml.stages.workspace import Workspace
    from ml.zipformer.export import export_onnx
    from ml.zipformer.recogniser import ZipformerRecogniser

    if model == "best_zipformer" and not Path(model).is_dir() and not Workspace.find():
        raise UserError("This folder is not in a workspace. Go to one, or name a Zipformer with --model.")
    found = resolve_model(model, None, "auto")
    zipformer = getattr(found, "zipformer", found)
    if not isinstance(zipformer, ZipformerRecogniser):
        raise UserError(f"{model} has no Zipformer. Name a Zipformer or a speech LLM with --model.")
    files = export_onnx(zipformer, out, replace=force)
    click.echo(f"Wrote {', '.join(file.name for file in files)} to {out}.", err=True)
