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
    pairs = [
        ["".join(keys(words)) for words in equivalents.words(reference, text)]
        if reference and text and equivalents.may_apply(reference, text)
        else [reference, text]
        for reference, text in zip(references.to_pylist(), texts.to_pylist(), strict=True)
    ]
    edits, lengths = edit_counts([pair[0] for pair in pairs], [pair[1] for pair in pairs])
    return np.divide(edits, lengths, out=np.full(len(edits), np.inf), where=lengths > 0)
