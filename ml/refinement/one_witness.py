"""Strategies that believe one source. They show what the others are worth on a user's data."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ml.refinement.hearing import Hearing, doubt, verdicts
from ml.refinement.settings import RefinementSettings
from ml.text.normalise import scoring_text


def keep_given(hearing: Hearing, settings: RefinementSettings) -> pa.Table:
    given = hearing.clips["given"]
    reason = pc.if_else(pc.is_valid(given), "the given label is not judged", "it has no label")
    return verdicts(len(given), label=given, reason=reason)


def trust_anchor(hearing: Hearing, settings: RefinementSettings) -> pa.Table:
    anchor = hearing.clips["anchor"]
    heard = pc.fill_null(pc.not_equal(anchor, ""), False)
    reason = pc.if_else(heard, "the anchor's text is not judged", "the anchor heard nothing")
    return verdicts(len(anchor), label=pc.if_else(heard, anchor, None), reason=reason)


def keep_confident(hearing: Hearing, settings: RefinementSettings) -> pa.Table:
    """A clip stays, with the Zipformer's text, if its doubt of that text is under the threshold."""
    clips = hearing.clips
    texts, doubts = clips["zipformer"].to_pylist(), np.empty(len(clips))
    for row, score in hearing.scorers(clips["clip"].to_numpy()):
        doubts[row] = doubt(score([texts[row]])[0], len(scoring_text(texts[row])))
    sure = doubts < settings.threshold
    return verdicts(
        len(clips),
        distance=doubts,
        doubt=doubts,
        label=pc.if_else(sure, clips["zipformer"], None),
        reason=pc.if_else(sure, "the Zipformer is sure", "the Zipformer is unsure"),
    )
