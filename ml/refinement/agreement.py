"""The paper's rule: keep a clip where the Zipformer and the anchor hear the same thing."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ml.text.distance import edit_counts


def keep_agreeing(heard: pa.Table, threshold: float) -> pa.Table:
    """Adds `distance` and `label` to rows of `zipformer` and `anchor` transcripts.

    The distance is character edits over the anchor's length. It is infinite where the anchor heard
    nothing, so two empty transcripts never agree. A dropped clip's label is null.
    """
    edits, lengths = edit_counts(heard["anchor"], heard["zipformer"])
    distance = np.divide(edits, lengths, out=np.full(len(edits), np.inf), where=lengths > 0)
    label = pc.if_else(distance < threshold, heard["zipformer"], None)
    return heard.append_column("distance", pa.array(distance)).append_column("label", label)
