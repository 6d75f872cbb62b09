"""Runs a strategy over a pool, and asks a lazy anchor where that helps most."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ml.corpora.rows import with_columns
from ml.refinement.agreement import keep_agreeing
from ml.refinement.hearing import VERDICTS, Hearing
from ml.refinement.one_witness import keep_confident, keep_given, trust_anchor
from ml.refinement.settings import RefinementSettings
from ml.refinement.vote import vote

STRATEGIES: dict[str, Callable[[Hearing, RefinementSettings], pa.Table]] = {
    "vote": vote,
    "agreement": keep_agreeing,
    "confidence": keep_confident,
    "anchor": trust_anchor,
    "given": keep_given,
}

Ask = Callable[[np.ndarray], pa.ChunkedArray]
"""Clips' numbers → the anchor's texts."""


Once = Callable[[Callable[[], pa.Table]], pa.Table]
"""Does one shard's work, or finds it done by a run that was interrupted."""


def judge(
    hearing: Hearing, settings: RefinementSettings, iteration: int, ask: Ask, once: Once = operator.call
) -> pa.Table:
    """Each clip's row of the hearing, with its verdict."""
    judged = _with_verdicts(hearing, settings, once)
    if not settings.lazy_anchor:
        return judged
    shares, seconds = settings.lazy_anchor.first_shares, hearing.clips["duration"].to_numpy().sum()
    rows = _most_doubtful(judged, seconds * shares[iteration - 1] if iteration <= len(shares) else np.inf)
    asked = hearing.clips.take(rows)
    asked = with_columns(asked, anchor=ask(asked["clip"].to_numpy()).cast(asked["anchor"].type))
    places = np.arange(len(judged))
    places[rows] = len(judged) + np.arange(len(rows))
    settled = _with_verdicts(replace(hearing, clips=asked), settings, once)
    return pa.concat_tables([judged, settled]).take(places)


def _with_verdicts(hearing: Hearing, settings: RefinementSettings, once: Once) -> pa.Table:
    strategy = STRATEGIES[settings.strategy]
    shards = (once(partial(strategy, some, settings)) for some in hearing.batches())
    found = pa.concat_tables([VERDICTS.empty_table(), *shards])
    return with_columns(hearing.clips, **{name: found[name] for name in VERDICTS.names})


def _most_doubtful(judged: pa.Table, seconds: float) -> np.ndarray:
    """Of the clips that were dropped unheard by the anchor, as many as fit in `seconds`."""
    rows = np.flatnonzero(pc.and_(judged["label"].is_null(), judged["anchor"].is_null()))
    rows = rows[np.argsort(-judged["doubt"].to_numpy()[rows], kind="stable")]
    return np.sort(rows[judged["duration"].to_numpy()[rows].cumsum() <= seconds])
