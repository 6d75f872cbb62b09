"""Divides checked clips into precise, dev and test, so that no recording or speaker is in two of them."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ml.corpora.sampling import drawn
from ml.errors import UserError

By = Literal["speaker", "recording"]

MAX_HELD_OUT_HOURS = 10  # of each set: more would tell two models apart no better, and be missed in training


def divide(clips: pa.Table, shares: dict[str, float], by: By | None, seed: int) -> tuple[np.ndarray, By]:
    """Each clip's set: one of `shares`, or "precise". Without `by`, it is by speaker where that can be."""
    if by == "speaker" and clips["speaker"].null_count:
        raise UserError(
            f"{clips['speaker'].null_count} of {len(clips)} clips name no speaker. Use --by recording."
        )
    if by is None:
        named = clips["speaker"].null_count < len(clips)
        by = "speaker" if named and _groups(clips, "speaker").max() >= len(shares) else "recording"
    groups = _groups(clips, by)
    if (count := int(groups.max()) + 1) <= len(shares):
        raise UserError(
            f"By {by}, the checked data falls into {count} part{'s' * (count > 1)}, and {len(shares) + 1} "
            f"sets need one each. Add {by}s, or name a dev set of your own with --dev."
        )
    seconds = np.bincount(groups, clips["duration"].to_numpy())
    names = clips["sound_hash"].take(np.unique(groups, return_index=True)[1]).to_pylist()
    waiting = sorted(range(count), key=lambda group: drawn(names[group], seed))
    waiting.remove(int(seconds.argmax()))  # the largest always trains
    sets = np.full(count, "precise", object)
    for number, (name, share) in enumerate(shares.items(), 1):
        wanted = min(share * seconds.sum(), 3600 * MAX_HELD_OUT_HOURS)
        sets[_nearest_to(wanted, waiting[: len(waiting) - (len(shares) - number)], seconds)] = name
        waiting = [group for group in waiting if sets[group] == "precise"]
    return sets[groups], by


def _groups(clips: pa.Table, by: By) -> np.ndarray:
    """Clips that share a recording's samples, or a speaker, directly or through others, are one group."""
    columns = ["sound_hash", *(["speaker"] if by == "speaker" else [])]
    rows = np.arange(len(clips))
    firsts = [pc.index_in(clips[name], clips[name], skip_nulls=True) for name in columns]
    linked = np.concatenate([pc.coalesce(first, pa.array(rows)).to_numpy() for first in firsts])
    links = coo_array((np.ones(len(linked)), (np.tile(rows, len(columns)), linked)), (len(rows), len(rows)))
    groups: np.ndarray = connected_components(links, directed=False)[1]
    return groups


def _nearest_to(wanted: float, groups: list[int], seconds: np.ndarray) -> list[int]:
    """Takes each that brings the total closer, and at least one."""
    taken = []
    for group in groups:
        if seconds[group] < 2 * wanted:
            taken.append(group)
            wanted -= seconds[group]
    return taken or [min(groups, key=seconds.__getitem__)]
