"""What every writer is given."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from tqdm import tqdm

from ml.corpora.rows import values


class Clip(NamedTuple):
    key: str
    corpus: str
    recording: str
    channel: int
    start: float
    duration: float
    speaker: str | None
    text: str


@dataclass(frozen=True)
class Export:
    clips: pa.Table  # with the columns of `Clip`
    out: Path  # where the export will lie once it is whole
    iteration: int
    language: str
    corpora: Sequence[Mapping[str, Any]]  # as in `corpora.json`
    pcm16: bool = False  # round the audio that is written, where 16 bits cannot hold it


def rows(table: pa.Table, *columns: str) -> Iterator[tuple[Any, ...]]:
    """Only a batch of the rows exists as Python objects at once."""
    return zip(*(values(table[name]) for name in columns), strict=True)


def each_clip(clips: pa.Table) -> Iterator[Clip]:
    progress = tqdm(rows(clips, *Clip._fields), "Exporting", len(clips), unit="clip", delay=2, disable=None)
    return map(Clip._make, progress)


def one_line(text: str) -> str:
    """For layouts that have no way to escape a line break."""
    return " ".join(text.splitlines()).strip()
