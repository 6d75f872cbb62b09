"""The script in which some text is written."""

import unicodedata
from collections import Counter

LANGUAGE_OF_SCRIPT = {"THAI": "th", "LATIN": "en", "LAO": "lo", "KHMER": "km", "MYANMAR": "my"}


def script_shares(text: str) -> dict[str, float]:
    """Each script's share of the letters, the commonest first."""
    scripts: Counter[str] = Counter()
    for letter, count in Counter(filter(str.isalpha, text)).items():
        scripts[unicodedata.name(letter, "?").split()[0]] += count
    return {script: count / scripts.total() for script, count in scripts.most_common()}
