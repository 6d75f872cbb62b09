"""Which of several licences binds a model most."""

import re
from collections.abc import Iterable

UNKNOWN = "unknown"
GIGASPEECH2 = "GigaSpeech 2 terms (non-commercial research and education)"

_PERMISSIVE = {"by", "mit", "bsd", "apache"}


def strictest(licences: Iterable[str]) -> str:
    return max(sorted(licences), key=_strictness, default=UNKNOWN)


def _strictness(licence: str) -> tuple[int, ...]:
    """A known ban on commercial use comes first, then terms that we cannot read, then lesser duties."""
    words = set(re.findall(r"[a-z]+0?", licence.lower().replace("non-commercial", "nc")))
    non_commercial = bool(words & {"nc", "noncommercial"})
    public = bool(words & {"cc0", "unlicense"}) or {"public", "domain"} <= words
    attribution = bool(words & _PERMISSIVE) and ("by" not in words or "cc" in words)
    unread = not (non_commercial or public or attribution)
    return non_commercial, unread, "nd" in words, "sa" in words, attribution
