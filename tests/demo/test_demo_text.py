from collections import Counter
from itertools import product
from math import prod
from random import Random

import pytest
from pythainlp.corpus import thai_words
from pythainlp.util import tone_detector

from ml.corpora.demo.damage import damage_labels
from ml.corpora.demo.grammar import MAX_WORDS, MIN_WORDS, PATTERNS, draw_new_sentences
from ml.corpora.demo.lexicon import LEXICON


def test_the_lexicon_has_sixty_dictionary_words_and_no_homophones():
    assert len(set(LEXICON.values())) == len(LEXICON) >= 60
    assert set(LEXICON) <= thai_words()


def test_tones_follow_from_the_spelling():
    tones = {word: syllables[0].tone[0] for word, syllables in LEXICON.items() if len(syllables) == 1}
    # PyThaiNLP takes these short vowels for long ones, and so calls their high tone falling.
    corrections = {"นก": "h", "รถ": "h", "เล็ก": "h"}
    assert tones == {word: tone_detector(word) for word in tones} | corrections


@pytest.mark.parametrize("seed", range(3))
def test_300_sentences_cover_every_word_well(seed):
    counts = Counter(word for sentence in draw_new_sentences(300, set(), Random(seed)) for word in sentence)
    assert counts.keys() == LEXICON.keys()
    assert min(counts.values()) >= 10


def test_the_grammar_is_too_large_to_memorise():
    def sentence_count(pattern):
        choices = [[phrase.slots] if phrase.probability == 1 else [phrase.slots, ()] for phrase in pattern]
        shapes = [sum(phrases, ()) for phrases in product(*choices)]
        return sum(prod(len(set(slot)) for slot in s) for s in shapes if MIN_WORDS <= len(s) <= MAX_WORDS)

    assert max(map(sentence_count, PATTERNS)) > 200_000


def test_some_faults_are_habits():
    labels = damage_labels([("แม่", "เห็น", "ช้าง", "ใหญ่", "ค่ะ")] * 300, 1.0, Random(0))
    counts = Counter(word for label in labels for word in label)
    assert counts["ดู"] > 3 * counts["หา"]
    assert counts["ค่ะ"] < 0.7 * counts["ใหญ่"]


@pytest.mark.parametrize(("damage_rate", "wrong"), [(0.0, 0), (1.0, 20)])
def test_the_damage_rate_is_the_share_of_wrong_labels(damage_rate, wrong):
    lines = draw_new_sentences(20, set(), Random(0))
    labels = damage_labels(lines, damage_rate, Random(0))
    assert sum(label != line for label, line in zip(labels, lines, strict=True)) == wrong
