"""The one interface of the strategies: what they may consult, and what they return."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from ml.text.words import Equivalents

Scorer = Callable[[Sequence[str]], np.ndarray]
"""Texts → the log-probability that the Zipformer gives each of them in one clip."""

VERDICTS = pa.schema(
    {"distance": pa.float64(), "doubt": pa.float64(), "label": pa.large_string(), "reason": pa.large_string()}
)
"""A strategy returns a row of these for each clip. A dropped clip's label is null."""


@dataclass(frozen=True)
class Hearing:
    # `clip`, a number that `scorers` knows, `duration`, and the texts `given`, `zipformer` and `anchor`.
    # The given label is null where a clip has none, and the anchor's text where it has not heard the clip.
    clips: pa.Table
    # Clips' numbers → each one's place among them with its scorer, in any order.
    scorers: Callable[[np.ndarray], Iterator[tuple[int, Scorer]]]
    equivalents: Equivalents = field(default_factory=Equivalents)
    # On dev.
    anchor_cer: float | None = None
    zipformer_cer: float | None = None


def verdicts(count: int, **columns: object) -> pa.Table:
    """A table of `VERDICTS`, with nulls in the columns that are not given."""
    return pa.table({name: columns.get(name, pa.nulls(count)) for name in VERDICTS.names}).cast(VERDICTS)


def doubt(log_likelihood: float, characters: int) -> float:
    """Nats for each character. For a model that is well calibrated, about the text's expected CER."""
    return max(0.0, -log_likelihood / characters) if characters else np.inf
