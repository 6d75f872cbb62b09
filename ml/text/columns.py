"""The normalisers, for Arrow columns. Only the rare text that needs repair goes through Python."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import overload

import pyarrow as pa
import pyarrow.compute as pc

from ml.text.normalise import THAI_LETTERS, scoring_text, training_text
from ml.text.spelling import MAY_NEED_REPAIR

_PLAIN = f"{THAI_LETTERS}a-z0-9"


def scoring_column(texts: pa.Array) -> pa.Array:
    """`scoring_text` of each. A null counts as empty."""
    texts = texts.cast(pa.large_string()).fill_null("")
    unspaced = pc.replace_substring(texts, " ", "")
    is_odd = pc.match_substring_regex(unspaced, f"[^{_PLAIN}]|{MAY_NEED_REPAIR}")
    if not is_odd.true_count:
        return unspaced
    scored = pa.array(map(scoring_text, texts.filter(is_odd).to_pylist()), pa.large_string())
    return pc.replace_with_mask(unspaced, is_odd, scored)


class TrainingTexts(Sequence[str]):
    """`training_text` of each label, made when it is asked for."""

    def __init__(self, labels: pa.ChunkedArray) -> None:
        self.labels = labels

    def __len__(self) -> int:
        return len(self.labels)

    @overload
    def __getitem__(self, place: int) -> str: ...
    @overload
    def __getitem__(self, place: slice) -> list[str]: ...
    def __getitem__(self, place: int | slice) -> str | list[str]:
        if isinstance(place, slice):
            return [self[row] for row in range(len(self))[place]]
        return training_text(self.labels[int(place)].as_py())

    def __iter__(self) -> Iterator[str]:
        for chunk in self.labels.chunks:
            yield from map(training_text, chunk.to_pylist())

    @cached_property
    def characters(self) -> frozenset[str]:
        """Of all the texts. A label is passed over if it has only known ones, which cannot combine."""
        found: set[str] = set()
        for chunk in self.labels.chunks:
            inert = "".join(f"\\x{{{ord(one):x}}}" for one in sorted(found) if _stays_as_it_is(one))
            news = f"[^{inert}]|{MAY_NEED_REPAIR}" if inert else ""
            for label in chunk.filter(pc.match_substring_regex(chunk, news)).to_pylist():
                found.update(training_text(label))
        return frozenset(found)


def _stays_as_it_is(character: str) -> bool:
    """Whatever stands before it. NFC joins only marks and Hangul's letters to their neighbours."""
    is_joined = unicodedata.category(character)[0] == "M" or "\u1100" <= character <= "\u11ff"
    return not is_joined or bool(re.match(f"[{THAI_LETTERS}]", character))
