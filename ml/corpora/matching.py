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


def match_rows(clips: pa.Table, labels: pa.Table) -> pa.Array:
    """For each clip, the index of its row in `labels`, or null.

    Rows match by their stretch of audio; failing that by id; failing that where one's id or path
    ends with the other's, without the extension. Each label serves one clip, and nothing
    ambiguous matches.
    """
    found = np.full(len(clips), -1)
    clips, labels = (rows.select(["id", "recording", "start", "channel"]) for rows in (clips, labels))
    by_path = with_columns(clips, id=pc.if_else(pc.equal(clips["start"], 0), clips["recording"], None))
    attempts: list[tuple[pa.Table, _Key]] = [(clips, _stretch), (clips, _id)]
    for named, key in attempts + [(named, tail) for named in (clips, by_path) for tail in _TAILS]:
        free_clips = np.flatnonzero(found < 0)
        free_labels = np.setdiff1d(np.arange(len(labels)), found)
        if not len(free_clips) or not len(free_labels):
            break
        label_keys = key(labels.take(free_labels))
        if label_keys.null_count == len(label_keys):
            continue
        clip_at, label_at = _pair(key(named.take(free_clips)), label_keys)
        clip_at, label_at = free_clips[clip_at], free_labels[label_at]
        if key in _TAILS:
            agree = _folders_agree(_bare_id(named.take(clip_at)), _bare_id(labels.take(label_at)))
            clip_at, label_at = clip_at[agree], label_at[agree]
        found[clip_at] = label_at
    return pa.array(found, mask=found < 0)


def _pair(left: pa.ChunkedArray, right: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the keys that occur exactly once on each side."""
    keys = pa.chunked_array([*left.cast(right.type).chunks, *right.chunks], right.type)
    codes = pc.dictionary_encode(keys.combine_chunks())
    numbers = pc.fill_null(codes.indices, len(codes.dictionary)).to_numpy()
    sides = numbers[: len(left)], numbers[len(left) :]
    once = np.logical_and(*(np.bincount(side, minlength=len(codes.dictionary) + 1) == 1 for side in sides))
    once[-1] = False  # nulls
    left_at, right_at = (np.flatnonzero(once[side]) for side in sides)
    return left_at[np.argsort(sides[0][left_at])], right_at[np.argsort(sides[1][right_at])]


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
