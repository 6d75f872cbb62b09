"""Which of several licences binds a model most."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from ruamel.yaml import YAML, YAMLError

UNKNOWN = "unknown"
GIGASPEECH2 = "GigaSpeech 2 terms (non-commercial research and education)"
FLEURS = "CC-BY-4.0"
MSR86K = "CC-BY-NC-ND-4.0"

_FRONT_MATTER = re.compile(r"---\n(.*?)\n---", re.DOTALL)
_PERMISSIVE = {"by", "mit", "bsd", "apache"}


def strictest(licences: Iterable[str]) -> str:
    return max(sorted(licences), key=_strictness, default=UNKNOWN)


def is_non_commercial(terms: str) -> bool:
    return bool(_words(terms) & {"nc", "noncommercial"})


def card_licence(corpus: Path) -> str | None:
    """The licence in a data set's card, which is the `README.md` in its folder."""
    card = (corpus if corpus.is_dir() else corpus.parent) / "README.md"
    try:
        front = _FRONT_MATTER.match(card.read_text(encoding="utf-8-sig"))
        fields = YAML(typ="safe", pure=True).load(front[1]) if front else {}
        named = fields.get("license_name", "other") if fields["license"] == "other" else fields["license"]
    except (OSError, UnicodeError, YAMLError, KeyError, TypeError):
        return None
    return strictest(map(str, named if isinstance(named, list) else [named])) if named else None


def write_card(folder: Path, licence: str) -> None:
    """So that manifests that are derived from a corpus keep its licence."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "README.md").write_text(f"---\nlicense: {json.dumps(licence)}\n---\n", encoding="utf-8")


def _words(terms: str) -> set[str]:
    return set(re.findall(r"[a-z]+0?", terms.lower().replace("non-commercial", "nc")))


def _strictness(licence: str) -> tuple[int, ...]:
    """A known ban on commercial use comes first, then terms that we cannot read, then lesser duties."""
    words, non_commercial = _words(licence), is_non_commercial(licence)
    public = bool(words & {"cc0", "unlicense"}) or {"public", "domain"} <= words
    attribution = bool(words & _PERMISSIVE) and ("by" not in words or "cc" in words)
    unread = not (non_commercial or public or attribution)
    return non_commercial, unread, "nd" in words, "sa" in words, attribution
