"""What was said in a recording, and when."""

from collections.abc import Sequence
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Segment:
    """`start` and `end` are in seconds."""

    start: float
    end: float
    text: str
    # The LLM broke down here, and the text is the Zipformer's.
    fell_back: bool = False


@dataclass(frozen=True)
class Transcript:
    segments: tuple[Segment, ...]
    seconds: float

    @property
    def text(self) -> str:
        return " ".join(segment.text for segment in self.segments)

    @property
    def fell_back(self) -> bool:
        return any(segment.fell_back for segment in self.segments)


def in_turns(channels: Sequence[Transcript]) -> Transcript:
    """The segments of all, by their start. If there are several channels, each text names its own."""
    if len(channels) == 1:
        return channels[0]
    segments = (
        replace(segment, text=f"[{number}] {segment.text}")
        for number, transcript in enumerate(channels)
        for segment in transcript.segments
    )
    return Transcript(tuple(sorted(segments, key=lambda segment: segment.start)), channels[0].seconds)
