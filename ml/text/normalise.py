"""The text that is scored, and the text that is trained on."""

import re
import unicodedata
from collections.abc import Callable

from ml.text.spelling import SARA_AM, repair_spelling

THAI_LETTERS = "\u0e01-\u0e3a\u0e40-\u0e4e"
_NEEDS_FOLDING = re.compile(f"[^{THAI_LETTERS}a-z0-9 ]+")
_FULL_STOP = re.compile(r"\.(?:(?<![0-9]\.)|(?![0-9]))")  # any point that is not between digits
_FRACTION_SLASH = "\u2044"  # kept, or ½ would equal 12


class _CharacterMap(dict[int, str]):
    """A table for `str.translate` that is filled as characters are met."""

    def __init__(self, convert: Callable[[str], str]) -> None:
        self.convert = convert

    def __missing__(self, code: int) -> str:
        self[code] = self.convert(chr(code))
        return self[code]


def _visible(character: str) -> str:
    if character.isspace():
        return " "
    invisible = unicodedata.category(character) in ("Cc", "Cf", "Cs") or "\ufe00" <= character <= "\ufe0f"
    return "" if invisible else character


def _fold_character(character: str) -> str:
    if character == SARA_AM:  # NFKC would split it
        return character
    if unicodedata.category(character)[0] == "S":  # before NFKC turns ™ into letters
        return character if character == _FRACTION_SLASH else " "
    folded = ""
    for part in unicodedata.normalize("NFKC", _visible(character)).casefold():
        if part.isdecimal():
            folded += str(int(part))
        elif part in (".", _FRACTION_SLASH) or unicodedata.category(part)[0] not in "PSZ":
            folded += part
        else:
            folded += " "
    return folded


_VISIBLE = _CharacterMap(_visible)
_FOLDED = _CharacterMap(_fold_character)


def scoring_words(text: str) -> list[str]:
    """The stretches of `scoring_text` that spaces or punctuation had kept apart."""
    return [word for part in _fold(text).split() if (word := scoring_text(part))]


def scoring_text(text: str) -> str:
    """What CER is counted on: no spaces, punctuation or case, and one spelling per written form."""
    while True:
        scored = _compose(_fold(text).replace(" ", ""))
        if scored == text or not _NEEDS_FOLDING.search(scored):
            return scored
        text = scored  # closing a gap can join a letter and an accent into one that folds again


def training_text(text: str) -> str:
    """What a model learns to write: spelling repaired, with case, punctuation and spaces kept."""
    return " ".join(_compose(text.translate(_VISIBLE)).split())


def _fold(text: str) -> str:
    text = _NEEDS_FOLDING.sub(lambda match: match[0].translate(_FOLDED), text)
    return _FULL_STOP.sub(" ", text) if "." in text else text


def _compose(text: str) -> str:
    text = repair_spelling(text)
    while not unicodedata.is_normalized("NFC", text):
        text = repair_spelling(unicodedata.normalize("NFC", text))
    return text
