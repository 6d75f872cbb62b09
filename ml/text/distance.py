"""Character edit distances in bulk."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist

from ml.text.columns import scoring_column

Texts: TypeAlias = Sequence[str | None] | pa.Array | pa.ChunkedArray

BATCH_ROWS = 32_768


def scoring_batches(texts: Texts) -> Iterator[pa.Array]:
    """Normalises a batch at a time, so that a whole pool is never copied."""
    for start in range(0, len(texts), BATCH_ROWS):
        batch = texts[start : start + BATCH_ROWS]
        if not isinstance(batch, pa.Array | pa.ChunkedArray):
            batch = pa.array(batch, pa.large_string())
        yield scoring_column(batch.combine_chunks() if isinstance(batch, pa.ChunkedArray) else batch)


def edit_counts(references: Texts, hypotheses: Texts) -> tuple[np.ndarray, np.ndarray]:
    """The edits and the reference's length for each pair of raw texts. A null counts as empty."""
    if len(references) != len(hypotheses):
        raise ValueError(f"{len(references)} references but {len(hypotheses)} hypotheses")
    edits = np.zeros(len(references), np.int32)
    lengths = np.empty(len(references), np.int32)
    done = 0
    for wanted, heard in zip(scoring_batches(references), scoring_batches(hypotheses), strict=True):
        if len(differing := np.flatnonzero(pc.not_equal(wanted, heard))):
            pairs = (texts.take(differing).to_pylist() for texts in (wanted, heard))
            edits[done + differing] = cpdist(*pairs, scorer=Levenshtein.distance, dtype=np.int32)
        lengths[done : done + len(wanted)] = pc.utf8_length(wanted)
        done += len(wanted)
    return edits, lengths


def same_when_scored(texts: Texts, others: Texts) -> np.ndarray:
    """Where `edit_counts` would be 0, at less cost."""
    pairs = zip(scoring_batches(texts), scoring_batches(others), strict=True)
    return np.concatenate([np.zeros(0, bool), *(np.array(pc.equal(*pair)) for pair in pairs)])
