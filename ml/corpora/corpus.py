"""One corpus, read and checked."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ml.audio.probe import CANCEL, DIFFER
from ml.corpora.checks import check_audio, check_labels, check_lengths, reject_duplicates
from ml.corpora.labels import lay_over
from ml.corpora.licences import UNKNOWN
from ml.corpora.paths import explaining_locale
from ml.corpora.read import open_corpus
from ml.corpora.releasing import filter_batches, take_columns
from ml.corpora.rows import BATCH_ROWS, where
from ml.corpora.sampling import sample_clips, sample_uncut
from ml.corpora.settings import ClipLimits, CorpusSource
from ml.errors import UserError


@dataclass(frozen=True)
class Corpus:
    layout: str
    licence: str
    clips: pa.Table
    rejects: pa.Table
    audio_stats: pa.Table  # the size and mtime of each recording when it was read

    @property
    def seconds(self) -> float:
        return total_seconds(self.clips)

    @property
    def rejected_share(self) -> float:
        """By rows or by hours, whichever is worse."""
        if not len(self.rejects):
            return 0.0
        lost = total_seconds(self.rejects)
        by_hours = lost / (lost + self.seconds) if lost else 0.0
        return max(by_hours, len(self.rejects) / (len(self.rejects) + len(self.clips)))

    def summary(self) -> dict[str, Any]:
        rejects = self.rejects.select(["file", "line", "reason", "id", "recording"]).to_pylist()
        return {
            "layout": self.layout,
            "licence": self.licence,
            "utterances": len(self.clips),
            "labelled": pc.sum(pc.match_substring_regex(self.clips["text"], r"\S"), min_count=0).as_py(),
            "seconds": self.seconds,
            "channels": {how: self._recordings_that(how) for how in (DIFFER, CANCEL)},
            "rejected": [
                {"where": where(row), "reason": row["reason"], "id": row["id"], "audio": row["recording"]}
                for row in rejects
            ],
        }

    def _recordings_that(self, mix: str) -> list[str]:
        found: list[str] = pc.unique(
            self.clips["recording"].filter(pc.equal(self.clips["mixing"], mix))
        ).to_pylist()
        return found


def total_seconds(rows: pa.Table) -> float:
    return round(pc.sum(pc.max_element_wise(rows["duration"], 0.0), min_count=0).as_py(), 3)


@explaining_locale()
def read_corpus(
    source: CorpusSource, root: Path, cache: Path, limits: ClipLimits, role: str | None = None
) -> Corpus:
    """Every row ends in `clips` or in `rejects`. Without a role, labels are optional and left as written."""
    listing = open_corpus(source, root, cache, role)
    rows = lay_over(listing.table(), source, root)
    if source.hours and source.segment:
        rows = sample_uncut(rows, source.hours)
    rows, audio_stats = check_audio(rows, source, cache)
    if role is not None:
        rows = check_labels(rows, source, required=role != "weak")
    rows = reject_duplicates(rows if source.segment else check_lengths(rows, limits))
    usable = np.array(rows["reason"].is_null(), bool)
    licence = source.licence or listing.licence or UNKNOWN
    rejects, batches = rows.filter(~usable), rows.to_batches(BATCH_ROWS)
    del rows
    clips = filter_batches(batches, usable) if batches else rejects
    if source.hours and not source.segment and len(clips):
        sample = sample_clips(clips, source.hours)
        clips, rejects = sample, rejects[: len(rejects) * len(sample) // len(clips)]  # as large a share
    if role is not None and (order := _by_recording(clips["recording"])) is not None:
        columns = dict(zip(clips.column_names, clips.columns, strict=True))
        del clips
        clips = take_columns(columns, order)
    return Corpus(listing.layout, licence, clips, rejects, audio_stats)


def read_usable(source: CorpusSource, root: Path, cache: Path, limits: ClipLimits, role: str) -> Corpus:
    """As `read_corpus`, but it stops where too much is rejected."""
    corpus = read_corpus(source, root, cache, limits, role)
    what = f"{source.path} ({role})"
    if not len(corpus.clips):
        cause = describe_rejects(corpus.rejects)
        raise UserError(
            f"{what} has no usable clip: {cause}.\nCheck its path and mount with `ethai inspect`."
        )
    if corpus.rejected_share > limits.max_rejected_share:
        raise UserError(
            f"{corpus.rejected_share:.1%} of {what} is rejected: {describe_rejects(corpus.rejects)}.\n"
            "Check its path and mount with `ethai inspect`, or raise data.max_rejected_share "
            f"from {limits.max_rejected_share:g}."
        )
    return corpus


def _by_recording(recordings: pa.ChunkedArray) -> np.ndarray | None:
    """An order that brings a recording's segments together, so that a pass over the pool decodes it once.

    None if they are together already.
    """
    first = pc.index_in(recordings, recordings).to_numpy()
    return None if (np.diff(first) >= 0).all() else np.argsort(first, kind="stable")


def describe_rejects(rejects: pa.Table) -> str:
    """The commonest reason, with its first row."""
    if not len(rejects):
        return "it has no rows"
    counts = pc.value_counts(rejects["reason"]).to_pylist()
    commonest = max(counts, key=lambda count: count["counts"])
    row = rejects.slice(pc.index(rejects["reason"], commonest["values"]).as_py(), 1).to_pylist()[0]
    audio = f", {row['recording']}" if row["recording"] else ""
    return f"{commonest['counts']} × {row['reason']} (first at {where(row)}{audio})"
