"""The options with which `ethai transcribe` and `ethai serve` choose a model."""

from collections.abc import Callable

import click

from ml.serving.names import CHAMPION_URI

_OPTIONS = (
    click.option(
        "--model",
        default=CHAMPION_URI,
        show_default=True,
        help="A registry URI, an asset's name, a model's or icefall's folder, or a name on huggingface.co.",
    ),
    click.option("--language", help="For a pretrained Whisper. By default the workspace's, or else th."),
    click.option(
        "--precision",
        type=click.Choice(["auto", "float32", "bfloat16", "int8"]),
        default="auto",
        show_default=True,
    ),
    click.option(
        "--batch-size", type=click.IntRange(min=1), help="By default, a minute of audio; half on a CPU."
    ),
)


def model_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
