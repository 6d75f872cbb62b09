"""Character edit distances in bulk."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist

from ml.text.normalise import scoring_text

Texts: TypeAlias = Sequence[str | None] | pa.Array | pa.ChunkedArray

BATCH_ROWS = 16_384


def scoring_batches(texts: Texts) -> Iterator[list[str]]:
    """Normalises a batch at a time, so that a whole pool never exists as Python strings."""
    for start in range(0, len(texts), BATCH_ROWS):
        batch = texts[start : start + BATCH_ROWS]
        if isinstance(batch, pa.Array | pa.ChunkedArray):
            batch = batch.to_pylist()
        yield [scoring_text(text) if text else "" for text in batch]


def edit_counts(references: Texts, hypotheses: Texts) -> tuple[np.ndarray, np.ndarray]:
    """The edits and the reference's length for each pair of raw texts. A null counts as empty."""
    if len(references) != len(hypotheses):
        raise ValueError(f"{len(references)} references but {len(hypotheses)} hypotheses")
    edits = np.empty(len(references), np.int32)
    lengths = np.empty(len(references), np.int32)
    done = 0
    for wanted, heard in zip(scoring_batches(references), scoring_batches(hypotheses), strict=True):
        rows = slice(done, done + len(wanted))
        edits[rows] = cpdist(wanted, heard, scorer=Levenshtein.distance, dtype=np.int32)
        lengths[rows] = list(map(len, wanted))
        done = rows.stop
    return edits, lengths
