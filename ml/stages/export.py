"""A round's labels, for other tools."""

import json
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq

from ml.audio.decode import MIX
from ml.corpora.store import load_clips
from ml.errors import UserError
from ml.files import written_whole
from ml.stages.keyed import lookup
from ml.stages.table import labels_of_round
from ml.stages.workspace import Workspace


def export_labels(workspace: Workspace, iteration: int, out: Path) -> int:
    """Writes a NeMo manifest of the kept clips, and returns their number."""
    if iteration > (rounds := workspace.settings().refinement.rounds):
        raise UserError(f"There is no round {iteration}: refinement.rounds is {rounds}.")
    labels = pq.read_table(workspace.made(labels_of_round(iteration)))
    clips = load_clips(workspace.made("raw_corpora/train"), workspace.root)
    kept = clips.append_column("text", lookup(clips["key"], labels, "text")).filter(
        pc.field("text").is_valid()
    )
    with written_whole(out) as partial, partial.open("w", encoding="utf-8") as manifest:
        for batch in kept.to_batches(max_chunksize=4096):
            for clip in batch.to_pylist():
                row = {
                    "audio_filepath": clip["recording"],
                    "offset": clip["start"],
                    "duration": clip["duration"],
                    "text": clip["text"],
                    "id": clip["key"],
                    "speaker": clip["speaker"],
                    "channel_selector": None if clip["channel"] == MIX else clip["channel"],
                }
                stated = {key: value for key, value in row.items() if value is not None}
                manifest.write(json.dumps(stated, ensure_ascii=False) + "\n")
    return len(kept)
