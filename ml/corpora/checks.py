"""Decides which rows are usable. Each row ends with a reason for its rejection, or with none."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ml.audio.decode import MIX
from ml.corpora.channels import split_channels
from ml.corpora.recordings import probe_recordings
from ml.corpora.rows import reject, with_columns
from ml.corpora.settings import ClipLimits, CorpusSource

END_TOLERANCE_SECONDS = 0.25  # manifests round times, and MP3 decoders disagree about padding


def reject_duplicates(rows: pa.Table) -> pa.Table:
    """Keeps the first usable row of each id."""
    ids = pc.if_else(pc.is_null(rows["reason"]), rows["id"], None)
    first = pc.index_in(ids, ids, skip_nulls=True)
    return reject(rows, pc.not_equal(first, pa.array(np.arange(len(rows)))), "duplicate id")


def check_audio(rows: pa.Table, source: CorpusSource, cache: Path) -> tuple[pa.Table, pa.Table]:
    """Adds durations, channels and hashes to the rows. Also returns the files' sizes and mtimes."""
    audio_stats, audio = _probed(rows["recording"], cache)
    if source.channel == "split":
        rows, audio = split_channels(rows, audio)
    rows = reject(rows, pc.is_valid(audio["problem"]), audio["problem"])

    channel = pc.fill_null(rows["channel"], MIX if isinstance(source.channel, str) else source.channel)
    rows = reject(rows, pc.greater_equal(channel, audio["channels"]), "no such channel in the recording")

    left = pc.subtract(audio["seconds"], rows["start"])
    overrun = pc.fill_null(pc.subtract(rows["duration"], left), 0.0)
    outside = pc.or_(pc.less(rows["start"], 0), pc.less_equal(left, 0))
    outside = pc.or_(outside, pc.greater(overrun, END_TOLERANCE_SECONDS))
    if not source.segment:  # or its times may be late, or drift
        rows = reject(rows, outside, "segment outside its recording, or truncated audio")
    rows = reject(rows, pc.less(rows["duration"], 0), "segment ends before it starts")

    # A rejected row keeps the length that it claims, so that lost hours can be counted.
    fitted = (pc.coalesce if source.segment else pc.min_element_wise)(rows["duration"], left)
    rows = with_columns(
        rows,
        duration=pc.if_else(pc.is_null(rows["reason"]), fitted, rows["duration"]),
        channel=pc.if_else(pc.equal(audio["channels"], 1), MIX, channel).cast(pa.int16()),
        file_hash=audio["file_hash"],
        sound_hash=audio["sound_hash"],
        recording_seconds=audio["seconds"],
        mixing=audio["mixing"],
    )
    return rows, audio_stats


def _probed(recordings: pa.ChunkedArray, cache: Path) -> tuple[pa.Table, pa.Table]:
    """The stats of each distinct recording, and a probe for each row."""
    chunks = pc.dictionary_encode(recordings).chunks  # they all have one dictionary
    stats, probes = probe_recordings(chunks[0].dictionary if chunks else pa.array([], recordings.type), cache)
    return stats, probes.take(pa.chunked_array([chunk.indices for chunk in chunks], pa.int32()))


def check_lengths(rows: pa.Table, limits: ClipLimits) -> pa.Table:
    seconds = rows["duration"]
    longest, shortest = limits.max_clip_seconds, limits.min_clip_seconds
    rows = reject(rows, pc.greater(seconds, longest), f"too long: over the limit of {longest:g} s")
    characters = pc.subtract(pc.utf8_length(rows["text"]), pc.count_substring(rows["text"], " "))
    crowded = pc.greater(characters, pc.multiply(seconds, limits.max_chars_per_second))
    rows = reject(
        rows, crowded, f"too short for its text: over {limits.max_chars_per_second:g} characters a second"
    )
    return reject(rows, pc.less(seconds, shortest), f"too short: under {shortest:g} s")


def check_labels(rows: pa.Table, source: CorpusSource, required: bool) -> pa.Table:
    if not source.empty_is_silence:
        texts = pa.chunked_array(map(_null_if_blank, rows["text"].chunks), rows["text"].type)
        rows = with_columns(rows, text=texts)
    return reject(rows, pc.is_null(rows["text"]), "no transcript") if required else rows


def _null_if_blank(texts: pa.Array) -> pa.Array:
    blank = pc.or_(pc.utf8_is_space(texts), pc.equal(texts, ""))
    return pc.if_else(blank, None, texts) if blank.true_count else texts
