"""The character error rate of a test set."""

from collections.abc import Sequence
from dataclasses import dataclass

import jiwer
import numpy as np

from ml.errors import UserError
from ml.evaluation.bootstrap import error_rate, rate_interval, recording_totals
from ml.text.normalise import scoring_text
from ml.text.rules import Normaliser


@dataclass(frozen=True)
class Score:
    cer: float
    edits: int
    ref_chars: int
    utterances: int
    missing: int
    ci95: tuple[float, float]


def score(
    references: Sequence[str],
    hypotheses: Sequence[str | None],
    recordings: Sequence[str] | None = None,
    normalise: Normaliser = scoring_text,
) -> Score:
    """Total edits over total reference characters. A missing hypothesis counts as all deleted."""
    aligned = align(references, hypotheses, normalise)
    edits, lengths = recording_counts(aligned, recordings)
    return Score(
        cer=error_rate(edits.sum(), lengths.sum()),
        edits=aligned.substitutions + aligned.deletions + aligned.insertions,
        ref_chars=aligned.hits + aligned.substitutions + aligned.deletions,
        utterances=len(references),
        missing=sum(hypothesis is None for hypothesis in hypotheses),
        ci95=rate_interval(edits, lengths),
    )


def align(
    references: Sequence[str], hypotheses: Sequence[str | None], normalise: Normaliser
) -> jiwer.CharacterOutput:
    if len(references) == 0:
        raise UserError("There is nothing to score: give at least one reference transcript.")
    return jiwer.process_characters(
        [normalise(text) for text in references], [normalise(text or "") for text in hypotheses]
    )


def recording_counts(
    aligned: jiwer.CharacterOutput, recordings: Sequence[str] | None
) -> tuple[np.ndarray, np.ndarray]:
    """The edits and the reference characters of each recording."""
    edits = [
        sum(
            max(chunk.ref_end_idx - chunk.ref_start_idx, chunk.hyp_end_idx - chunk.hyp_start_idx)
            for chunk in chunks
            if chunk.type != "equal"
        )
        for chunks in aligned.alignments
    ]
    lengths = [len(reference) for reference in aligned.references]
    return recording_totals(np.array(edits), recordings), recording_totals(np.array(lengths), recordings)
