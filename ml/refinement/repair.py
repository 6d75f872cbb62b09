"""Finds the text that best explains a clip's audio and all that was written of it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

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

    def objection(self, text_keys: list[str]) -> float:
        cost = Levenshtein.distance(self._keys, text_keys, weights=self._weights) / _TENTHS
        return min(self.limit, cost)

    @cached_property
    def _keys(self) -> list[str]:
        return keys(self.words)

    @cached_property
    def _weights(self) -> tuple[int, int, int]:
        adding, contradicting = round(self.addition * _TENTHS), round(self.contradiction * _TENTHS)
        return adding, contradicting, contradicting


def repair(zipformer: Witness, score: Scorer, others: Sequence[Witness]) -> tuple[Text, float]:
    """The text that meets the least objection, and the acoustic score of the Zipformer's own.

    It starts as the best witness, and takes over one stretch of another at a time while that helps.
    The Zipformer objects by the acoustic score that a text loses, but no more than it would as a witness:
    it is far too sure against a word that it has seldom heard.
    """
    acoustic: dict[Text, float] = {}

    @cache
    def objection(text: Text) -> float:
        lost, its_keys = acoustic[zipformer.words] - acoustic[text], keys(text)
        return min(zipformer.objection(its_keys), lost) + sum(other.objection(its_keys) for other in others)

    def best_of(texts: list[Text]) -> Text:
        if new := [text for text in dict.fromkeys(texts) if text not in acoustic]:
            acoustic.update(zip(new, score(list(map(joined, new))).tolist(), strict=True))
        return min(texts, key=objection)

    written = [witness.words for witness in (*others, zipformer)]
    text, previous = best_of(written), None
    while text != previous:
        previous = text
        text = best_of([text, *(edit for other in written for edit in _edits(text, other))])
    return text, acoustic[zipformer.words]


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
