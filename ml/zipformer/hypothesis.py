"""What a search finds in a clip."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Token:
    """A piece, the start of the frame in which it was written, and the probability that it had there."""

    text: str
    seconds: float
    confidence: float


@dataclass(frozen=True)
class Hypothesis:
    text: str
    tokens: tuple[Token, ...]
