"""All the corpora of a workspace as one pool of clips."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ml.corpora import leaks
from ml.corpora.corpus import Corpus, read_usable, total_seconds
from ml.corpora.freshness import sources_changed, sources_state, write_stamp
from ml.corpora.labels import matched_texts, read_labels
from ml.corpora.licences import strictest
from ml.corpora.members import TRAINING_ROLES, Member, members
from ml.corpora.read import index_files
from ml.corpora.releasing import filter_batches
from ml.corpora.rows import BATCH_ROWS, reject, with_columns
from ml.corpora.settings import CorpusSource, DataSettings
from ml.corpora.store import WRITTEN_FROM, load_clips, write_pool
from ml.errors import UserError

__all__ = ["build_pool", "index_files", "load_clips", "sources_changed"]


def build_pool(data: DataSettings, root: Path, out: Path, cache: Path) -> None:
    """Writes the clips, labels, truth, rejects and summary into `out`: the same bytes for the same data."""
    if not data.precise and not data.weak:
        raise UserError("There is no training corpus. Add one to data.precise or data.weak in params.yaml.")
    state = sources_state(data, root)  # taken first, so that an edit during the build is noticed later
    corpora = {
        member: read_usable(member.source, root, cache.resolve(), data, member.role)
        for member in members(data)
    }
    rows = pa.concat_tables(tagged(corpus.clips, member) for member, corpus in corpora.items())
    training_rows = sum(
        len(corpus.clips) for member, corpus in corpora.items() if member.role in TRAINING_ROLES
    )
    kept = np.ones(len(rows), bool)
    kept[:training_rows], left_out, shared = _separate(rows[:training_rows], rows[training_rows:], data)

    durations = rows.select(["corpus", "duration"]).filter(kept)
    summary = {
        "corpora": [summary_of(member, corpus, durations) for member, corpus in corpora.items()],
        "strictest_licence": strictest(corpus.licence for corpus in corpora.values()),
        "leaks": shared,
    }
    rejects = pa.concat_tables([*(tagged(one.rejects, member) for member, one in corpora.items()), left_out])
    audio_stats = pa.concat_tables(corpus.audio_stats for corpus in corpora.values())
    batches = rows.select(WRITTEN_FROM).to_batches(BATCH_ROWS)
    del corpora, rows, durations
    clips = filter_batches(batches, kept)
    write_pool(out, root, clips, _truth(data.truth, clips, root), rejects, summary)
    write_stamp(state, audio_stats, out, cache)


def rows_of(roles: pa.ChunkedArray, *wanted: str) -> slice:
    """A pool lists its roles one after another: precise, weak, dev, test."""
    found = np.flatnonzero(pc.is_in(roles, pa.array(wanted, roles.type)))
    return slice(int(found[0]), int(found[-1]) + 1) if len(found) else slice(0, 0)


def tagged(rows: pa.Table, member: Member) -> pa.Table:
    return with_columns(
        rows,
        key=pc.binary_replace_slice(rows["id"], 0, 0, f"{member.name}/"),
        corpus=pa.repeat(member.name, len(rows)),
        role=pa.repeat(member.role, len(rows)),
    )


def _separate(
    training: pa.Table, held_out: pa.Table, data: DataSettings
) -> tuple[np.ndarray, pa.Table, dict[str, int]]:
    """Which training clips to keep, those that `hold_out` leaves out, and counts of what is still shared."""
    pairs = leaks.shared_audio(training, held_out)
    if len(pairs) and "clips" not in data.hold_out:
        first = pairs.slice(0, 1).to_pylist()[0]
        raise leaks.LeakError(
            f"{pc.count_distinct(pairs['held_out'])} dev or test clips are also in training: "
            f"{held_out['key'][first['held_out']]} is the same audio as "
            f"{training['key'][first['training']]}.\n"
            "Use separate splits, or set data.hold_out to [clips] to leave them out of training."
        )
    shared = {
        "speakers": leaks.shared_speakers(training, held_out),
        "sentences": leaks.shared_sentences(training, held_out),
    }
    leaked = pa.array(np.isin(np.arange(len(training)), pairs["training"].to_numpy()))
    training = reject(training, leaked, "held out: a dev or test set has this audio")
    if "recordings" in data.hold_out:
        training = leaks.without_held_out_recordings(training, held_out)
    for kind, names in shared.items():
        if kind in data.hold_out:
            training = reject(
                training, pc.is_valid(names), f"held out: a dev or test set has this {kind[:-1]}"
            )
    kept = pc.is_null(training["reason"])
    if not pc.any(kept).as_py():
        raise UserError("data.hold_out leaves no training clip. Use dev and test sets apart from training.")
    counts = {
        f"shared_{kind}": pc.count_distinct(names.filter(kept)).as_py() for kind, names in shared.items()
    }
    return np.array(kept, bool), training.filter(pc.invert(kept)), {"clips": 0, **counts}


def _truth(source: CorpusSource | None, clips: pa.Table, root: Path) -> pa.Table:
    if source is None:
        return clips.select(["key", "text"]).slice(0, 0)
    weak = clips[rows_of(clips["role"], "weak")]
    labels = read_labels(source, root, "truth")
    return pa.table({"key": weak["key"], "text": matched_texts(weak, labels, source.path)}).drop_null()


def summary_of(member: Member, corpus: Corpus, clips: pa.Table) -> dict[str, Any]:
    kept = clips.select(["duration"]).filter(pc.equal(clips["corpus"], member.name))
    return {
        "name": member.name,
        "role": member.role,
        "layout": corpus.layout,
        "utterances": len(kept),
        "seconds": total_seconds(kept),
        "rejected": len(corpus.rejects),
        "held_out": len(corpus.clips) - len(kept),
        "licence": corpus.licence,
    }
