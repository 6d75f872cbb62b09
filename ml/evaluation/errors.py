"""What kinds of error a system makes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import jiwer

from ml.evaluation.cer import align
from ml.text.normalise import scoring_text
from ml.text.rules import Normaliser
from ml.text.spelling import TONE_MARKS
from ml.text.thai_nlp import words


@dataclass(frozen=True)
class Confusion:
    reference: str  # empty for an insertion
    hypothesis: str  # empty for a deletion
    count: int


@dataclass(frozen=True)
class ErrorProfile:
    wer: float
    tone_mark_share: float  # of the character edits, those that add, drop or replace a tone mark
    confusions: tuple[Confusion, ...]  # the commonest first


def error_profile(
    references: Sequence[str],
    hypotheses: Sequence[str | None],
    normalise: Normaliser = scoring_text,
    most: int = 10,
) -> ErrorProfile:
    """`normalise` applies to characters. Words always follow the default rule, as the dictionary does."""
    edits = Counter(_edits(align(references, hypotheses, normalise)))
    tones = sum(count for pair, count in edits.items() if set(pair) & set(TONE_MARKS))
    commonest = sorted(edits.items(), key=lambda item: (-item[1], item[0]))[:most]
    wanted, heard = ([" ".join(words(text or "")) for text in side] for side in (references, hypotheses))
    return ErrorProfile(
        wer=float(jiwer.wer(wanted, heard)),
        tone_mark_share=tones / max(edits.total(), 1),
        confusions=tuple(Confusion(*pair, count) for pair, count in commonest),
    )


def _edits(aligned: jiwer.CharacterOutput) -> Iterator[tuple[str, str]]:
    for wanted, heard, chunks in zip(aligned.references, aligned.hypotheses, aligned.alignments, strict=True):
        for chunk in chunks:
            if chunk.type != "equal":
                yield from zip_longest(
                    wanted[chunk.ref_start_idx : chunk.ref_end_idx],
                    heard[chunk.hyp_start_idx : chunk.hyp_end_idx],
                    fillvalue="",
                )
