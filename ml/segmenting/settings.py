"""The `segments` section of `params.yaml`."""

from pydantic import Field

from ml.settings import Section


class SegmentSettings(Section):
    max_seconds: float = Field(default=15.0, ge=2, le=600)  # or data.max_clip_seconds, if that is less
    # A text that fits its audio less than this is set aside. At 0, every text is trusted.
    min_fit: float = Field(default=0.12, ge=0, le=1)
