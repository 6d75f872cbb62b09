"""Clips from cues that are on time."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ml.segmenting.pieces import Heard, Piece, spans_of

_SHARED_SECONDS = 0.5  # a cue that has less of an utterance only lingers into it
_REACH_SECONDS = 1.0  # speech that goes on for longer beside a cue is not in its text
_MARGIN_SECONDS = 0.2
_LEAST_LEFT_SECONDS = 1.0

Recut = Callable[[Sequence[Piece], np.ndarray], list[Piece]]
"""Cues that are too long together, and their utterances → clips."""


def cut_at_pauses(cues: Sequence[Piece], heard: Heard, max_seconds: float, recut: Recut) -> list[Piece]:
    """Cues that share an utterance become one clip, which ends with its voice. One with no voice goes."""
    clips = []
    for group, first, last in _linked(cues, heard.spans):
        spans, start, end = heard.spans[first:last].copy(), group[0].start, max(cue.end for cue in group)
        if spans[0, 0] < start - _REACH_SECONDS:
            spans[0, 0] = start - _MARGIN_SECONDS
        if spans[-1, 1] > end + _REACH_SECONDS:
            spans[-1, 1] = end + _MARGIN_SECONDS
        whole = Piece(float(spans[0, 0]), float(spans[-1, 1]), text_of(group), group[0].speaker)
        clips += [whole] if whole.seconds <= max_seconds else recut(group, spans)
    return clips


def text_of(cues: Sequence[Piece]) -> str:
    return " ".join(cue.text or "" for cue in cues)


def left_over(spans: np.ndarray, clips: Sequence[Piece]) -> Iterator[Piece]:
    """The voice that is in none of `clips`, but for scraps beside them."""
    taken = spans_of(sorted(clips, key=lambda clip: clip.start))
    gaps = np.stack(
        [np.append(-np.inf, np.maximum.accumulate(taken[:, 1])), np.append(taken[:, 0], np.inf)], 1
    )
    for start, end in spans.tolist():
        near = gaps[np.searchsorted(gaps[:, 1], start) : np.searchsorted(gaps[:, 0], end)]
        for first, last in near.clip(start, end).tolist():
            if last - first >= min(_LEAST_LEFT_SECONDS, end - start):
                yield Piece(first, last)


def overlapping(spans: np.ndarray, cue: Piece) -> slice:
    return slice(
        int(np.searchsorted(spans[:, 1], cue.start, "right")), int(np.searchsorted(spans[:, 0], cue.end))
    )


def _linked(cues: Sequence[Piece], spans: np.ndarray) -> list[tuple[list[Piece], int, int]]:
    """Runs of cues, each with the first of its utterances and the one after its last."""
    runs: list[tuple[list[Piece], int, int]] = []
    for cue in cues:
        near = overlapping(spans, cue)
        shared, lengths = np.diff(spans[near].clip(cue.start, cue.end))[:, 0], np.diff(spans[near])[:, 0]
        own = near.start + np.flatnonzero(
            shared >= np.minimum(_SHARED_SECONDS, np.minimum(lengths, cue.seconds) / 2)
        )
        if len(own) and runs and own[0] < runs[-1][2]:
            runs[-1][0].append(cue)
            runs[-1] = runs[-1][0], runs[-1][1], max(runs[-1][2], int(own[-1]) + 1)
        elif len(own):
            runs.append(([cue], int(own[0]), int(own[-1]) + 1))
    return runs
