"""`ethai serve`"""

import logging
from typing import Any

import click

from ethai_dagster.model_options import model_options

_POSITIVE = click.FloatRange(0, 1e6, min_open=True)


@click.command("serve", context_settings={"show_default": True})
@model_options
@click.option("--host", default="127.0.0.1", help="Any but loopback needs a key.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 takes a free one.")
@click.option(
    "--key", envvar="ETHAI_API_KEY", show_envvar=True, help="What clients must give as their API key."
)
@click.option("--max-megabytes", type=_POSITIVE, default=25, help="Of a request.")
@click.option("--max-seconds", type=_POSITIVE, default=600, help="Of a request's audio.")
@click.option("--max-queue", type=click.IntRange(min=1), default=64, help="Requests under way at once.")
@click.option("--poll-seconds", type=_POSITIVE, default=5, help="Between looks for a new champion.")
def command(
    model: str,
    language: str | None,
    precision: Any,
    batch_size: int | None,
    host: str,
    port: int,
    key: str | None,
    max_megabytes: float,
    max_seconds: float,
    max_queue: int,
    poll_seconds: float,
) -> None:
    """Serve the champion on OpenAI's transcription API, until Ctrl-C."""
    from ml.serving.listening import host_in_url, listen, reserve

    with reserve(host, port, key) as listener:
        from ml.serving.app import create_app
        from ml.serving.batching import Batcher
        from ml.serving.following import Follower, log
        from ml.serving.uploads import Limits

        log.addHandler(logging.StreamHandler())
        log.setLevel(logging.INFO)
        batcher = Batcher(batch_size)
        follower = Follower(model, language, precision, batcher.busy)
        follower.follow(poll_seconds)
        app = create_app(follower, batcher, Limits(max_megabytes, max_seconds, max_queue), key)
        click.echo(f"http://{host_in_url(listener)}:{listener.getsockname()[1]}/v1")
        click.echo(
            f"Serving {model}. Limits: {max_megabytes:g} MB and {max_seconds:g} s a request, "
            f"and {max_queue} requests at once.",
            err=True,
        )
        listen(app, listener, key)
