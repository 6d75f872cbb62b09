"""Runs a strategy over a pool's shards, and asks a lazy anchor where that helps most."""

from collections.abc import Callable, Iterable, Iterator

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
LISTENING = ("vote", "confidence")
"""Those that consult the audio."""

Ask = Callable[[np.ndarray], pa.ChunkedArray]
"""Clips' numbers → the anchor's texts."""

Stream = Callable[[], Iterator[pa.Table]]
"""Gives a table for each shard of the pool, as often as it is called."""

Sitting = Callable[[Iterable[pa.Table]], Stream]
"""Each shard's clips → their `shard_verdicts`."""


def shard_verdicts(hearing: Hearing, settings: RefinementSettings) -> pa.Table:
    """Each verdict, with its `clip` and `duration`, and whether that is dropped `unheard` by the anchor."""
    clips = hearing.clips
    found = STRATEGIES[settings.strategy](hearing, settings) if len(clips) else VERDICTS.empty_table()
    unheard = pc.and_(found["label"].is_null(), clips["anchor"].is_null())
    return with_columns(found, clip=clips["clip"], duration=clips["duration"], unheard=unheard)


def judge(
    shards: Stream, sit: Sitting, settings: RefinementSettings, iteration: int, ask: Ask
) -> Iterator[pa.Table]:
    """Each shard's verdicts, with the `anchor`'s text wherever it was asked just now."""
    first = sit(shards())
    if not settings.lazy_anchor:
        return map(_unasked, first())
    shares = settings.lazy_anchor.first_shares
    asked = _most_doubtful(first(), shares[iteration - 1] if iteration <= len(shares) else np.inf)
    answers = ask(asked).cast(pa.large_string()).combine_chunks()

    def answered(shard: pa.Table) -> pa.Table:
        clips = shard["clip"].to_numpy()
        places = np.searchsorted(asked, clips)
        was_asked = places < np.searchsorted(asked, clips, "right")
        return with_columns(shard.filter(was_asked), anchor=answers.take(places[was_asked]))

    def merged(judged: pa.Table, settled: pa.Table) -> pa.Table:
        places = np.arange(len(judged))
        places[np.searchsorted(judged["clip"], settled["clip"])] = len(judged) + np.arange(len(settled))
        return pa.concat_tables([_unasked(judged), answered(settled)]).take(places)

    return map(merged, first(), sit(map(answered, shards()))())


def _unasked(verdicts: pa.Table) -> pa.Table:
    return with_columns(verdicts, anchor=pa.nulls(len(verdicts), pa.large_string()))


def _most_doubtful(shards: Iterable[pa.Table], share: float) -> np.ndarray:
    """Of the clips that were dropped unheard by the anchor, as many as fit in a share of the judged hours."""
    seconds, parts = 0.0, []
    for verdicts in shards:
        seconds += verdicts["duration"].to_numpy().sum()
        parts.append(verdicts.select(["clip", "duration", "doubt"]).filter(verdicts["unheard"]))
    waiting = pa.concat_tables(parts)
    order = np.argsort(-waiting["doubt"].to_numpy(), kind="stable")
    fits = waiting["duration"].to_numpy()[order].cumsum() <= share * float(seconds)
    return np.sort(waiting["clip"].to_numpy()[order[fits]])
