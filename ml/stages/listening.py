"""The stage that writes a page on which to listen to what refinement did."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ml.audio.clips import read_clips
from ml.corpora.store import clips_file, with_full_paths
from ml.reports.listening import write_listening
from ml.stages.names import decisions_of_round
from ml.stages.running import Figures, Run
from ml.stages.streams import Rows

_SAMPLED_CLIPS = {"changed": 30, "dropped": 20, "kept": 10}


def write_listening_page(run: Run) -> Figures:
    """Of the last round that judged anything."""
    paths = {n: run.input(decisions_of_round(n)) for n in range(1, run.settings.refinement.rounds + 1)}
    number = max(n for n, path in paths.items() if pq.read_metadata(path).num_rows)
    clips, rng = clips_file(run.input("raw_corpora/train")), np.random.default_rng(run.settings.seed)
    kinds = pa.array(list(_SAMPLED_CLIPS))
    stretches = zip(Rows(clips, ["role"]), Rows(paths[number], ["decision"]), strict=True)
    judged = np.concatenate([_kind_if_judged(*stretch, kinds) for stretch in stretches])
    samples = {}
    for kind, (decision, most) in enumerate(_SAMPLED_CLIPS.items()):
        rows = np.flatnonzero(judged == kind)
        samples[decision] = np.sort(rng.choice(rows, min(most, len(rows)), replace=False))
    rows = np.sort(np.concatenate([*samples.values()]))
    audio = read_clips(with_full_paths(Rows(clips).take(rows), run.workspace.root))
    found = dict(zip(rows, zip(Rows(paths[number]).take(rows).to_pylist(), audio, strict=True), strict=True))
    groups = {decision: [found[row] for row in sample] for decision, sample in samples.items()}
    write_listening(number, groups, run.out / "listen.html")
    return {"clips": sum(map(len, groups.values()))}


def _kind_if_judged(clips: pa.Table, decisions: pa.Table, kinds: pa.Array) -> np.ndarray:
    """The place of each clip's decision among `kinds`, or -1 for a precise label that stayed."""
    judged = pc.or_(pc.equal(clips["role"], "weak"), pc.not_equal(decisions["decision"], "kept"))
    return np.array(pc.if_else(judged, pc.index_in(decisions["decision"], kinds), -1), np.int8)
