"""The scoring rules that a user can choose between."""

import re
import string
import unicodedata
from collections.abc import Callable

from ml.text.normalise import scoring_text

Normaliser = Callable[[str], str]

# The benchmark's script puts ASCII punctuation into a character class unescaped, so a backslash stays.
_GIGASPEECH2_DROPPED = re.compile("[\\s" + re.escape(string.punctuation.replace("\\", "")) + "]+")


def gigaspeech2_text(text: str) -> str:
    """GigaSpeech 2's rule. It repairs no spelling, and SARA AM counts as two characters."""
    return _GIGASPEECH2_DROPPED.sub("", unicodedata.normalize("NFKC", text).upper())


RULES: dict[str, Normaliser] = {"default": scoring_text, "gigaspeech2": gigaspeech2_text}
