"""The size and difficulty of the demo corpus."""

from pydantic import Field

from ml.settings import Section

# No two clips share a sentence, so all the splits together must stay far below the grammar's size.
MAX_CLIPS_PER_SPLIT = 20_000


class DemoSettings(Section):
    """How much to generate, and how bad its sound and its weak labels are."""

    precise_clips: int = Field(default=300, ge=1, le=MAX_CLIPS_PER_SPLIT)
    weak_clips: int = Field(default=900, ge=1, le=MAX_CLIPS_PER_SPLIT)
    dev_clips: int = Field(default=100, ge=1, le=MAX_CLIPS_PER_SPLIT)
    test_clips: int = Field(default=150, ge=1, le=MAX_CLIPS_PER_SPLIT)
    voices: int = Field(default=40, ge=4, le=1000, description="Shared out between training, dev and test.")
    text_sentences: int = Field(default=6000, ge=1, le=1_000_000, description="Lines of text for the LLM.")
    damage_rate: float = Field(default=0.62, ge=0, le=1, description="The share of wrong weak labels.")
    snr_db: float = Field(default=22.5, ge=0, le=60, description="The mean signal-to-noise ratio.")
