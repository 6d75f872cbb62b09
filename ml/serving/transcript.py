"""What was said in a recording, and when."""

from dataclasses import dataclass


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
