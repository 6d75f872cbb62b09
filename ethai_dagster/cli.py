"""The `ethai` command."""

import atexit
import gc
import importlib
import pkgutil
from typing import Any

import click

from ethai_dagster import commands
from ml.disk import full_disk_named
from ml.errors import UserError


class Commands(click.Group):
    """Offers each module of `commands` under its own name, and prints users' mistakes plainly."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with full_disk_named():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on `ethai ... | head`
        except (UserError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands)
@click.version_option(package_name="ethai-asr")
def main() -> None:
    """Turn a few good transcripts and many bad ones into a fast Thai speech recogniser."""
    # Python would spend two seconds looking for garbage among the libraries, as they load and as it ends.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
