"""The stage that reads the user's corpora."""

import math
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ml.corpora.members import members
from ml.corpora.pool import build_pool, rows_of
from ml.corpora.slices import manifest_columns
from ml.errors import UserError
from ml.files import write_json
from ml.stages.keyed import hours, write_table
from ml.stages.running import Figures, Run, read_figures
from ml.stages.sources import as_clips
from ml.stages.streams import Rows

_ROLES_OF_SPLIT = {"train": ["precise", "weak"], "precise": ["precise"], "dev": ["dev"], "test": ["test"]}
_ROW_GROUP = 1 << 20


def read_corpora(run: Run) -> Figures:
    """Each split also gets files of its own, so that a new test set retrains nothing."""
    data = as_clips(run.settings.data)
    build_pool(data, run.workspace.root, run.out, run.workspace.corpora_cache)
    clips = pq.read_table(run.out / "clips.parquet", columns=["role", "duration"])
    roles = clips["role"]
    for name in ("clips.parquet", "labels.parquet"):
        _write_splits(run.out / name, roles)

    labels = Rows(run.out / "train/labels.parquet", ["text"])
    if not any(pc.any(pc.not_equal(stretch["text"], "")).as_py() for stretch in labels):
        raise UserError(
            "No training clip has a label. Add a transcribed corpus to data.precise in params.yaml."
        )
    weights = {one.name: one.source.weight for one in members(data) if one.source.weight != 1}
    write_json(run.out / "train/weights.json", weights)
    write_json(run.out / "precise/window.json", {"seconds": _longest_to_hear(run)})
    slices = manifest_columns(data, run.out / "clips.parquet", run.workspace.root)
    write_table(slices, run.out / "slices.parquet")
    return {
        **{
            f"{role}_hours": hours(clips.filter(pc.equal(roles, role)))
            for role in pc.unique(roles).to_pylist()
        },
        "clips": len(clips),
        "rejected": pq.read_metadata(run.out / "rejects.parquet").num_rows,
    }


def _write_splits(path: Path, roles: pa.ChunkedArray) -> None:
    """Copies a file of the pool into each split's folder, a row group at a time."""
    schema = pq.read_schema(path)
    for splits in (("train", "dev", "test"), ("precise",)):  # each in one pass
        rows = Rows(path)
        for split in splits:
            own = rows_of(roles, *_ROLES_OF_SPLIT[split])
            (folder := path.with_name(split)).mkdir(exist_ok=True)
            with pq.ParquetWriter(folder / path.name, schema) as writer:
                for first in range(own.start, own.stop, _ROW_GROUP) or [own.start]:
                    writer.write_table(rows.next(min(_ROW_GROUP, own.stop - first)).combine_chunks())


def _longest_to_hear(run: Run) -> int:
    """Of the training clips. It is the same in a pilot, so that a tuned anchor is too."""
    longest = pc.max(pq.read_table(run.out / "train/clips.parquet", columns=["duration"])["duration"]).as_py()
    is_cut = any(source.segment for source in run.settings.data.weak)
    return math.ceil(max(longest, read_figures(run.input("segments"))["max_seconds"] if is_cut else 0))
