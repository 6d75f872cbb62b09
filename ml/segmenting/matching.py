"""Matches a long text with what was heard, though either may lack minutes that the other has."""

from bisect import bisect_left
from collections import defaultdict
from itertools import pairwise

import numpy as np
from rapidfuzz.distance import Levenshtein

_RUN_CHARACTERS = 8
_MOST_PLACES = 16  # a run that is heard more often tells little, and would cost much
_LEAST_BLOCK = 2  # single letters agree by chance


def shared_runs(written: str, heard: str) -> np.ndarray:
    """(runs, 2): where each starts in both. Of all runs that they share, the most that keep one order."""
    places = defaultdict(list)
    for place in range(len(heard) - _RUN_CHARACTERS + 1):
        places[heard[place : place + _RUN_CHARACTERS]].append(place)
    # Patience sorting: `ends[n]` is the earliest end of a chain of n + 1 runs, and `chains[n]` is that chain.
    ends: list[int] = []
    chains: list[tuple] = []
    for start in range(len(written) - _RUN_CHARACTERS + 1):
        found = places.get(written[start : start + _RUN_CHARACTERS], [])
        for place in reversed(found) if len(found) <= _MOST_PLACES else ():
            length = bisect_left(ends, place)
            if ends[length : length + 1] != [place]:
                ends[length : length + 1] = [place]
                chains[length : length + 1] = [(start, place, chains[length - 1] if length else ())]
    runs, chain = [], chains[-1] if chains else ()
    while chain:
        runs.append(chain[:2])
        chain = chain[2]
    return np.array(runs[::-1], np.int64).reshape(-1, 2)


def matched_characters(written: str, heard: str) -> np.ndarray:
    """(matches, 2), in order. Between shared runs, the edit distance decides."""
    corners = [(0, 0), *shared_runs(written, heard).tolist(), (len(written), len(heard))]
    matches: list[tuple[int, int]] = []
    for (start, place), (end, until) in pairwise(corners):
        ours, theirs = written[start:end], heard[place:until]
        for first, other, size in Levenshtein.editops(ours, theirs).as_matching_blocks():
            if size >= _LEAST_BLOCK or ours == theirs:
                matches += [(start + first + step, place + other + step) for step in range(size)]
    return np.array(matches, np.int64).reshape(-1, 2)
