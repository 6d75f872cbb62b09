"""The stage that relabels and filters the pool in each round."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ml.errors import UserError
from ml.refinement.agreement import keep_agreeing
from ml.stages.keyed import hours, lookup, write_table
from ml.stages.pool import Split
from ml.stages.running import Figures, Run


def refine_labels(run: Run, iteration: int) -> Figures:
    """Judges every clip that the anchor heard, whatever became of it before. The others keep their labels."""
    train, anchor = Split.of(run, "train"), pq.read_table(run.input("anchor_transcripts/transcripts.parquet"))
    keys, given = train.clips["key"], train.given_labels()
    is_judged = pc.is_in(keys, anchor["key"])
    judged = train.where(is_judged)
    heard = {
        "key": judged.clips["key"],
        "given": lookup(judged.clips["key"], given, "text"),
        "zipformer": judged.transcripts(run.input(f"zipformer_iter{iteration - 1}")),
        "anchor": lookup(judged.clips["key"], anchor, "text"),
    }
    decisions = keep_agreeing(pa.table(heard), run.settings.refinement.threshold)
    texts = pc.if_else(is_judged, lookup(keys, decisions, "label"), lookup(keys, given, "text"))
    if texts.null_count == len(texts):
        raise UserError(
            f"Round {iteration} keeps no clip: the Zipformer and the anchor never agree. "
            "Train both for longer, or raise refinement.threshold in params.yaml."
        )
    write_table(decisions, run.out / "decisions.parquet")
    write_table(pa.table({"key": keys, "text": texts}).drop_null(), run.out / "labels.parquet")

    is_weak, kept = pc.field("role") == "weak", train.clips.filter(pc.is_valid(texts))
    weak_hours = hours(train.clips.filter(is_weak))
    return {
        "kept_share": hours(kept.filter(is_weak)) / weak_hours if weak_hours else 1.0,
        "kept_clips": len(kept),
        "kept_hours": hours(kept),
    }
