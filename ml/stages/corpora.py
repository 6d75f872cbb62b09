"""The stage that reads the user's corpora."""

import math

import pyarrow.compute as pc
import pyarrow.parquet as pq

from ml.corpora.members import members
from ml.corpora.pool import build_pool
from ml.corpora.slices import manifest_columns
from ml.errors import UserError
from ml.files import write_json
from ml.stages.keyed import hours, write_table
from ml.stages.running import Figures, Run, read_figures
from ml.stages.sources import as_clips

_ROLES_OF_SPLIT = {"train": ["precise", "weak"], "precise": ["precise"], "dev": ["dev"], "test": ["test"]}


def read_corpora(run: Run) -> Figures:
    """Each split also gets files of its own, so that a new test set retrains nothing."""
    data = as_clips(run.settings.data)
    build_pool(data, run.workspace.root, run.out, run.workspace.corpora_cache)
    tables = {name: pq.read_table(run.out / f"{name}.parquet") for name in ("clips", "labels")}
    roles = tables["clips"]["role"]
    for split, wanted in _ROLES_OF_SPLIT.items():
        (run.out / split).mkdir()
        rows = pc.is_in(roles, pc.cast(wanted, roles.type))
        for name, table in tables.items():
            pq.write_table(table.filter(rows).combine_chunks(), run.out / split / f"{name}.parquet")

    labels = pq.read_table(run.out / "train/labels.parquet")["text"]
    if not pc.any(pc.not_equal(labels, "")).as_py():
        raise UserError(
            "No training clip has a label. Add a transcribed corpus to data.precise in params.yaml."
        )
    weights = {one.name: one.source.weight for one in members(data) if one.source.weight != 1}
    write_json(run.out / "train/weights.json", weights)
    clips = tables["clips"]
    write_json(run.out / "precise/window.json", {"seconds": _longest_to_hear(run)})
    write_table(manifest_columns(data, clips, run.workspace.root), run.out / "slices.parquet")
    return {
        **{
            f"{role}_hours": hours(clips.filter(pc.equal(roles, role)))
            for role in pc.unique(roles).to_pylist()
        },
        "clips": len(clips),
        "rejected": pq.read_metadata(run.out / "rejects.parquet").num_rows,
    }


def _longest_to_hear(run: Run) -> int:
    """Of the training clips. It is the same in a pilot, so that a tuned anchor is too."""
    longest = pc.max(pq.read_table(run.out / "train/clips.parquet", columns=["duration"])["duration"]).as_py()
    is_cut = any(source.segment for source in run.settings.data.weak)
    return math.ceil(max(longest, read_figures(run.input("segments"))["max_seconds"] if is_cut else 0))
