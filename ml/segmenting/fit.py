"""Whether a text is what its recording says."""

from collections.abc import Sequence
from itertools import pairwise

from rapidfuzz.distance import Levenshtein

from ml.segmenting.matching import matched_characters
from ml.segmenting.pieces import Heard, Piece
from ml.text.normalise import scoring_text
from ml.text.scripts import LANGUAGE_OF_SCRIPT, script_shares

_PART_CHARACTERS = 20
_LEAST_OWN_SCRIPT = 0.2  # Thai talk may be full of English words


def fit(pieces: Sequence[Piece], heard: Heard) -> float:
    """1 if the aligner hears each piece's text there, and about 0 if it is no closer than another piece's.

    So it asks little of the aligner: a poor one, or a small vocabulary, moves both distances.
    """
    texts = [scoring_text(piece.text or "") for piece in pieces]
    said = [heard.between(piece.start, piece.end) for piece in pieces]
    others = [text[::-1] for text in texts]
    by_length = sorted(range(len(texts)), key=lambda place: len(texts[place]))
    for place, neighbour in pairwise(by_length):
        if texts[neighbour] != texts[place]:
            others[place] = texts[neighbour][: len(texts[place])]
    own, chance = (sum(map(Levenshtein.distance, one, said)) for one in (texts, others))
    return max(0.0, 1 - own / chance) if chance else float(not own)


def untimed_fit(text: str, heard: Heard) -> float:
    """As `fit`. Aligning finds matches for any text, so chance is the same text with its parts reversed."""
    written = scoring_text(text)
    parts = [written[start : start + _PART_CHARACTERS] for start in range(0, len(written), _PART_CHARACTERS)]
    own, chance = (len(matched_characters(one, heard.text)) for one in (written, "".join(parts[::-1])))
    return max(0.0, (own - chance) / max(1, min(len(written), len(heard.text)) - chance))


def foreign_script(text: str, language: str) -> str | None:
    """The script of a text that is hardly in that of `language`, where that is known."""
    own = next((script for script, code in LANGUAGE_OF_SCRIPT.items() if code == language), None)
    shares = script_shares(text)
    return next(iter(shares)).title() if own and shares and shares.get(own, 0) < _LEAST_OWN_SCRIPT else None
