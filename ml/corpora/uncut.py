"""Tells a corpus of long recordings from one of clips."""

from itertools import islice
from pathlib import Path

from ml.audio.codecs import estimated_seconds
from ml.corpora.hub import is_remote
from ml.corpora.paths import explaining_locale
from ml.corpora.read import open_corpus
from ml.corpora.settings import ClipLimits, CorpusSource

_SAMPLED_ROWS = 50


@explaining_locale()
def is_uncut(source: CorpusSource, root: Path, role: str | None = None) -> bool:
    """Whether it has subtitles, or most of its first rows are too long. In a weak folder, one is enough."""
    if is_remote(source):
        return False
    listing, limit = open_corpus(source, root, role=role), ClipLimits().max_clip_seconds
    if listing.layout == "subtitles":
        return True
    rows = [row for row in islice(listing.rows(), _SAMPLED_ROWS) if row.recording]
    long = sum(
        (row.duration or estimated_seconds(Path(str(row.recording))) - row.start) > limit for row in rows
    )
    return long > (0 if listing.layout == "folder" and role == "weak" else len(rows) / 2)
