"""How late a recording's subtitles are, and how fast their clock runs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.signal import correlate
from scipy.stats import siegelslopes

from ml.segmenting.matching import shared_runs
from ml.segmenting.pieces import Heard, Piece, spans_of
from ml.text.normalise import scoring_text

_FRAME_RATES = (23.976, 24, 25)
_DRIFTS = sorted(
    {one / other for one in _FRAME_RATES for other in _FRAME_RATES}, key=lambda one: abs(one - 1)
)
_MAX_DRIFT = 1.3  # 30 frames a second against 23.976, and a little more
_MAX_OFFSET_SECONDS = 120  # that pauses alone can show
_STEP_SECONDS, _REACH_SECONDS = 0.1, 0.4
_LEAST_POINTS, _MOST_POINTS = 8, 400  # a robust line costs their square
_LEAST_SPAN_SECONDS = 60  # over less, a drift cannot be told from chance


class Clock(NamedTuple):
    """What is said at t is shown at `offset + drift × t`."""

    offset: float = 0.0
    drift: float = 1.0

    def spoken(self, shown: np.ndarray) -> np.ndarray:
        return (shown - self.offset) / self.drift

    def corrected(self, cues: Sequence[Piece]) -> list[Piece]:
        spans = self.spoken(spans_of(cues)).tolist()
        return [cue._replace(start=start, end=end) for cue, (start, end) in zip(cues, spans, strict=True)]


def likely_clocks(cues: Sequence[Piece], heard: Heard) -> list[Clock]:
    """The subtitles' own, the best by the pauses, and the best by the words."""
    spans = spans_of(cues)
    by_pauses = max(
        (_by_pauses(spans, heard, drift) for drift in _DRIFTS), key=lambda one: rhythm(one, spans, heard)
    )
    found = filter(None, [by_pauses, _by_words(cues, heard)])
    return [Clock(), *(_centred(clock, spans, heard) for clock in found)]


def rhythm(clock: Clock, spans: np.ndarray, heard: Heard) -> float:
    """The correlation between there being a cue and there being a voice."""
    shown, voiced = _signals(clock.spoken(spans), heard)
    return float(shown @ voiced / (np.linalg.norm(shown) * np.linalg.norm(voiced) or 1))


def _signals(spans: np.ndarray, heard: Heard) -> tuple[np.ndarray, np.ndarray]:
    """Whether there is a cue, and a voice, at each step. Both have a mean of 0."""
    times = np.arange(0, heard.spans[-1, 1] + 10 * _REACH_SECONDS, _STEP_SECONDS)
    shown, voiced = (
        np.searchsorted(np.sort(one[:, 0]), times) > np.searchsorted(np.sort(one[:, 1]), times)
        for one in (spans, heard.spans)
    )
    return shown - shown.mean(), voiced - voiced.mean()


def _by_pauses(spans: np.ndarray, heard: Heard, drift: float) -> Clock:
    shown, voiced = _signals(spans / drift, heard)
    lags = np.arange(1 - len(voiced), len(shown)) * _STEP_SECONDS
    near = abs(lags) <= _MAX_OFFSET_SECONDS
    return Clock(drift * float(lags[near][correlate(shown, voiced, method="fft")[near].argmax()]), drift)


def _by_words(cues: Sequence[Piece], heard: Heard) -> Clock | None:
    """It needs no pause, and finds any offset or drift. A cue's characters are taken to be evenly spread."""
    texts = [scoring_text(cue.text or "") for cue in cues]
    shown = np.concatenate(
        [np.linspace(*cue[:2], len(text), False) for cue, text in zip(cues, texts, strict=True)]
    )
    runs = shared_runs("".join(texts), heard.text)
    return _through(heard.times[runs[:, 1]], shown[runs[:, 0]], 1.0)


def _centred(clock: Clock, spans: np.ndarray, heard: Heard) -> Clock:
    """Moves the cues until as much voice spills from their starts as from their ends."""
    for _ in range(6):
        placed = clock.spoken(spans)
        early, late = (
            heard.voiced_before(edge + _REACH_SECONDS) - heard.voiced_before(edge - _REACH_SECONDS)
            for edge in placed.T
        )
        clock = _through(placed.mean(1) + (late - early) / 2, spans.mean(1), clock.drift) or clock
    return clock


def _through(spoken: np.ndarray, shown: np.ndarray, drift: float) -> Clock | None:
    """The line that most points are near. If they span little time, `drift` stays."""
    spoken, firsts = np.unique(spoken, return_index=True)
    if len(spoken) < _LEAST_POINTS:
        return None
    shown, some = shown[firsts], slice(None, None, 1 + len(spoken) // _MOST_POINTS)
    if np.ptp(spoken) >= _LEAST_SPAN_SECONDS:
        drift = float(siegelslopes(shown[some], spoken[some]).slope)
    return (
        Clock(float(np.median(shown - drift * spoken)), drift)
        if 1 / _MAX_DRIFT < drift < _MAX_DRIFT
        else None
    )
