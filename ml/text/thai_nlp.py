"""Word boundaries and spoken numbers, from PyThaiNLP."""

import os
import re
from types import ModuleType

from ml.text.normalise import scoring_words

_THAI = "[\u0e01-\u0e4e]"
_THAI_RUN = re.compile(f"({_THAI}+)")
_GAP_IN_THAI = re.compile(f"(?<={_THAI}) (?={_THAI})")
NUMBER = re.compile(r"(\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.(\d+))?")
_LONGEST_QUANTITY = 12  # digits; a longer run is an identifier, such as a citizen's number


def words(text: str) -> list[str]:
    """The words of the scoring text. Spaces between Thai letters are ignored, as writers differ on them."""
    runs = _THAI_RUN.sub(r" \1 ", _GAP_IN_THAI.sub("", " ".join(scoring_words(text)))).split()
    return [word for run in runs for word in split_words(run)]


def spell_numbers(text: str) -> str:
    """Writes digits as Thai words. A number with a leading zero is read digit by digit."""
    return NUMBER.sub(lambda number: number_readings(number)[0], text)


def split_words(run: str) -> list[str]:
    """The words of a stretch of text that has no spaces, as written."""
    return _pythainlp().word_tokenize(run, engine="newmm") if _THAI_RUN.match(run) else [run]


def number_readings(number: re.Match[str]) -> list[str]:
    """A match of `NUMBER` in Thai words: as a quantity where it can be one, then digit by digit."""
    whole, fraction = number[1].replace(",", ""), number[2]
    say = _pythainlp().util.num_to_thaiword
    ending = "จุด" + "".join(say(int(digit)) for digit in fraction) if fraction else ""
    by_digit = "".join(say(int(digit)) for digit in whole) + ending
    is_quantity = int(whole[0]) != 0 and len(whole) <= _LONGEST_QUANTITY
    if not is_quantity:
        return [by_digit]
    full = say(int(whole))
    forms = [full, re.sub("(?<!สิบ)เอ็ด$", "หนึ่ง", full)]  # 101 ends in either
    forms += [re.sub("^หนึ่ง(?=.)", "", form) for form in forms]  # and 100 is often just ร้อย
    return [*(form + ending for form in forms), by_digit]


def _pythainlp() -> ModuleType:
    os.environ.setdefault("PYTHAINLP_READ_ONLY", "1")  # or importing it makes a folder in the user's home
    import pythainlp.util

    return pythainlp
