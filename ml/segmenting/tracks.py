"""One channel of a long recording, with the rows that a corpus has for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ml.audio.decode import MIX
from ml.corpora.checks import END_TOLERANCE_SECONDS, check_lengths
from ml.corpora.settings import ClipLimits
from ml.segmenting.pieces import Piece, spans_of

MANIFEST = pa.schema(
    dict.fromkeys(("id", "path", "text", "speaker"), pa.string())
    | {"channel": pa.int16(), "start": pa.float64(), "duration": pa.float64()},
    metadata={"format_version": "1"},
)


@dataclass(frozen=True)
class Track:
    id: str  # of its first row
    role: str
    recording: str  # counts from the workspace
    channel: int
    file_hash: str
    seconds: float
    rows: list[Piece]
    shared_with_held_out: bool

    @property
    def timed(self) -> bool:
        """Otherwise one row stands for all of the recording."""
        first = self.rows[0]
        return len(self.rows) > 1 or first.start > 0 or first.end < self.seconds - END_TOLERANCE_SECONDS

    @property
    def texts(self) -> list[Piece]:
        return [row for row in self.rows if row.text]

    def manifest(self, clips: Sequence[Piece], limits: ClipLimits) -> pa.Table:
        """Without the clips that the pool would reject."""
        start, end = spans_of(clips).clip(0, self.seconds).round(3).T
        speakers = {row.speaker for row in self.rows}
        only_speaker = speakers.pop() if len(speakers) == 1 else None
        columns = {
            "id": [f"{self._name}@{time:.3f}" for time in start],
            "path": [self.recording] * len(clips),
            "text": [clip.text for clip in clips],
            "speaker": [clip.speaker or only_speaker for clip in clips],
            "channel": [None if self.channel == MIX else self.channel] * len(clips),
            "start": start,
            "duration": np.round(end - start, 3),
        }
        rows = pa.table(columns, MANIFEST).append_column("reason", pa.nulls(len(clips), pa.large_string()))
        rows = check_lengths(rows, limits)
        return rows.filter(rows["reason"].is_null()).select(MANIFEST.names).cast(MANIFEST)

    @property
    def _name(self) -> str:
        """A cue's id is its recording's and a number."""
        before = self.id.rpartition("/")[0]
        name = before if self.timed and before.endswith(Path(self.recording).stem) else self.id
        return name if self.channel == MIX or "#" in name else f"{name}#{self.channel}"


def tracks(rows: pa.Table) -> Iterator[Track]:
    ordered = rows.sort_by([(name, "ascending") for name in ("recording", "channel", "start")])
    records = (row for batch in ordered.to_batches(4096) for row in batch.to_pylist())
    for _, own in groupby(records, itemgetter("recording", "channel")):
        yield _track(list(own))


def _track(rows: list[dict[str, Any]]) -> Track:
    pieces = [
        Piece(row["start"], row["start"] + row["duration"], row["text"], row["speaker"]) for row in rows
    ]
    named = {key: rows[0][key] for key in ("id", "role", "recording", "channel", "file_hash")}
    return Track(
        **named, seconds=rows[0]["recording_seconds"], rows=pieces, shared_with_held_out=rows[0]["held_out"]
    )
