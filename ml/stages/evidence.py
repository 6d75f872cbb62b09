"""The stage that reports what the rounds did. True labels are read here to measure, and for nothing else."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ml.corpora.rows import with_columns
from ml.corpora.store import clips_file
from ml.files import write_json
from ml.refinement.slices import Slicing, kept_shares, slice_hours, slices_are_kept, slicings, starved
from ml.refinement.tallies import Tally, summed
from ml.reports.page import write_refinement_page
from ml.stages.checks import read_ending, write_checks
from ml.stages.names import decisions_of_round
from ml.stages.pool import Split
from ml.stages.running import Figures, Run, read_figures
from ml.stages.streams import Rows
from ml.text.distance import edit_counts

FORMAT_VERSION = 1
_READ = ["anchor", "distance", "label", "decision", "reason"]
_BINS = 20
_VALUES_OF_A_COLUMN = 12  # its largest, and as many of those that are starved


def report_refinement(run: Run) -> Figures:
    settings = run.settings.refinement
    chosen = int(read_figures(run.input("best_zipformer"))["iteration"])
    paths = {number: run.input(decisions_of_round(number)) for number in range(1, settings.rounds + 1)}
    rounds = [_Round(number, Rows(path, _READ)) for number, path in paths.items() if Rows(path).count]
    columns = Rows(run.input("raw_corpora/slices.parquet"))  # the training clips', then dev's
    names = pq.read_schema(run.input("raw_corpora/slices.parquet")).names[1:]
    slices = _Slices({name: f"column {name}" for name in names})  # which may be named as ours are
    for pool in _pool(run):
        pool = slices.with_values(pool, columns)
        for one in rounds:
            pool = one.add(pool)
            if one.number == max(chosen, 1):
                slices.add(pool.filter(pc.equal(pool["role"], "weak")))

    share = slices.kept_seconds / (slices.seconds or 1)
    found = list(slices.rows(slices.with_values(_dev(run), columns), share))
    check = slices_are_kept(
        sorted((one for one in found if one["starved"]), key=lambda one: one["kept_share"]), share
    )
    write_checks(run.out, slices_are_kept=check)
    ending = read_ending(run.input(f"zipformer_iter{settings.rounds}"))
    report = {
        "format_version": FORMAT_VERSION,
        "synthetic": bool(run.settings.demo),
        "strategy": settings.strategy,
        "threshold": settings.threshold,
        "chosen_iteration": chosen,
        "rounds": [one.summary(read_figures(run.input(f"zipformer_iter{one.number}"))) for one in rounds],
        "slices": found,
        "findings": [*([ending] if ending else []), *([] if check.passed else [check.finding])],
    }
    write_json(run.out / "refinement.json", report)
    write_refinement_page(report, run.out)
    return {"kept_share": share, "starved_slices": sum(one["starved"] for one in found)}


def _pool(run: Run) -> Iterator[pa.Table]:
    train = Split.of(run, "train")
    given, truth = Rows(train.given_labels), Rows(run.input("raw_corpora/truth.parquet"))
    for clips in Rows(clips_file(train.folder), ["key", "corpus", "role", "duration"]):
        yield with_columns(clips, given=given.texts(clips["key"]), truth=truth.texts(clips["key"]))


def _dev(run: Run) -> pa.Table:
    dev = Split.of(run, "dev")
    heard = dev.transcripts(run.input("best_zipformer"))
    return _scored(with_columns(dev.clips.select(["key", "duration"]), truth=dev.references(), label=heard))


class _Round:
    def __init__(self, number: int, decisions: Rows) -> None:
        self.number, self.decisions = number, decisions
        self.tally, self.hours_by_distance = Tally("corpus", "decision", "reason"), np.zeros(_BINS)

    def add(self, pool: pa.Table) -> pa.Table:
        """Takes the pool's next clips as the last round left them, and returns them as this one did."""
        was_dropped = np.array(pool["label"].is_null()) if self.number > 1 else False
        decisions, hours = self.decisions.next(len(pool)), pool["duration"].to_numpy() / 3600
        pool = _scored(with_columns(pool, **{name: decisions[name] for name in _READ}))
        sums = with_columns(
            pool.select([*self.tally.keys, "edits", "characters"]),
            hours=hours,
            regained=hours * (was_dropped & np.array(pool["label"].is_valid())),
            heard_by_anchor=hours * np.array(pool["anchor"].is_valid()),
        )
        self.tally.add(sums)
        distances, judged = pool["distance"].drop_null().to_numpy(), np.array(pool["distance"].is_valid())
        self.hours_by_distance += np.histogram(distances.clip(max=1), _BINS, (0, 1), weights=hours[judged])[0]
        return pool

    def summary(self, figures: Figures) -> dict[str, Any]:
        total = self.tally.total()
        reasons = summed(total.select(["decision", "reason", "hours"]), ["decision", "reason"])
        own_cer = figures["dev_cer"] if figures["iteration"] == self.number else None
        return {
            "iteration": self.number,
            "dev_cer": figures.get("rejected_dev_cer", own_cer),
            "corpora": [
                _corpus(total.filter(pc.field("corpus") == name))
                for name in pc.unique(total["corpus"]).to_pylist()
            ],
            "hours_by_distance": self.hours_by_distance.tolist(),
            "reasons": reasons.sort_by([("hours", "descending")]).to_pylist(),
        }


class _Slices:
    """Of the weak clips. `names` maps the user's name for each column to ours."""

    def __init__(self, names: Mapping[str, str]) -> None:
        self.names, self.seconds, self.kept_seconds = names, 0.0, 0.0
        self.tallies = {slicing: (Tally("slice"), Tally("slice")) for slicing in slicings(dict(names))}

    def with_values(self, clips: pa.Table, columns: Rows) -> pa.Table:
        values = columns.matching(clips["key"])
        return with_columns(clips, **{ours: values[name] for name, ours in self.names.items()})

    def add(self, weak: pa.Table) -> None:
        self.seconds += _sum(weak, "duration")
        self.kept_seconds += _sum(weak.select(["duration"]).filter(weak["label"].is_valid()), "duration")
        for slicing, (hours, errors) in self.tallies.items():
            hours.add(slice_hours(weak, slicing))
            errors.add(_errors(weak, slicing))

    def rows(self, dev: pa.Table, pool_share: float) -> Iterator[dict[str, Any]]:
        for slicing, (hours, errors) in self.tallies.items():
            kept, in_labels, in_dev = kept_shares(hours.total()), errors.total(), _errors(dev, slicing)
            worst = starved(kept, pool_share)[:_VALUES_OF_A_COLUMN].to_pylist()
            largest = kept.sort_by([("hours", "descending")])[:_VALUES_OF_A_COLUMN].to_pylist()
            for row in [*largest, *(one for one in worst if one not in largest)]:
                is_inside = pc.field("slice") == row["slice"]
                yield row | {
                    "starved": row in worst,
                    "label_cer": _cer(in_labels.filter(is_inside)),
                    "dev_cer": _cer(in_dev.filter(is_inside)),
                }


def _corpus(sums: pa.Table) -> dict[str, Any]:
    return {
        "name": sums["corpus"][0].as_py(),
        "hours": _sum(sums, "hours"),
        **{
            name: _sum(sums.filter(pc.field("decision") == name), "hours")
            for name in ("kept", "changed", "dropped")
        },
        "regained": _sum(sums, "regained"),
        "heard_by_anchor": _sum(sums, "heard_by_anchor"),
        "label_cer": _cer(sums),
    }


def _scored(clips: pa.Table) -> pa.Table:
    """With `edits` and `characters`, which are 0 unless a clip has both a `label` and a `truth`."""
    checked = np.flatnonzero(pc.and_(clips["truth"].is_valid(), clips["label"].is_valid()))
    counts = np.zeros((2, len(clips)), np.int64)
    counts[:, checked] = edit_counts(clips["truth"].take(checked), clips["label"].take(checked))
    return with_columns(clips, edits=counts[0], characters=counts[1])


def _errors(clips: pa.Table, slicing: Slicing) -> pa.Table:
    return with_columns(clips.select(["edits", "characters"]), slice=slicing.of(clips, "truth")).drop_null()


def _cer(counts: pa.Table) -> float | None:
    return _sum(counts, "edits") / characters if (characters := _sum(counts, "characters")) else None


def _sum(table: pa.Table, column: str) -> float:
    return float(pc.sum(table[column], min_count=0).as_py())
