"""One channel of one recording → its clips, and what was found out about its text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ml.segmenting.clock import Clock, likely_clocks, rhythm
from ml.segmenting.cues import cut_at_pauses, left_over, overlapping, text_of
from ml.segmenting.fit import fit, foreign_script, untimed_fit
from ml.segmenting.pieces import Heard, Piece, spans_of
from ml.segmenting.sharing import Scorers, shared_out

_CLEARLY_BETTER = 0.02  # in fit or rhythm, for a clock to replace the subtitles' own
_LEAST_RHYTHM = 0.3
_LEAST_JUDGED_CHARACTERS, _LEAST_JUDGED_CUES = 100, 5  # chance decides the fit of less


class Cut(NamedTuple):
    clips: list[Piece]
    clock: Clock | None = None
    fit: float | None = None
    # Why the text was set aside.
    finding: str | None = None


@dataclass(frozen=True)
class Cutter:
    heard: Heard
    scorers: Scorers | None  # None where there is no aligner that can be trusted
    language: str
    max_seconds: float
    min_fit: float
    # People checked the text, so their cues stay whole, and speech without one is of no use.
    checked: bool

    def cut(self, pieces: Sequence[Piece], timed: bool) -> Cut:
        """`pieces` are the cues, or else one transcript, or none."""
        text = text_of(pieces)
        if not pieces:
            found = Cut([])
        elif not len(self.heard.spans):
            found = Cut([], finding="no voice is heard in it")
        elif self.min_fit and (script := foreign_script(text, self.language)):
            found = Cut([], finding=f"the text is in {script} script, as a translation would be")
        else:
            found = self._subtitled(pieces) if timed else self._transcribed(text)
        if found.fit is not None and found.fit < self.min_fit and len(text) >= _LEAST_JUDGED_CHARACTERS:
            found = Cut(
                [], fit=found.fit, finding="the text is not what is said: another episode's, or a translation"
            )
        labelled = [clip for clip in found.clips if clip.text]
        rest = [] if self.checked else list(left_over(self.heard.spans, labelled))
        return found._replace(clips=sorted(labelled + rest, key=lambda clip: clip.start))

    def _transcribed(self, text: str) -> Cut:
        if not self.scorers:
            return Cut([], finding="an untimed text needs an aligner that has learnt something")
        clips = shared_out(text, self.heard.spans, self.heard, self.scorers)
        return Cut(clips, fit=untimed_fit(text, self.heard))

    def _subtitled(self, shown: Sequence[Piece]) -> Cut:
        # Pauses alone are too weak a witness against people, or about a few cues.
        trusted = not self.scorers and (self.checked or len(shown) < _LEAST_JUDGED_CUES)
        clocks = [Clock()] if trusted else likely_clocks(shown, self.heard)
        if self.scorers:
            merits = [fit(clock.corrected(shown), self.heard) for clock in clocks]
        else:
            merits = [rhythm(clock, spans_of(shown), self.heard) for clock in clocks]
        best = int(np.argmax(np.array(merits) + _CLEARLY_BETTER * (np.arange(len(clocks)) == 0)))
        if not (self.scorers or trusted) and self.min_fit and merits[best] < _LEAST_RHYTHM:
            return Cut([], finding="the cues do not follow the pauses, so they may be another episode's")
        cues = clocks[best].corrected(shown)
        if self.checked:
            clips = [clip for cue in cues for clip in self._whole_if_it_fits(cue)]
        else:
            clips = cut_at_pauses(cues, self.heard, self.max_seconds, self._recut)
        return Cut(clips, clocks[best], merits[best] if self.scorers else None)

    def _whole_if_it_fits(self, cue: Piece) -> list[Piece]:
        if cue.seconds <= self.max_seconds:
            return [cue]
        spans = self.heard.spans[overlapping(self.heard.spans, cue)].clip(cue.start, cue.end)
        return self._recut([cue], spans) if len(spans) else []

    def _recut(self, cues: Sequence[Piece], spans: np.ndarray) -> list[Piece]:
        if self.scorers:
            return shared_out(text_of(cues), spans, self.heard, self.scorers)
        return [cue for cue in cues if cue.seconds <= self.max_seconds]
