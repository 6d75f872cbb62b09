"""The limits of the promotion gate."""

from pydantic import Field, NonNegativeFloat, PositiveFloat

from ml.settings import Section


class PromotionSettings(Section):
    # Of the first champion, on dev. Later ones are measured against the champion.
    max_first_cer: PositiveFloat = 0.5
    # On any one set, even where the paired test cannot tell the rise from chance.
    max_cer_rise: NonNegativeFloat = 0.005
    significance: float = Field(default=0.05, gt=0, lt=1)
    # The challenger's time for the same audio, as a multiple of the champion's.
    max_slowdown: PositiveFloat = 1.5
