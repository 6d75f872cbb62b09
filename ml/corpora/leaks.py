"""What the training clips share with the dev and test sets."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ml.audio.decode import MIX
from ml.corpora.rows import reject
from ml.errors import UserError
from ml.text.distance import scoring_batches

_OVERLAP_SECONDS = 0.25  # neighbouring segments often share a little padding


class LeakError(UserError):
    """A dev or test clip is also in training."""


def shared_audio(training: pa.Table, held_out: pa.Table) -> pa.Table:
    """Pairs of row numbers (`training`, `held_out`) whose clips overlap in the same sound."""
    sides = [
        _in_sounds_of(held_out, rows, side) for side, rows in (("training", training), ("held_out", held_out))
    ]
    pairs = sides[0].join(sides[1], "sound", join_type="inner")
    channel, start, end = (
        np.stack([pairs[f"{side}_{name}"].to_numpy() for side in ("training", "held_out")])
        for name in ("channel", "start", "end")
    )
    overlap = end.min(axis=0) - start.max(axis=0)
    same_time = overlap > np.minimum(_OVERLAP_SECONDS, (end - start).min(axis=0) / 2)
    same_channel = (channel[0] == channel[1]) | (channel == MIX).any(axis=0)
    order = [("held_out", "ascending"), ("training", "ascending")]
    return pairs.filter(same_time & same_channel).select(["training", "held_out"]).sort_by(order)


def _in_sounds_of(held_out: pa.Table, rows: pa.Table, side: str) -> pa.Table:
    """Only these can overlap, and they are few."""
    is_shared = np.array(pc.is_in(rows["sound_hash"], held_out["sound_hash"]), bool)
    rows = rows.select(["sound_hash", "channel", "start", "duration"]).filter(is_shared)
    return pa.table(
        {
            "sound": rows["sound_hash"],
            side: np.flatnonzero(is_shared),
            f"{side}_channel": rows["channel"],
            f"{side}_start": rows["start"],
            f"{side}_end": pc.add(rows["start"], rows["duration"]),
        }
    )


def without_held_out_recordings(training: pa.Table, held_out: pa.Table) -> pa.Table:
    """Rejects every part and channel of a recording that dev or test has a part of."""
    shared = pc.is_in(training["sound_hash"], held_out["sound_hash"])
    return reject(training, shared, "held out: a dev or test set has this recording")


def shared_speakers(training: pa.Table, held_out: pa.Table) -> pa.ChunkedArray:
    """Each training clip's speaker where a held-out clip has the same one, and otherwise null."""
    return _only_shared(training["speaker"], pc.unique(held_out["speaker"]).drop_null())


def shared_sentences(training: pa.Table, held_out: pa.Table) -> pa.ChunkedArray:
    """Each training clip's scoring text where a held-out clip has the same one, and otherwise null."""
    held = pc.unique(pa.chunked_array(scoring_batches(held_out["text"]), pa.large_string()))
    held = held.filter(pc.not_equal(held, ""))
    shared = (  # packed anew, or each batch would keep room for all its text
        batch.take(pc.if_else(pc.is_in(batch, held), np.arange(len(batch)), None))
        for batch in scoring_batches(training["text"])
    )
    return pa.chunked_array(shared, pa.large_string())


def _only_shared(column: pa.ChunkedArray, held: pa.Array) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(column, held), column, None)
