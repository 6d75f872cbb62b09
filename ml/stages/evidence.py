"""The stage that reports what the rounds did. True labels are read here to measure, and for nothing else."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ml.corpora.rows import with_columns
from ml.files import write_json
from ml.refinement.slices import kept_by_slice, slices_are_kept, slicings, starved
from ml.reports.page import write_refinement_page
from ml.stages.checks import read_ending, write_checks
from ml.stages.keyed import hours, lookup
from ml.stages.names import decisions_of_round
from ml.stages.pool import Split
from ml.stages.running import Figures, Run, read_figures
from ml.text.distance import edit_counts

FORMAT_VERSION = 1
_READ = ["anchor", "distance", "label", "decision", "reason"]
_BINS = 20
_VALUES_OF_A_COLUMN = 12  # its largest, and as many of those that are starved


def report_refinement(run: Run) -> Figures:
    settings, train = run.settings.refinement, Split.of(run, "train")
    truth = lookup(train.clips["key"], pq.read_table(run.input("raw_corpora/truth.parquet")), "text")
    given = lookup(train.clips["key"], train.given_labels(), "text")
    pool = with_columns(
        train.clips.select(["key", "corpus", "role", "duration"]), truth=truth, given=given, label=given
    )
    chosen = int(read_figures(run.input("best_zipformer"))["iteration"])
    rounds, used = [], pool
    for number in range(1, settings.rounds + 1):
        decisions = pq.read_table(run.input(decisions_of_round(number)), columns=_READ)
        if len(decisions):  # or refinement had ended
            was_dropped = pool["label"].is_null() if number > 1 else np.zeros(len(pool), bool)
            pool = with_columns(pool, was_dropped=was_dropped, **{name: decisions[name] for name in _READ})
            rounds.append(_round(run, number, pool))
            used = pool if number == max(chosen, 1) else used

    weak = used.filter(pc.field("role") == "weak")
    share = hours(weak.filter(pc.field("label").is_valid())) / (hours(weak) or 1)
    slices = list(_slices(run, weak, share))
    check = slices_are_kept(
        sorted((one for one in slices if one["starved"]), key=lambda one: one["kept_share"]), share
    )
    write_checks(run.out, slices_are_kept=check)
    ending = read_ending(run.input(f"zipformer_iter{settings.rounds}"))
    report = {
        "format_version": FORMAT_VERSION,
        "synthetic": bool(run.settings.demo),
        "strategy": settings.strategy,
        "threshold": settings.threshold,
        "chosen_iteration": chosen,
        "rounds": rounds,
        "slices": slices,
        "findings": [*([ending] if ending else []), *([] if check.passed else [check.finding])],
    }
    write_json(run.out / "refinement.json", report)
    write_refinement_page(report, run.out)
    return {"kept_share": share, "starved_slices": sum(one["starved"] for one in slices)}


def _round(run: Run, number: int, pool: pa.Table) -> dict[str, Any]:
    figures, distances = read_figures(run.input(f"zipformer_iter{number}")), pool["distance"].drop_null()
    seconds = pool["duration"].filter(pool["distance"].is_valid()).to_numpy()
    histogram, _ = np.histogram(distances.to_numpy().clip(max=1), _BINS, (0, 1), weights=seconds / 3600)
    reasons = pool.group_by(["decision", "reason"], use_threads=False).aggregate([("duration", "sum")])
    return {
        "iteration": number,
        "dev_cer": figures.get(
            "rejected_dev_cer", figures["dev_cer"] if figures["iteration"] == number else None
        ),
        "corpora": [
            _corpus(pool.filter(pc.field("corpus") == name)) for name in pc.unique(pool["corpus"]).to_pylist()
        ],
        "hours_by_distance": histogram.tolist(),
        "reasons": [
            {"decision": row["decision"], "reason": row["reason"], "hours": row["duration_sum"] / 3600}
            for row in reasons.sort_by([("duration_sum", "descending")]).to_pylist()
        ],
    }


def _corpus(clips: pa.Table) -> dict[str, Any]:
    return {
        "name": clips["corpus"][0].as_py(),
        "hours": hours(clips),
        **{
            name: hours(clips.filter(pc.field("decision") == name)) for name in ("kept", "changed", "dropped")
        },
        "regained": hours(clips.filter(pc.field("was_dropped") & pc.field("label").is_valid())),
        "heard_by_anchor": hours(clips.filter(pc.field("anchor").is_valid())),
        "label_cer": _cer(clips, "label"),
    }


def _slices(run: Run, weak: pa.Table, pool_share: float) -> Iterator[dict[str, Any]]:
    dev, columns = Split.of(run, "dev"), pq.read_table(run.input("raw_corpora/slices.parquet"))
    heard = with_columns(
        dev.clips.select(["key", "duration"]),
        truth=dev.references(),
        heard=dev.transcripts(run.input("best_zipformer")),
    )
    names = {name: f"column {name}" for name in columns.column_names[1:]}  # which may be named as ours are
    weak, heard = (
        with_columns(table, **{column: lookup(table["key"], columns, name) for name, column in names.items()})
        for table in (weak, heard)
    )
    checked = weak.filter(pc.field("truth").is_valid())
    for slicing in slicings(names):
        kept = kept_by_slice(weak, slicing)
        worst = starved(kept, pool_share)[:_VALUES_OF_A_COLUMN].to_pylist()
        largest = kept.sort_by([("hours", "descending")])[:_VALUES_OF_A_COLUMN].to_pylist()
        for row in [*largest, *(one for one in worst if one not in largest)]:
            yield row | {
                "starved": row in worst,
                "label_cer": _cer(
                    checked.filter(pc.equal(slicing.of(checked, "truth"), row["slice"])), "label"
                ),
                "dev_cer": _cer(heard.filter(pc.equal(slicing.of(heard, "truth"), row["slice"])), "heard"),
            }


def _cer(clips: pa.Table, column: str) -> float | None:
    """Of the clips that have both this text and a truth."""
    checked = clips.select(["truth", column]).drop_null()
    edits, lengths = edit_counts(checked["truth"], checked[column])
    return float(edits.sum() / lengths.sum()) if lengths.sum() else None
