"""The `ray` section of `params.yaml`."""

from pydantic import Field

from ml.settings import Section

SHARD_SECONDS = 7200.0


class RaySettings(Section):
    # As `ray.init` takes it: `auto`, or the head's host:port. Without one, work stays on this machine.
    address: str | None = Field(default=None, min_length=1)
