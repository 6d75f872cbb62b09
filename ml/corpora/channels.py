"""Makes each side of a call a speaker of its own."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ml.audio.probe import CANCEL, DIFFER
from ml.corpora.rows import with_columns


def split_channels(rows: pa.Table, audio: pa.Table) -> tuple[pa.Table, pa.Table]:
    """A row for each channel where they differ, with the probe of each row's recording.

    A label would fit neither side alone, so its row stays mixed. Of channels that cancel, the first is heard.
    """
    free = np.array(rows["channel"].is_null())
    differ, cancel = (np.array(pc.equal(audio["mixing"], how).fill_null(False)) for how in (DIFFER, CANCEL))
    unlabelled = np.array(pc.equal(pc.utf8_trim_whitespace(rows["text"]), "").fill_null(True))
    split = free & differ & unlabelled
    counts = np.where(split, audio["channels"].fill_null(1).to_numpy(), 1)
    places = np.repeat(np.arange(len(rows)), counts)
    sides = pa.array(np.arange(len(places)) - np.repeat(counts.cumsum() - counts, counts), pa.int16())
    rows, audio = rows.take(places), audio.take(places)

    def of_side(names: pa.ChunkedArray) -> pa.ChunkedArray:
        parts = (pc.cast(part, pa.large_string()) for part in (names, sides, "#"))
        return pc.binary_join_element_wise(*parts)

    return with_columns(
        rows,
        id=pc.if_else(split[places], of_side(rows["id"]), rows["id"]),
        speaker=pc.if_else(split[places], of_side(pc.coalesce(rows["speaker"], rows["id"])), rows["speaker"]),
        channel=pc.if_else((split | (free & cancel))[places], sides, rows["channel"]),
    ), audio
