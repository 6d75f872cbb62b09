"""New examples that are put together from the words of old ones, so that no clip can be learnt by heart."""

from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor

from ml.audio.fbank import FRAMES_PER_SECOND
from ml.audio.speech import Examples, Featured, Speech
from ml.models.transcriber import hear_each
from ml.text.normalise import scoring_text
from ml.text.words import Equivalents, Word, joined, keys
from ml.zipformer.hypothesis import Hypothesis
from ml.zipformer.recogniser import ZipformerRecogniser

_MAX_DONORS = 20_000
_MAX_RUN_WORDS = 3
_SPARE_FRAMES = 25
_LAG_FRAMES = 5  # the middle of an encoder frame, after its start


class Spoken(NamedTuple):
    """A word, and the filterbank frames of a clip that hold it."""

    clip: int
    start: int
    end: int
    word: Word


@dataclass(frozen=True)
class Spliced(Examples):
    """Each time that an example is taken, it may be replaced by a new one of about its length."""

    words: list[Spoken] = field(default_factory=list)
    share: float = 0.0
    rng: np.random.Generator = field(default_factory=np.random.default_rng)

    def take(self, indices: np.ndarray) -> Examples:
        batch = super().take(indices)
        features, texts = list(batch.speech.features()), list(batch.texts)
        for row in np.flatnonzero(self.rng.random(len(texts)) < self.share):
            chosen = self._draw(len(features[row]))
            donors = self.speech.take(np.array([one.clip for one in chosen])).features()
            # Every part takes on the channel and the loudness of the clip that it replaces.
            parts = [
                clip[one.start : one.end] - clip.mean(0) for one, clip in zip(chosen, donors, strict=True)
            ]
            features[row], texts[row] = (
                torch.cat(parts) + features[row].mean(0),
                joined(one.word for one in chosen),
            )
        return Examples(Featured(batch.speech, features), texts)

    def carried(self) -> list[tuple[object, str]]:
        return [(self.rng.bit_generator, "state")]

    def _draw(self, frames: int) -> list[Spoken]:
        chosen: list[Spoken] = []
        while True:
            first = self.rng.integers(len(self.words))
            for one in self.words[first : first + self.rng.integers(1, _MAX_RUN_WORDS + 1)]:
                chosen.append(one)
                if (frames := frames - (one.end - one.start)) <= _SPARE_FRAMES:
                    return chosen


def spliced(examples: Examples, zipformer: ZipformerRecogniser, share: float, seed: int) -> Examples:
    """Only words on which the label and `zipformer` agree are used, and it says where they are."""
    if not share:
        return examples
    rng, words = np.random.default_rng(seed), []
    donors = rng.permutation(len(examples.texts))[:_MAX_DONORS]

    def hear(batch: Speech) -> list[tuple[Hypothesis, Tensor]]:
        batch = Featured.of(batch)
        return list(zip(zipformer.search(batch), batch.features(), strict=True))

    for row, (heard, features) in hear_each(hear, examples.speech.take(donors)):
        words += _confirmed_words(int(donors[row]), examples.texts[donors[row]], heard, features)
    return Spliced(examples.speech, examples.texts, words, share, rng) if words else examples


def _confirmed_words(clip: int, label: str, heard: Hypothesis, features: Tensor) -> list[Spoken]:
    """A word beside a disagreement is left out, since its stretch may hold a word that went unheard."""
    labelled, said = Equivalents().words(label, heard.text)
    tokens = [token for token in heard.tokens if scoring_text(token.text)]
    frames = [round(token.seconds * FRAMES_PER_SECOND) + _LAG_FRAMES for token in tokens]
    offsets = list(accumulate(len(scoring_text(token.text)) for token in tokens))
    loudness = features.logsumexp(1)
    cuts = {0: 0, sum(map(len, keys(said))): len(features)}
    for offset, (before, after) in zip(offsets, pairwise(frames), strict=False):
        if len(gap := loudness[before + 2 : after - 1]):
            cuts[offset] = before + 2 + int(gap.argmin())

    edges, found = [0, *accumulate(map(len, keys(said)))], []
    for start, label_start, size in Levenshtein.editops(keys(said), keys(labelled)).as_matching_blocks():
        opens, closes = (
            start == label_start == 0,
            (start + size, label_start + size) == (len(said), len(labelled)),
        )
        for step in range(not opens, size - (not closes)):
            first, last = cuts.get(edges[start + step]), cuts.get(edges[start + step + 1])
            if first is not None and last is not None and first < last:
                found.append(Spoken(clip, first, last, labelled[label_start + step]))
    return found
