"""Pairs clips with labels that come from elsewhere: an overlay, a truth, or a system's output."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ml.corpora.paths import AUDIO_SUFFIX
from ml.corpora.rows import values, with_columns

_Key: TypeAlias = Callable[[pa.Table], pa.ChunkedArray]
_Naming: TypeAlias = Callable[[pa.Table], pa.Table]

_STRETCH_ROWS = 65_536


def match_rows(clips: pa.Table, labels: pa.Table) -> pa.Array:
    """For each clip, the index of its row in `labels`, or null.

    Rows match by their stretch of audio; failing that by id; failing that where one's id or path
    ends with the other's, without the extension. Each label serves one clip, and nothing
    ambiguous matches.
    """
    found, is_free = np.full(len(clips), -1), np.ones(len(labels), bool)
    clips, labels = (rows.select(["id", "recording", "start", "channel"]) for rows in (clips, labels))
    attempts: list[tuple[_Naming, _Key]] = [(_as_they_are, _stretch), (_as_they_are, _id)]
    for named, key in attempts + [(named, tail) for named in (_as_they_are, _by_path) for tail in _TAILS]:
        if not (found < 0).any() or not is_free.any():
            break
        label_keys = _keys(labels, is_free, _as_they_are, key)
        if label_keys.null_count == len(label_keys):
            continue
        clip_at, label_at = _pair(_keys(clips, found < 0, named, key), label_keys)
        clip_at, label_at = np.flatnonzero(found < 0)[clip_at], np.flatnonzero(is_free)[label_at]
        if key in _TAILS and len(clip_at):
            ids = _keys(clips, np.bincount(clip_at, minlength=len(clips)) > 0, named, _bare_id)
            agree = _folders_agree(ids, _bare_id(labels.select(["id"]).take(label_at)))
            clip_at, label_at = clip_at[agree], label_at[agree]
        found[clip_at], is_free[label_at] = label_at, False
    return pa.array(found, mask=found < 0)


def _keys(rows: pa.Table, chosen: np.ndarray, named: _Naming, key: _Key) -> pa.ChunkedArray:
    """Made a stretch at a time, so that no other column is copied whole."""
    starts = range(0, len(rows), _STRETCH_ROWS)
    parts = (rows[at : at + _STRETCH_ROWS].filter(chosen[at : at + _STRETCH_ROWS]) for at in starts)
    chunks = [chunk for part in parts for chunk in key(named(part)).cast(pa.large_string()).chunks]
    return pa.chunked_array(chunks, pa.large_string())


def _pair(left: pa.ChunkedArray, right: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the keys that occur exactly once on each side. Those on the left ascend."""
    firsts = [
        pc.index_in(side, right, skip_nulls=True).fill_null(len(right)).to_numpy() for side in (left, right)
    ]
    once = np.logical_and(*(np.bincount(side, minlength=len(right) + 1) == 1 for side in firsts))
    once[-1] = False  # nulls, and what the right lacks
    left_at = np.flatnonzero(once[firsts[0]])
    return left_at, firsts[0][left_at]


def _as_they_are(rows: pa.Table) -> pa.Table:
    return rows


def _by_path(rows: pa.Table) -> pa.Table:
    return with_columns(rows, id=pc.if_else(pc.equal(rows["start"], 0), rows["recording"], None))


def _stretch(rows: pa.Table) -> pa.ChunkedArray:
    start_ms = pc.round(pc.multiply(rows["start"], 1000))
    channel = pc.max_element_wise(rows["channel"], 0)
    parts = (rows["recording"], start_ms, channel, "\n")
    return pc.binary_join_element_wise(*(pc.cast(part, pa.large_string()) for part in parts))


def _id(rows: pa.Table) -> pa.ChunkedArray:
    return rows["id"]


def _bare_id(rows: pa.Table) -> pa.ChunkedArray:
    return pc.replace_substring_regex(rows["id"], AUDIO_SUFFIX, "")


def _tail(rows: pa.Table, parts: int) -> pa.ChunkedArray:
    return pc.replace_substring_regex(_bare_id(rows), rf"^.*/((?:[^/]*/){{{parts - 1}}}[^/]*)$", r"\1")


# Folders tell apart files of the same name, such as each speaker's `001.wav`.
_TAILS = tuple(partial(_tail, parts=parts) for parts in (1, 2, 3, 4))


def _folders_agree(left: pa.ChunkedArray, right: pa.ChunkedArray) -> np.ndarray:
    pairs = zip(values(left), values(right), strict=True)
    return np.fromiter((a == b or a.endswith(f"/{b}") or b.endswith(f"/{a}") for a, b in pairs), bool)
