"""What is left of a transcript whose decoder got stuck."""

import re

_THREE_COPIES = re.compile(r"(.+?)\1{2,}", re.DOTALL)


def without_loop(text: str) -> str:
    """Ends `text` after the first copy of a phrase that repeats up to its end."""
    text = text.rstrip("\N{REPLACEMENT CHARACTER}")  # the decoder may have stopped inside a character
    loop = _THREE_COPIES.match(text[::-1])
    if not loop:
        return text
    period, end = len(loop[1]), len(text)
    while end > period and text[end - 1] == text[end - 1 - period]:
        end -= 1
    return text[:end]
