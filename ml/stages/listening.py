"""The stage that writes a page on which to listen to what refinement did."""

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ml.audio.clips import read_clips
from ml.corpora.store import load_clips
from ml.reports.listening import write_listening
from ml.stages.names import decisions_of_round
from ml.stages.running import Figures, Run

_SAMPLED_CLIPS = {"changed": 30, "dropped": 20, "kept": 10}


def write_listening_page(run: Run) -> Figures:
    """Of the last round that judged anything."""
    paths = {n: run.input(decisions_of_round(n)) for n in range(1, run.settings.refinement.rounds + 1)}
    number = max(n for n, path in paths.items() if pq.read_metadata(path).num_rows)
    decisions, rng = pq.read_table(paths[number]), np.random.default_rng(run.settings.seed)
    clips = load_clips(run.input("raw_corpora/train"), run.workspace.root)
    judged = pc.or_(pc.equal(clips["role"], "weak"), pc.not_equal(decisions["decision"], "kept"))
    groups = {}
    for decision, most in _SAMPLED_CLIPS.items():
        rows = np.flatnonzero(pc.and_(judged, pc.equal(decisions["decision"], decision)))
        sample = np.sort(rng.choice(rows, min(most, len(rows)), replace=False))
        groups[decision] = list(
            zip(decisions.take(sample).to_pylist(), read_clips(clips.take(sample)), strict=True)
        )
    write_listening(number, groups, run.out / "listen.html")
    return {"clips": sum(map(len, groups.values()))}
