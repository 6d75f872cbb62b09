"""`ethai export`"""

from pathlib import Path

import click


@click.group("export")
def command() -> None:
    """Write a run's results for other tools."""


@command.command()
@click.option("--iteration", type=click.IntRange(min=0), required=True, help="0 is the labels as they came.")
@click.option("--force", is_flag=True, help="Replace OUT if it exists.")
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
def labels(iteration: int, force: bool, out: Path) -> None:
    """Write a round's kept clips and their labels to OUT, as NeMo JSON lines."""
    from ml.errors import UserError
    from ml.stages.export import export_labels
    from ml.stages.workspace import Workspace

    if out.exists() and not force:
        raise UserError(f"{out} exists. Name another file, or add --force.")
    click.echo(f"Wrote {export_labels(Workspace.current(), iteration, out)} clips to {out}.", err=True)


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
