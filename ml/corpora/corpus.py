"""One corpus, read and checked."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ml.corpora.checks import check_audio, check_labels, check_lengths, reject_duplicates
from ml.corpora.read import open_corpus
from ml.corpora.rows import to_table
from ml.corpora.settings import ClipLimits, CorpusSource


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


def total_seconds(rows: pa.Table) -> float:
    return round(pc.sum(pc.max_element_wise(rows["duration"], 0.0), min_count=0).as_py(), 3)


def read_corpus(
    source: CorpusSource, root: Path, cache: Path, limits: ClipLimits, role: str | None = None
) -> Corpus:
    """Every row ends in `clips` or in `rejects`. Without a role, labels are optional and left as written."""
    listing = open_corpus(source, root, cache, role)
    rows, audio_stats = check_audio(to_table(listing.rows()), source, cache)
    if role is not None:
        rows = check_labels(rows, source, required=role != "weak")
    rows = reject_duplicates(check_lengths(rows, limits))
    usable = pc.is_null(rows["reason"])
    licence = source.licence or listing.licence or "unknown"
    return Corpus(listing.layout, licence, rows.filter(usable), rows.filter(pc.invert(usable)), audio_stats)


def describe_rejects(rejects: pa.Table) -> str:
    """The commonest reason, with its first row."""
    counts = pc.value_counts(rejects["reason"]).to_pylist()
    commonest = max(counts, key=lambda count: count["counts"])
    row = rejects.slice(pc.index(rejects["reason"], commonest["values"]).as_py(), 1).to_pylist()[0]
    audio = f", {row['recording']}" if row["recording"] else ""
    return f"{commonest['counts']} × {row['reason']} (first at {where(row)}{audio})"


def where(row: dict) -> str:
    return f"{row['file']}:{row['line']}"
