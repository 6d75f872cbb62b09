"""The default strategy: the given label, the Zipformer and the anchor repair one another."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from rapidfuzz.distance import Levenshtein

from ml.corpora.rows import to_table
from ml.refinement.agreement import distances
from ml.refinement.hearing import VERDICTS, Hearing, Scorer, doubt, verdicts
from ml.refinement.repair import Text, Witness, repair, respelt
from ml.refinement.settings import RefinementSettings
from ml.text.normalise import scoring_text
from ml.text.words import Word, joined, keys, scored_word

# The weights are in nats, and were chosen on dev clips whose labels a script had damaged.
# Subtitles leave a word out far more often than they put in one that merely sounds right.
_GIVEN_CONTRADICTION, _GIVEN_ADDITION = 6.0, 2.0
_UNRELATED_SHARE, _LEAST_UNRELATED_WORDS = 0.7, 2
# A model's weight grows with its log-odds of being right on dev.
_ANCHOR_HEAD_START, _ZIPFORMER_FACTOR = 1.0, 3.0
_UNKNOWN_CER, _CER_RANGE = 0.1, (0.01, 0.35)


class Verdict(NamedTuple):
    distance: float
    doubt: float | None
    label: str | None
    reason: str


def vote(hearing: Hearing, settings: RefinementSettings) -> pa.Table:
    """A label stays if its distances from its two nearest witnesses add up to less than the threshold."""
    clips = hearing.clips
    confirmed = distances(clips["given"], clips["zipformer"], hearing.equivalents) == 0
    heard = np.flatnonzero(confirmed & np.array(clips["anchor"].is_valid()))
    confirmed[heard] = (
        distances(clips["given"].take(heard), clips["anchor"].take(heard), hearing.equivalents) == 0
    )
    disputed = np.flatnonzero(~confirmed)
    texts = clips.select(["given", "zipformer", "anchor"]).take(disputed).to_pylist()
    settled = {
        place: _settle(texts[place], score, hearing, settings)
        for place, score in hearing.scorers(clips["clip"].to_numpy()[disputed])
    }
    reason = pa.repeat("the Zipformer confirms the given label", len(clips))
    confirmations = verdicts(len(clips), distance=np.zeros(len(clips)), label=clips["given"], reason=reason)
    places = np.arange(len(clips))
    places[disputed[list(settled)]] = len(clips) + np.arange(len(settled))
    return pa.concat_tables([confirmations, to_table(settled.values(), VERDICTS)]).take(places)


def _settle(texts: dict[str, str], score: Scorer, hearing: Hearing, settings: RefinementSettings) -> Verdict:
    witnesses = _witnesses({name: text for name, text in texts.items() if text is not None}, hearing)
    words, acoustic = repair(
        witnesses["zipformer"], score, [one for name, one in witnesses.items() if name != "zipformer"]
    )
    spoken = "".join(keys(words))
    edits = {name: Levenshtein.distance(spoken, "".join(keys(one.words))) for name, one in witnesses.items()}
    distance = sum(sorted([*edits.values(), math.inf])[:2]) / len(spoken) if spoken else math.inf
    unsure = doubt(acoustic, len(scoring_text(texts["zipformer"])))

    if not spoken:
        return Verdict(distance, unsure, None, "nothing is said")
    if "anchor" not in witnesses and settings.lazy_anchor:
        if (
            unsure >= settings.lazy_anchor.max_doubt
            or edits["zipformer"]
            or _loses_foreign_words(witnesses, words)
        ):
            return Verdict(distance, unsure, None, "it is in dispute, and the anchor was not asked")
        reason = "the Zipformer is sure, and the anchor was not asked"
    elif distance >= settings.threshold + _leeway(witnesses, hearing):
        return Verdict(distance, unsure, None, "no second witness is close")
    else:
        reason = _backing([name for name, count in edits.items() if count == 0])
    if edits.get("given") == 0:
        return Verdict(distance, unsure, texts["given"], reason)
    for name in ("zipformer", "given"):
        words = respelt(words, witnesses[name].words) if name in witnesses else words
    return Verdict(distance, unsure, joined(words), reason)


def _witnesses(texts: dict[str, str], hearing: Hearing) -> dict[str, Witness]:
    words = dict(zip(texts, map(tuple, hearing.equivalents.words(*texts.values())), strict=True))
    witnesses = {}
    if "given" in words:
        unrelated = max(_LEAST_UNRELATED_WORDS, _UNRELATED_SHARE * len(words["given"]))
        limit = _GIVEN_CONTRADICTION * unrelated
        witnesses["given"] = Witness(words["given"], _GIVEN_CONTRADICTION, _GIVEN_ADDITION, limit)
    weight = _ZIPFORMER_FACTOR * _log_odds(hearing.zipformer_cer)
    witnesses["zipformer"] = Witness(words["zipformer"], weight, weight)
    if "anchor" in words:
        weight, plain = (
            _ANCHOR_HEAD_START + _log_odds(hearing.anchor_cer),
            _plain(words["anchor"], texts["zipformer"].isupper()),
        )
        for name in witnesses:  # or the score would count its style against it
            plain = respelt(plain, words[name])
        witnesses["anchor"] = Witness(plain, weight, weight)
    return witnesses


def _leeway(witnesses: dict[str, Witness], hearing: Hearing) -> float:
    """With no label, only the Zipformer can second the anchor. Its own errors are not held against that."""
    if "given" in witnesses or hearing.zipformer_cer is None or hearing.anchor_cer is None:
        return 0.0
    return max(0.0, hearing.zipformer_cer - hearing.anchor_cer)


@lru_cache(maxsize=4)
def _log_odds(cer: float | None) -> float:
    error = float(np.clip(_UNKNOWN_CER if cer is None else cer, *_CER_RANGE))
    return math.log((1 - error) / error)


def _plain(words: Text, upper: bool) -> Text:
    """Without the capitals and punctuation that Whisper adds, in the case that the Zipformer writes."""
    recase = str.upper if upper else str
    return tuple(
        Word(" " * word.written.startswith(" ") + recase(scored_word(word.written)), word.key)
        for word in words
    )


def _loses_foreign_words(witnesses: dict[str, Witness], words: Text) -> bool:
    """A Thai Zipformer is sure of its own rendering of English and digits, so may not overrule them alone."""
    given = keys(witnesses["given"].words) if "given" in witnesses else []
    return not "".join(keys(words)).isascii() and any(key.isascii() for key in set(given) - set(keys(words)))


def _backing(names: list[str]) -> str:
    titles = {"given": "the given label", "zipformer": "the Zipformer", "anchor": "the anchor"}
    if not names:
        return "put together from several witnesses"
    return " and ".join(titles[name] for name in names) + (" agree" if names[1:] else " wins the vote")
