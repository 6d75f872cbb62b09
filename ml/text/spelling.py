"""Repairs for Thai that looks right on screen but was typed with other code points."""

import re

TONE_MARKS = "\u0e48\u0e49\u0e4a\u0e4b"
NIKHAHIT = "\u0e4d"
SARA_AA = "\u0e32"
SARA_AM = "\u0e33"

# The order in which marks stack on a consonant. It agrees with NFC wherever NFC has a view.
_STACKING = (
    "\u0e3a",  # PHINTHU
    "\u0e38\u0e39",  # lower vowels
    "\u0e31\u0e34\u0e35\u0e36\u0e37\u0e47" + NIKHAHIT,  # upper vowels
    TONE_MARKS,
    "\u0e4c\u0e4e",  # THANTHAKHAT, YAMAKKAN
)
_HEIGHT = {mark: height for height, marks in enumerate(_STACKING) for mark in marks}
_MARK = f"[{''.join(_STACKING)}]"

_STACK = re.compile(f"{_MARK}{{2,}}")
_SPLIT_SARA_AM = re.compile(f"{NIKHAHIT}({_MARK}*)[{SARA_AA}{SARA_AM}]")
_TONE_AFTER_SARA_AM = re.compile(f"{SARA_AM}([{TONE_MARKS}]+)")
_LOOKALIKES = {"เเ": "แ", "ฤา": "ฤๅ", "ฦา": "ฦๅ"}

MAY_NEED_REPAIR = "|".join(
    [
        NIKHAHIT,
        f"{SARA_AM}[{TONE_MARKS}]",
        *_LOOKALIKES,
        *(f"[{''.join(_STACKING[height:])}][{marks}]" for height, marks in enumerate(_STACKING)),
    ]
)
"""A pattern that is found in every text that `repair_spelling` would change, and in few others."""


def repair_spelling(text: str) -> str:
    """Gives one spelling to each written form. Different marks all stay."""
    before = None
    while text != before:  # one repair can expose another
        before = text
        if NIKHAHIT in text:
            text = _SPLIT_SARA_AM.sub(rf"\1{SARA_AM}", text)
        if SARA_AM in text:
            text = _TONE_AFTER_SARA_AM.sub(lambda match: match[1] + SARA_AM, text)
        text = _STACK.sub(_restack, text)
        for typed, meant in _LOOKALIKES.items():
            text = text.replace(typed, meant)
    return text


def displayed(character: str) -> str:
    """A character shown alone: a mark sits on a dotted circle, and no character at all is ∅."""
    return f"◌{character}" if character in _HEIGHT else character or "∅"


def _restack(marks: re.Match[str]) -> str:
    return "".join(sorted(dict.fromkeys(marks[0]), key=_HEIGHT.__getitem__))
