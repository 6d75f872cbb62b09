"""The paper's rule: keep a clip where the Zipformer and the anchor hear the same thing."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ml.refinement.hearing import Hearing, verdicts
from ml.refinement.settings import RefinementSettings
from ml.text.distance import edit_counts
from ml.text.words import Equivalents, keys


def keep_agreeing(hearing: Hearing, settings: RefinementSettings) -> pa.Table:
    """A clip stays, with the Zipformer's text, if that is closer to the anchor's than the threshold."""
    clips = hearing.clips
    distance = distances(clips["anchor"], clips["zipformer"], hearing.equivalents)
    agreed = distance < settings.threshold
    return verdicts(
        len(clips),
        distance=distance,
        label=pc.if_else(agreed, clips["zipformer"], None),
        reason=pc.if_else(
            agreed, "the Zipformer and the anchor agree", "the Zipformer and the anchor differ"
        ),
    )


def distances(references: pa.ChunkedArray, texts: pa.ChunkedArray, equivalents: Equivalents) -> np.ndarray:
    """Character edits over the reference's length: infinite if it has none, so empty texts never agree."""
    edits, lengths = edit_counts(references, texts)
    if len(rows := np.flatnonzero(_may_be_respelt(references, texts, equivalents) & (edits > 0))):
        pairs = [
            ["".join(keys(words)) for words in equivalents.words(*pair)]
            for pair in zip(references.take(rows).to_pylist(), texts.take(rows).to_pylist(), strict=True)
        ]
        edits[rows], lengths[rows] = edit_counts(*zip(*pairs, strict=True))
    return np.divide(edits, lengths, out=np.full(len(edits), np.inf), where=lengths > 0)


def _may_be_respelt(
    references: pa.ChunkedArray, texts: pa.ChunkedArray, equivalents: Equivalents
) -> np.ndarray:
    if not (equivalents.spellings or equivalents.thai_numbers):
        return np.zeros(len(texts), bool)
    are_written = pc.and_(pc.not_equal(references, ""), pc.not_equal(texts, ""))
    if not equivalents.spellings:
        has_digit = (pc.match_substring_regex(column, r"\p{Nd}") for column in (references, texts))
        are_written = pc.and_(are_written, pc.or_(*has_digit))
    return np.array(pc.fill_null(are_written, False), bool)
