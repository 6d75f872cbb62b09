"""Texts as words that can be compared across writers, and put together again."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from ml.text.normalise import scoring_text, training_text
from ml.text.thai_nlp import NUMBER, number_readings, split_words

_LONGEST_FORM_WORDS = 24
_CLINGING = "\u0e30-\u0e3a\u0e47-\u0e4e"  # vowels and marks that belong to the letter before
_THAI = re.compile("([\u0e01-\u0e4e]+)")

# A clip's witnesses share most of their runs of Thai, and all clips share their words.
_split_run = lru_cache(maxsize=64)(split_words)
scored_word = lru_cache(maxsize=1 << 16)(scoring_text)


class Word(NamedTuple):
    written: str  # with the space before it, if there was one, and its punctuation
    key: str  # the same for equivalent spellings


def joined(words: Iterable[Word]) -> str:
    return "".join(word.written for word in words).strip()


def keys(words: Iterable[Word]) -> list[str]:
    return [word.key for word in words]


@dataclass(frozen=True)
class Equivalents:
    """Spellings that are no disagreement."""

    # The scoring text of a spelling → that of the first spelling in its row.
    spellings: Mapping[str, str] = field(default_factory=dict)
    thai_numbers: bool = False

    def words(self, *texts: str) -> list[list[Word]]:
        """The words of one clip's texts. A number in any of them makes its readings equal in all."""
        forms: dict[str, str] = {}
        if self.thai_numbers:
            for number in NUMBER.finditer(" ".join(texts)):
                readings = number_readings(number)
                forms |= dict.fromkeys([scoring_text(number[0]), *readings], readings[0])
        return [self._equated(_split(text, forms), forms) for text in texts]

    def _equated(self, words: Sequence[Word], numbers: Mapping[str, str]) -> list[Word]:
        """Makes one word of each longest run that spells a known form."""
        if not (numbers or self.spellings):
            return list(words)
        equated, start = [], 0
        while start < len(words):
            end, key, run = start + 1, words[start].key, ""
            for stop, word in enumerate(words[start : start + _LONGEST_FORM_WORDS], start + 1):
                run += word.key
                if known := self.spellings.get(run) or numbers.get(run):
                    end, key = stop, known
            equated.append(Word("".join(word.written for word in words[start:end]), key))
            start = end
        return equated


def _split(text: str, numbers: Iterable[str]) -> list[Word]:
    """Punctuation goes with the word before it, or at the start with the first."""
    words: list[Word] = []
    leading = ""
    # The dictionary would join a number's first word to the one before it, as in ที่หนึ่ง.
    readings = "|".join(sorted(filter(_THAI.fullmatch, numbers), key=len, reverse=True))
    for stretch in training_text(text).split():
        spans = re.split(f"({readings})(?![{_CLINGING}])", stretch) if readings else [stretch]
        parts = [part for span in spans for run in _THAI.split(span) if run for part in _split_run(run)]
        for written in (f" {parts[0]}", *parts[1:]):
            if key := scored_word(written):
                words.append(Word(leading + written, key))
                leading = ""
            elif words:
                words[-1] = Word(words[-1].written + written, words[-1].key)
            else:
                leading += written
    if words and _THAI.match(words[0].key):
        words[0] = Word(words[0].written.lstrip(), words[0].key)  # Thai words follow one another unspaced
    return words
