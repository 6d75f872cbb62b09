"""The stage that judges every clip's label in each round. It holds a shard of the pool at a time."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ml.audio.shelf import Shelf
from ml.corpora.rows import with_columns
from ml.files import read_json
from ml.refinement.decisions import DECISIONS, decide, reasons_to_drop
from ml.refinement.guards import Check, keeps_enough
from ml.refinement.strategies import LISTENING, judge
from ml.stages.checks import read_ending, write_checks, write_ending
from ml.stages.judging import Judging, sit
from ml.stages.keyed import write_table
from ml.stages.names import decisions_of_round
from ml.stages.pool import Split, write_labels_after
from ml.stages.running import Figures, Run, read_figures
from ml.stages.streams import TEXTS, Rows, table_writer
from ml.text.words import Equivalents

_TIMES_LONGER = 10  # than a shard that is transcribed, since a verdict costs far less


def refine_labels(run: Run, iteration: int) -> Figures:
    """Judges the whole pool again, whatever became of a clip before."""
    settings, train = run.settings.refinement, Split.of(run, "train")
    teacher = run.input(f"zipformer_iter{iteration - 1}")
    if cause := read_ending(teacher):
        return _pass_through(run, train, int(read_figures(teacher)["iteration"]), cause)

    corrections = pq.read_table(run.input("review/corrections.parquet"))
    cuts = run.workers.cut(train.seconds, _TIMES_LONGER)
    pool = partial(_pool, train, iteration, cuts, train.heard(teacher))
    filterbanks, reader = train.audio() if settings.strategy in LISTENING else (None, None)

    def open_clips() -> Iterator[pa.Table]:
        read = reader() if reader else None
        for clips in pool():
            is_open = pc.or_(pc.equal(clips["role"], "weak"), settings.relabel_precise)
            clips = clips.filter(pc.and_not(is_open, pc.is_in(clips["key"], corrections["key"])))
            if read:
                audio = read(clips["clip"].to_numpy())
                clips = with_columns(clips, **{name: audio[name] for name in audio.column_names})
            yield clips

    def ask(rows: np.ndarray) -> pa.ChunkedArray:
        return train.take(rows).transcripts(run.input("anchor_model"))

    sitting = partial(sit, run, _job(run, iteration, filterbanks), len(cuts))
    verdicts = judge(open_clips, sitting, settings, iteration, ask)
    is_kept, is_heard, drops = np.empty(len(train), bool), np.empty(len(train), bool), Counter[str]()
    with (
        table_writer(run.out / "decisions.parquet", DECISIONS) as add_decisions,
        table_writer(run.out / "labels.parquet", TEXTS) as add_labels,
    ):
        for cut, clips, judged in zip(cuts, pool(), verdicts, strict=True):
            add_decisions(decisions := decide(clips, judged, corrections))
            add_labels(pa.table({"key": decisions["key"], "text": decisions["label"]}).drop_null())
            is_kept[cut], is_heard[cut] = decisions["label"].is_valid(), decisions["anchor"].is_valid()
            drops += reasons_to_drop(decisions)

    figures = _kept(train, is_kept) | {"anchor_hours": float(train.seconds[is_heard].sum()) / 3600}
    commonest = max(drops, key=drops.__getitem__, default=None)
    check = keeps_enough(figures["kept_share"], commonest, settings.guards)
    if not is_kept.any():
        check = Check(False, f"It keeps no clip at all. Most often, {commonest}.")
    ends = not is_kept.any() or (not check.passed and settings.guards.end_refinement)
    write_checks(run.out, keeps_enough=check)
    write_ending(run.out, f"Round {iteration} ended refinement. {check.finding}" if ends else None)
    return figures


def _pool(
    train: Split, iteration: int, cuts: list[slice], heard: Callable[[np.ndarray], pa.ChunkedArray]
) -> Iterator[pa.Table]:
    """Each shard's clips, with all that has been written of them."""
    run, read, given = train.run, train.reader(["key", "role", "duration"]), Rows(train.given_labels)
    anchor = Rows(run.input("anchor_transcripts/transcripts.parquet"))
    earlier = None
    if iteration > 1 and run.settings.refinement.lazy_anchor:  # what it was asked in earlier rounds
        earlier = Rows(run.input(decisions_of_round(iteration - 1)), ["key", "anchor"])
    for cut in cuts:
        clips = read(numbers := np.arange(cut.start, cut.stop))
        keys = clips["key"]
        anchors = anchor.texts(keys)
        if earlier:
            anchors = pc.coalesce(anchors, earlier.matching(keys)["anchor"])
        yield with_columns(
            clips, clip=numbers, given=given.texts(keys), zipformer=heard(numbers), anchor=anchors
        )


def _job(run: Run, iteration: int, filterbanks: Shelf | None) -> Judging:
    settings, teacher = run.settings.refinement, run.input(f"zipformer_iter{iteration - 1}")
    reads_numbers = settings.read_numbers and run.settings.language == "th"
    equivalents = Equivalents(read_json(run.input("review/spellings.json")), reads_numbers)
    anchor_cer = read_json(run.input("anchor_transcripts/trust.json"))["dev_cer"]
    return Judging(settings, teacher, filterbanks, equivalents, anchor_cer, read_figures(teacher)["dev_cer"])


def _pass_through(run: Run, train: Split, last_good: int, cause: str) -> Figures:
    """Nothing is judged, so the table of decisions has no rows."""
    write_labels_after(run, last_good, run.out / "labels.parquet")
    write_table(DECISIONS.empty_table(), run.out / "decisions.parquet")
    write_checks(run.out, keeps_enough=Check(True, f"It passes round {last_good} through. {cause}"))
    write_ending(run.out, cause)
    return _kept(train, np.concatenate([one.is_valid() for one in train.texts(run.out / "labels.parquet")]))


def _kept(train: Split, is_kept: np.ndarray) -> Figures:
    seconds, is_weak = train.seconds, train.has("role", "weak")
    return {
        "kept_share": float(seconds[is_kept & is_weak].sum() / seconds[is_weak].sum())
        if is_weak.any()
        else 1.0,
        "kept_clips": int(is_kept.sum()),
        "kept_hours": float(seconds[is_kept].sum()) / 3600,
    }
