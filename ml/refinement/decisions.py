"""A round's table: what became of every clip of the pool, and why."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ml.text.distance import same_when_scored

_TEXT = pa.large_string()
DECISIONS = pa.schema(
    {
        "key": pa.string(),
        "given": _TEXT,
        "zipformer": _TEXT,
        "anchor": _TEXT,
        "distance": pa.float64(),
        "doubt": pa.float64(),
        "label": _TEXT,
        "decision": pa.string(),
        "reason": _TEXT,
    }
)


def decide(pool: pa.Table, judged: pa.Table, corrections: pa.Table) -> pa.Table:
    """A correction overrides a verdict, and a clip that has neither keeps its given label."""
    place = pc.index_in(pool["clip"], judged["clip"])
    verdict, was_judged = judged.take(place), pc.is_valid(place)
    place = pc.index_in(pool["key"], corrections["key"])
    correction, was_corrected = corrections["text"].cast(_TEXT).take(place), pc.is_valid(place)

    label = pc.if_else(was_corrected, correction, pc.if_else(was_judged, verdict["label"], pool["given"]))
    is_same = pc.fill_null(pc.equal(pool["given"], label), False).to_numpy()
    reworded = np.flatnonzero(~is_same & label.is_valid().to_numpy())
    is_same[reworded] = same_when_scored(pool["given"].take(reworded), label.take(reworded))
    columns = {
        **{name: pool[name] for name in ("key", "given", "zipformer")},
        "anchor": pc.coalesce(verdict["anchor"], pool["anchor"]),
        "distance": verdict["distance"],
        "doubt": verdict["doubt"],
        "label": label,
        "decision": pc.if_else(pc.is_null(label), "dropped", pc.if_else(is_same, "kept", "changed")),
        "reason": pc.if_else(
            was_corrected, "a reviewer's correction", pc.fill_null(verdict["reason"], "a precise label")
        ),
    }
    return pa.table(columns).cast(DECISIONS)


def reasons_to_drop(decisions: pa.Table) -> Counter[str]:
    """How many clips were dropped for each."""
    counts = pc.value_counts(decisions["reason"].filter(decisions["label"].is_null())).to_pylist()
    return Counter({one["values"]: one["counts"] for one in counts})
