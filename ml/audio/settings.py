"""The `augmentation` section of `params.yaml`."""

from typing import Annotated

from pydantic import Field, FiniteFloat, model_validator

from ml.settings import Section

_Share = Annotated[float, Field(ge=0, le=1)]


class Augmentation(Section):
    """The share of training examples that gets each change, independently of the others."""

    telephone: _Share = 0.0
    codec: _Share = 0.0
    noise: _Share = 0.0
    snr_db: tuple[FiniteFloat, FiniteFloat] = (5.0, 25.0)
    noise_folder: str | None = None  # of recordings without speech; otherwise the noise is generated

    @property
    def is_on(self) -> bool:
        return bool(self.telephone or self.codec or self.noise)

    @model_validator(mode="after")
    def _can_apply(self) -> "Augmentation":
        if self.snr_db[0] > self.snr_db[1]:
            raise ValueError("snr_db is [lowest, highest]")
        if self.noise_folder and not self.noise:
            raise ValueError("noise_folder is never heard while noise is 0: give that a share")
        return self
