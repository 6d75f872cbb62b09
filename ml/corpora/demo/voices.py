"""The synthetic speakers."""

from dataclasses import dataclass

import numpy as np

PITCH_RANGE_HZ = (115.0, 230.0)


@dataclass(frozen=True)
class Voice:
    name: str
    pitch_hz: float
    formant_scale: float  # the inverse of the vocal tract's relative length
    speaking_rate: float
    tilt_db_per_octave: float
    breathiness: float  # the amplitude of breath noise relative to voicing


def draw_voices(group: str, count: int, rng: np.random.Generator) -> list[Voice]:
    """Voices spread evenly over the pitch range, so that a small group is as varied as a large one."""
    lowest_hz, highest_hz = PITCH_RANGE_HZ
    heights = (np.arange(count) + rng.random(count)) / count
    return [
        Voice(
            name=f"{group}-voice-{index:02d}",
            pitch_hz=lowest_hz * (highest_hz / lowest_hz) ** height,
            # Higher voices tend to come from shorter tracts.
            formant_scale=0.96 + 0.12 * height + rng.uniform(-0.03, 0.03),
            speaking_rate=rng.uniform(0.9, 1.12),
            tilt_db_per_octave=rng.uniform(-4.0, -1.0),
            breathiness=rng.uniform(0.02, 0.15),
        )
        for index, height in enumerate(heights.tolist())
    ]
