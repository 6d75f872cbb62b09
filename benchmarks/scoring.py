"""Bulk normalising and edit distances, against jiwer's `cer` on text that is already normalised.

    python benchmarks/scoring.py [--pairs 200000]

Times are CPU seconds of this one process. It fails if the counts differ, or under 2× jiwer's speed.
"""

import argparse
import random
import sys
import time

import jiwer
from pythainlp.corpus import thai_words

from ml.text.distance import edit_counts
from ml.text.normalise import scoring_text

TARGET_SPEEDUP = 2.0
WRONG_WORD_SHARE = 0.15
# What raw labels hold besides Thai words: punctuation, Latin, digits, and invisible or mistyped characters.
EXTRAS = [" ", " ", " ", " ", "ๆ", "?", ", ", " Wi-Fi ", " 2.5 ", "๒๕๖๗", "\u200b", "เเม่", "น\u0e4d\u0e49า"]
EXTRA_SHARE = 0.2


def raw_pairs(count: int) -> tuple[list[str], list[str]]:
    rng = random.Random(0)
    vocabulary = sorted(word for word in thai_words() if len(word) <= 8)

    def word() -> str:
        return rng.choice(vocabulary) + (rng.choice(EXTRAS) if rng.random() < EXTRA_SHARE else "")

    references, hypotheses = [], []
    for _ in range(count):
        words = [word() for _ in range(rng.randint(4, 16))]
        references.append("".join(words))
        hypotheses.append("".join(word() if rng.random() < WRONG_WORD_SHARE else said for said in words))
    return references, hypotheses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=200_000)
    parser.add_argument("--alone", action="store_true", help="leave jiwer out, to see how time grows")
    options = parser.parse_args()
    references, hypotheses = raw_pairs(options.pairs)

    started = time.process_time()
    edits, lengths = edit_counts(references, hypotheses)
    ours = time.process_time() - started
    print(f"{options.pairs:,} pairs of {lengths.mean():.0f} characters on average")
    print(f"edit_counts, raw text       {ours:6.2f} s   {edits.sum():,} edits in {lengths.sum():,}")
    if options.alone:
        return

    references, hypotheses = list(map(scoring_text, references)), list(map(scoring_text, hypotheses))
    started = time.process_time()
    cer = jiwer.cer(references, hypotheses)
    theirs = time.process_time() - started
    length = sum(map(len, references))
    print(f"jiwer.cer, normalised text  {theirs:6.2f} s   {round(cer * length):,} edits in {length:,}")
    print(f"{theirs / ours:.1f}× as fast")
    if (round(cer * length), length) != (edits.sum(), lengths.sum()) or theirs / ours < TARGET_SPEEDUP:
        sys.exit("The counts differ, or the speed is below its target.")


if __name__ == "__main__":
    main()
