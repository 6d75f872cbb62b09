"""Parts of the pool that refinement could wipe out unnoticed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ml.refinement.guards import Check

SHORT_SECONDS = 2.0
MIN_CLIPS = 20
FAR_LESS = 0.5  # than the pool's share

_PATTERNS = {"Latin script": r"\p{Latin}", "digits": r"\p{Nd}"}


@dataclass(frozen=True)
class Slicing:
    """A way to cut clips: by what their text holds, their length, or a column's values."""

    name: str
    pattern: str | None = None
    column: str | None = None

    def of(self, clips: pa.Table, text: str) -> pa.ChunkedArray:
        """Each clip's slice, or null. `text` names the column that a pattern is looked for in."""
        if self.column:
            return pc.binary_replace_slice(clips[self.column].cast(pa.large_string()), 0, 0, f"{self.name}: ")
        if self.pattern:
            inside = pc.match_substring_regex(clips[text], self.pattern)
        else:
            inside = pc.less(clips["duration"], SHORT_SECONDS)
        return pc.if_else(inside, pa.scalar(self.name, pa.large_string()), None)


def slicings(columns: dict[str, str]) -> Iterator[Slicing]:
    """`columns` maps the user's name for each to its name in the table."""
    yield from (Slicing(name, pattern=pattern) for name, pattern in _PATTERNS.items())
    yield Slicing(f"under {SHORT_SECONDS:g} s")
    yield from (Slicing(name, column=column) for name, column in columns.items())


def slice_hours(clips: pa.Table, slicing: Slicing) -> pa.Table:
    """`slice`, `clips`, `hours` and those `kept` for each clip in one, from `duration`, `given` and `label`.

    A clip counts for less as its new label loses the Latin letters or the digits that put it in the slice.
    """
    slices = slicing.of(clips, "given")
    clips = clips.select(["duration", "given", "label"] if slicing.pattern else ["duration", "label"])
    clips = clips.filter(slices.is_valid())
    kept = np.array(clips["label"].is_valid(), float)
    if slicing.pattern:
        had, has = (
            pc.fill_null(pc.count_substring_regex(clips[text], slicing.pattern), 0).to_numpy()
            for text in ("given", "label")
        )
        kept = np.minimum(has, had) / had.clip(min=1)
    hours = clips["duration"].to_numpy() / 3600
    return pa.table(
        {"slice": slices.drop_null(), "clips": np.ones(len(clips), int), "hours": hours, "kept": hours * kept}
    )


def kept_shares(sums: pa.Table) -> pa.Table:
    """`slice`, `clips`, `hours` and `kept_share`, from each slice's sums of `slice_hours`."""
    return sums.drop_columns("kept").append_column("kept_share", pc.divide(sums["kept"], sums["hours"]))


def starved(slices: pa.Table, pool_share: float) -> pa.Table:
    """Those that are large enough to tell, and keep far less than the pool. The worst come first."""
    chosen = (pc.field("clips") >= MIN_CLIPS) & (pc.field("kept_share") < FAR_LESS * pool_share)
    return slices.filter(chosen).sort_by("kept_share")


def slices_are_kept(worst: list[dict], pool_share: float) -> Check:
    if not worst:
        return Check(True, f"No slice keeps under half of the pool's {pool_share:.0%}.")
    shares = ", ".join(f"{one['slice']} keeps {one['kept_share']:.0%}" for one in worst[:5])
    return Check(
        False,
        f"The pool keeps {pool_share:.0%} of its hours, but {shares}. Listen to such clips, "
        "and list equivalent spellings in refinement.spellings.",
    )
