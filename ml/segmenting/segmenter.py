"""Cuts tracks. What each gave is kept, so that a later run works only on the new ones."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from ml.audio.decode import stream_audio
from ml.audio.spans import Span, read_spans
from ml.corpora.settings import ClipLimits
from ml.files import digest, read_json, write_json
from ml.sealed import sound_files, written_sealed
from ml.segmenting.clock import Clock
from ml.segmenting.copies import HeldOut, prints
from ml.segmenting.cutting import Cut, Cutter
from ml.segmenting.hearing import hear, scorers
from ml.segmenting.pieces import Piece
from ml.segmenting.settings import SegmentSettings
from ml.segmenting.tracks import Track, tracks
from ml.zipformer.recogniser import ZipformerRecogniser

_PRINTED_SECONDS = 30  # a longer held-out row is looked for in parts


@dataclass(frozen=True)
class Segmenter:
    root: Path
    cache: Path  # for this code alone
    aligner_folder: Path | None
    held_out: pa.Table  # dev's and test's rows
    language: str
    settings: SegmentSettings
    limits: ClipLimits

    @property
    def max_seconds(self) -> float:
        return min(self.settings.max_seconds, self.limits.max_clip_seconds)

    def __call__(self, track: Track) -> tuple[Cut, str | None]:
        """Its clips, or why it is held out of training."""
        held_out = self._why_held_out(track)
        return Cut([]) if held_out else self._cut(track), held_out

    def _cut(self, track: Track) -> Cut:
        checked, path = track.role != "weak", self.root / track.recording
        longest = self.limits.max_clip_seconds if checked else self.max_seconds
        if not track.timed and track.seconds <= longest:
            return Cut(track.rows)
        aligner, aligner_hash = self._aligner if track.texts else (None, None)

        def work() -> list[Any]:
            heard = hear(path, track.channel, self.max_seconds, aligner)
            forced = partial(scorers, path, track.channel, aligner) if aligner else None
            cutter = Cutter(heard, forced, self.language, longest, self.settings.min_fit, checked)
            return list(cutter.cut(track.texts, track.timed))

        how = [checked, longest, self.language, self.settings.model_dump(), aligner_hash]
        clips, clock, fit, finding = self._once(track, [track.rows, how], work)
        return Cut([Piece(*clip) for clip in clips], Clock(*clock) if clock else None, fit, finding)

    def _why_held_out(self, track: Track) -> str | None:
        if track.role not in ("precise", "weak"):
            return None
        if track.shared_with_held_out:
            return "dev or test has a part of it"

        def work() -> str | None:
            found = self._prints.first_in(prints(stream_audio(self.root / track.recording, track.channel)))
            return None if found is None else self._sought[found][0].file_hash

        copied = self._once(track, self._held_out_hash, work)
        source = next((one for one, _ in self._sought if one.file_hash == copied), None) if copied else None
        return f"it has the sound of {source.recording}, which is in {source.role}" if source else None

    @cached_property
    def _aligner(self) -> tuple[ZipformerRecogniser | None, str | None]:
        folder = self.aligner_folder
        return (ZipformerRecogniser.load(folder), digest([folder])) if folder else (None, None)

    @cached_property
    def _sought(self) -> list[tuple[Track, Span]]:
        return [
            (track, Span(track.channel, start, min(_PRINTED_SECONDS, row.end - start)))
            for track in tracks(self.held_out)
            for row in track.rows
            for start in np.arange(max(row.start, 0), row.end, _PRINTED_SECONDS).tolist()
        ]

    @cached_property
    def _prints(self) -> HeldOut:
        def clips() -> Iterator[np.ndarray]:
            for recording, own in groupby(self._sought, lambda pair: pair[0].recording):
                yield from read_spans(self.root / recording, [span for _, span in own])

        return HeldOut.of(clips())

    @cached_property
    def _held_out_hash(self) -> str:
        return _hash([(track.file_hash, span) for track, span in self._sought])

    def _once(self, track: Track, question: object, work: Callable[[], Any]) -> Any:
        folder = self.cache / _hash([track.file_hash, track.channel, question])
        if not sound_files(folder, ".json"):
            with written_sealed(folder, ".json") as file:
                write_json(file, work())
        return read_json(sound_files(folder, ".json")[0])


def _hash(value: object) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(value).encode())
