"""Live captions roll: each cue shows again what the one before it showed. It was said only once."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

_TOUCHING_SECONDS = 0.05
_LEAST_PAIRS = 3  # from which to tell that a whole file rolls
_TELLING_CHARACTERS = 8  # a shorter text may well be said again


class Caption(NamedTuple):
    line: int
    start: float
    end: float
    lines: list[str]

    @property
    def text(self) -> str:
        return " ".join(self.lines)


def unrolled(captions: Sequence[Caption]) -> list[Caption]:
    """Each with its new words alone. One that has none prolongs the one before it."""
    pairs = list(pairwise(captions))
    rolls = (
        len(pairs) >= _LEAST_PAIRS and sum(0 < _shared(a, b) < len(b.text) for a, b in pairs) > len(pairs) / 3
    )
    kept = list(captions[:1])
    for before, caption in pairs:
        touches = caption.start - before.end <= _TOUCHING_SECONDS
        repeated = _shared(before, caption) if rolls else _surely_repeated(before, caption, touches)
        if repeated == len(caption.text) and touches:
            kept[-1] = kept[-1]._replace(end=max(kept[-1].end, caption.end))
        elif repeated == len(caption.text) and before.text == caption.text:
            kept.append(caption)
        elif new := caption.text[repeated:].strip():
            kept.append(caption._replace(lines=[new]))
    return kept


def _shared(before: Caption, caption: Caption) -> int:
    """The length of the most that ends one and begins the other: whole words, or all of the first."""
    earlier, text = before.text, caption.text
    for start in (0, *(place + 1 for place, character in enumerate(earlier) if character == " ")):
        size = len(earlier) - start
        within_word = (following := text[size : size + 1]).isalnum() and (following.isascii() or start > 0)
        if text.startswith(earlier[start:]) and not within_word:
            return size
    return 0


def _surely_repeated(before: Caption, caption: Caption, touches: bool) -> int:
    for count in range(min(len(before.lines), len(caption.lines)), 0, -1):
        if before.lines[-count:] == caption.lines[:count] and (touches or count < len(caption.lines)):
            return len(" ".join(caption.lines[:count]))
    grows = touches and _shared(before, caption) == len(before.text) >= _TELLING_CHARACTERS
    return len(before.text) if grows else 0
