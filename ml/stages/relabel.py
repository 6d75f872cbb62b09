"""The stage that judges every clip's label in each round."""

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import torch

from ml.corpora.rows import with_columns
from ml.files import read_json
from ml.models.transcriber import BATCH_SECONDS
from ml.refinement.decisions import DECISIONS, commonest_drop, decide
from ml.refinement.guards import Check, keeps_enough
from ml.refinement.hearing import Hearing, Scorer
from ml.refinement.strategies import judge
from ml.sealed import sound_files, written_sealed
from ml.stages.checks import read_ending, write_checks, write_ending
from ml.stages.keyed import hours, lookup, write_table
from ml.stages.names import decisions_of_round
from ml.stages.pool import Split, labels_after
from ml.stages.running import Figures, Run, read_figures
from ml.text.words import Equivalents
from ml.training.batching import duration_batches
from ml.zipformer.recogniser import ZipformerRecogniser


def refine_labels(run: Run, iteration: int) -> Figures:
    """Judges the whole pool again, whatever became of a clip before."""
    settings, train = run.settings.refinement, Split.of(run, "train")
    teacher = run.input(f"zipformer_iter{iteration - 1}")
    if cause := read_ending(teacher):
        return _pass_through(run, train, int(read_figures(teacher)["iteration"]), cause)

    hearing = _hearing(run, train, iteration)
    corrections = pq.read_table(run.input("review/corrections.parquet"))
    is_open = pc.or_(pc.equal(train.clips["role"], "weak"), settings.relabel_precise)
    is_judged = pc.and_not(is_open, pc.is_in(train.clips["key"], corrections["key"]))

    def ask(rows: np.ndarray) -> pa.ChunkedArray:
        return train.take(rows).transcripts(run.input("anchor_model"))

    judged = judge(hearing.take(np.flatnonzero(is_judged)), settings, iteration, ask, partial(_once, run))
    decisions = decide(with_columns(hearing.clips, key=train.clips["key"]), judged, corrections)
    write_table(decisions, run.out / "decisions.parquet")
    labels = pa.table({"key": decisions["key"], "text": decisions["label"]}).drop_null()
    write_table(labels, run.out / "labels.parquet")

    figures = _kept(train, labels) | {
        "anchor_hours": hours(train.clips.filter(decisions["anchor"].is_valid()))
    }
    check = keeps_enough(figures["kept_share"], commonest_drop(decisions), settings.guards)
    if not len(labels):
        check = Check(False, f"It keeps no clip at all. Most often, {commonest_drop(decisions)}.")
    ends = not len(labels) or (not check.passed and settings.guards.end_refinement)
    write_checks(run.out, keeps_enough=check)
    write_ending(run.out, f"Round {iteration} ended refinement. {check.finding}" if ends else None)
    return figures


def _hearing(run: Run, train: Split, iteration: int) -> Hearing:
    keys, teacher = train.clips["key"], run.input(f"zipformer_iter{iteration - 1}")
    anchor = lookup(keys, pq.read_table(run.input("anchor_transcripts/transcripts.parquet")), "text")
    if iteration > 1:  # what a lazy anchor was asked in earlier rounds
        earlier = pq.read_table(run.input(decisions_of_round(iteration - 1)), columns=["key", "anchor"])
        anchor = pc.coalesce(anchor, lookup(keys, earlier, "anchor"))
    clips = {
        "clip": np.arange(len(keys)),
        "duration": train.clips["duration"],
        "given": lookup(keys, train.given_labels(), "text"),
        "zipformer": train.transcripts(teacher),
        "anchor": anchor,
    }
    zipformer, speech = ZipformerRecogniser.load(teacher), cache(train.speech)

    @torch.no_grad()
    def scorers(rows: np.ndarray) -> Iterator[tuple[int, Scorer]]:
        for batch in duration_batches(speech().take(rows).seconds, BATCH_SECONDS):
            for place, frames in zip(batch, zipformer.encode(speech().take(rows[batch])).rows(), strict=True):
                yield int(place), partial(zipformer.log_likelihoods, frames)

    reads_numbers = run.settings.refinement.read_numbers and run.settings.language == "th"
    equivalents = Equivalents(read_json(run.input("review/spellings.json")), reads_numbers)
    anchor_cer = read_json(run.input("anchor_transcripts/trust.json"))["dev_cer"]
    return Hearing(pa.table(clips), scorers, equivalents, anchor_cer, read_figures(teacher)["dev_cer"])


def _once(run: Run, judge_shard: Callable[[], pa.Table]) -> pa.Table:
    if not run.partial_work:
        return judge_shard()
    folder = run.partial_work.next_folder()
    if not sound_files(folder, ".parquet"):
        with written_sealed(folder, ".parquet") as file:
            pq.write_table(judge_shard(), file)
    return pq.read_table(sound_files(folder, ".parquet")[0])


def _pass_through(run: Run, train: Split, last_good: int, cause: str) -> Figures:
    """Nothing is judged, so the table of decisions has no rows."""
    write_table(labels_after(run, last_good), run.out / "labels.parquet")
    write_table(DECISIONS.empty_table(), run.out / "decisions.parquet")
    write_checks(run.out, keeps_enough=Check(True, f"It passes round {last_good} through. {cause}"))
    write_ending(run.out, cause)
    return _kept(train, pq.read_table(run.out / "labels.parquet"))


def _kept(train: Split, labels: pa.Table) -> Figures:
    is_weak = pc.field("role") == "weak"
    kept = train.clips.filter(pc.is_in(train.clips["key"], labels["key"]))
    weak_hours = hours(train.clips.filter(is_weak))
    return {
        "kept_share": hours(kept.filter(is_weak)) / weak_hours if weak_hours else 1.0,
        "kept_clips": len(kept),
        "kept_hours": hours(kept),
    }
