"""The stage that lists the long recordings with their text, and the clips from which the aligner learns."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ml.corpora.checks import check_lengths
from ml.corpora.corpus import read_usable
from ml.corpora.freshness import sources_state, write_stamp
from ml.corpora.members import TRAINING_ROLES, members
from ml.corpora.pool import summary_of, tagged
from ml.corpora.rows import with_columns
from ml.corpora.settings import DataSettings
from ml.corpora.store import relative, write_pool
from ml.files import digest, write_json
from ml.stages.keyed import write_table
from ml.stages.running import Figures, Run
from ml.stages.sources import sampled

_COLUMNS = "corpus role id recording channel start duration text speaker file_hash recording_seconds held_out"


def list_recordings(run: Run) -> Figures:
    """A recording of which dev or test has any part goes no further, not even to the aligner."""
    data, root = sampled(run.settings.data), run.workspace.root
    state, cache = sources_state(data, root), run.workspace.corpora_cache.resolve()
    corpora = {
        one: read_usable(one.source, root, cache, data, one.role)
        for one in members(data)
        if one.source.segment or one.role != "weak"
    }
    rows = pa.concat_tables(tagged(corpus.clips, one) for one, corpus in corpora.items())
    rejects = pa.concat_tables(tagged(corpus.rejects, one) for one, corpus in corpora.items())
    measures = pc.invert(pc.is_in(rows["role"], pa.array(TRAINING_ROLES)))
    shared = pc.is_in(rows["sound_hash"], rows["sound_hash"].filter(measures))
    rows = with_columns(rows, held_out=pc.and_not(shared, measures))

    summaries = [summary_of(one, corpus, rows) for one, corpus in corpora.items() if one.source.segment]
    long = rows.filter(pc.field("corpus").isin([summary["name"] for summary in summaries]))
    _write(long, root, run.out / "long.parquet")
    _write(rows.filter(measures), root, run.out / "held_out.parquet")
    write_json(run.out / "needs.json", {"aligner": long["text"].null_count < len(long)})
    # The stamp knows only the pool's own files, so they name the others.
    summary = {"corpora": summaries, "others": digest([run.out])}
    clips = _for_the_aligner(rows, data)
    write_pool(run.out, root, clips, clips.select(["key", "text"])[:0], rejects, summary)
    stats = pa.concat_tables(corpus.audio_stats for corpus in corpora.values())
    write_stamp(state, stats, run.out, run.workspace.recordings_cache)
    return {"recordings": pc.count_distinct(long["recording"]).as_py(), "rejected": len(rejects)}


def _for_the_aligner(rows: pa.Table, data: DataSettings) -> pa.Table:
    """Precise and dev rows that are clips already, and checked cues at the times that they state."""
    rows = check_lengths(rows.filter(pc.field("role").isin(["precise", "dev"]) & ~pc.field("held_out")), data)
    inside = pc.field("start") + pc.field("duration") <= pc.field("recording_seconds") + 1e-6
    return rows.filter(pc.field("reason").is_null() & inside & (pc.field("start") >= 0))


def _write(rows: pa.Table, root: Path, path: Path) -> None:
    write_table(
        with_columns(rows, recording=relative(rows["recording"], root)).select(_COLUMNS.split()), path
    )
