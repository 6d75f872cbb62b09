"""Finds the text that best explains a clip's audio and all that was written of it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein

from ml.refinement.hearing import Scorer
from ml.text.words import Word, joined, keys

Text = tuple[Word, ...]

_TENTHS = 10  # rapidfuzz takes whole weights


@dataclass(frozen=True)
class Witness:
    """A text, and what it costs in nats to contradict a word of it, or to add one that it lacks."""

    words: Text
    contradiction: float = 0.0
    addition: float = 0.0
    # Past this it is the text of some other clip, and says nothing of this one.
    limit: float = math.inf

    def objection(self, text: Text) -> float:
        adding, contradicting = round(self.addition * _TENTHS), round(self.contradiction * _TENTHS)
        weights = adding, contradicting, contradicting
        return min(self.limit, Levenshtein.distance(keys(self.words), keys(text), weights=weights) / _TENTHS)


def repair(witnesses: Sequence[Witness], score: Scorer) -> tuple[Text, float]:
    """The best text and its acoustic score. Its merit is that score, less each witness's objection.

    It starts as the best witness, and takes over one stretch of another at a time while that adds merit.
    """
    acoustic: dict[Text, float] = {}

    def best_of(texts: list[Text]) -> Text:
        if new := [text for text in dict.fromkeys(texts) if text not in acoustic]:
            acoustic.update(zip(new, score(list(map(joined, new))).tolist(), strict=True))
        return max(texts, key=lambda text: acoustic[text] - sum(one.objection(text) for one in witnesses))

    text, previous = best_of([witness.words for witness in witnesses]), None
    while text != previous:
        previous = text
        text = best_of([text, *(edit for witness in witnesses for edit in _edits(text, witness.words))])
    return text, acoustic[text]


def respelt(text: Text, model: Text) -> Text:
    """`text`, with the spelling, case and punctuation of `model` wherever they have the same word."""
    words = list(text)
    for start, model_start, size in Levenshtein.editops(keys(text), keys(model)).as_matching_blocks():
        words[start : start + size] = model[model_start : model_start + size]
    return tuple(words)


def _edits(text: Text, other: Text) -> Iterator[Text]:
    """`text` with one word, or one whole stretch in which they differ, taken from `other`."""
    operations = Levenshtein.editops(keys(text), keys(other))
    for edit in operations:
        taken = () if edit.tag == "delete" else other[edit.dest_pos : edit.dest_pos + 1]
        yield (*text[: edit.src_pos], *taken, *text[edit.src_pos + (edit.tag != "insert") :])
    start = other_start = 0
    for end, other_end, size in operations.as_matching_blocks():
        yield (*text[:start], *other[other_start:other_end], *text[end:])
        start, other_start = end + size, other_end + size
