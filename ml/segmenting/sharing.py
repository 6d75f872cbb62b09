"""Shares a text out among the utterances in which it is said."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, product

import numpy as np

from ml.segmenting.hearing import Scorer
from ml.segmenting.matching import matched_characters
from ml.segmenting.pieces import Heard, Piece
from ml.text.words import Equivalents, Word, joined, keys

_SHIFTS = (0, -1, 1, -2, 2, -3, 3)  # of a cut, in words. A tie goes to the first.
_WORST_SCORE = -1e4
_MOST_EXCESS, _SPARE_CHARACTERS = 3, 10

Scorers = Callable[[np.ndarray], Iterator[Scorer]]
"""Spans → the aligner on each."""


def shared_out(text: str, spans: np.ndarray, heard: Heard, scorers: Scorers) -> list[Piece]:
    """A clip for each span. One whose words are far more or fewer than were heard gets none."""
    (words,) = Equivalents().words(text)
    cuts = np.searchsorted(_utterance_of(words, spans, heard), np.arange(len(spans) + 1))
    clips = []
    for (start, end), (first, last) in zip(
        spans.tolist(), pairwise(_settled(cuts, words, scorers(spans))), strict=True
    ):
        shorter, longer = sorted([sum(map(len, keys(words[first:last]))), len(heard.between(start, end))])
        plausible = first < last and longer <= _MOST_EXCESS * shorter + _SPARE_CHARACTERS
        clips.append(Piece(start, end, joined(words[first:last]) if plausible else None))
    return clips


def _utterance_of(words: Sequence[Word], spans: np.ndarray, heard: Heard) -> np.ndarray:
    """By the characters that match. Those between them are spread over the voice between them."""
    first, last = np.searchsorted(heard.times, [spans[0, 0], spans[-1, 1]])
    written, lengths = "".join(keys(words)), np.array(list(map(len, keys(words))))
    matches = matched_characters(written, heard.text[first:last])
    places = [-1, *matches[:, 0], len(written)]
    voiced = heard.voiced_before(np.array([spans[0, 0], *heard.times[first + matches[:, 1]], spans[-1, 1]]))
    middles = np.interp(lengths.cumsum() - (lengths + 1) / 2, places, voiced)
    return np.searchsorted(heard.voiced_before(spans[:-1, 1]), middles)


def _settled(cuts: np.ndarray, words: Sequence[Word], scorers: Iterator[Scorer]) -> list[int]:
    """Moves each cut by a few words, to where the utterances' forced-alignment scores add up highest."""
    inner = [
        [cut + shift for shift in _SHIFTS if 0 <= cut + shift <= len(words)] for cut in cuts[1:-1].tolist()
    ]
    choices, totals, came_from = [[0], *inner, [len(words)]], np.zeros(1), []
    for score, (firsts, lasts) in zip(scorers, pairwise(choices), strict=True):
        scores = score([joined(words[first:last]) for first, last in product(firsts, lasts)])
        scores = scores.clip(min=_WORST_SCORE).reshape(len(firsts), -1) + totals[:, None]
        scores[np.greater.outer(firsts, lasts)] = -np.inf
        totals = scores.max(0)
        came_from.append(scores.argmax(0))
    chosen = [0]
    for best in reversed(came_from):
        chosen.append(best[chosen[-1]])
    return [options[choice] for options, choice in zip(choices, reversed(chosen), strict=True)]
