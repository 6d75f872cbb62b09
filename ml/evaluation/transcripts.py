"""References and a system's output, read from files and paired clip by clip."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ml.corpora.labels import matched_texts, read_labels
from ml.corpora.settings import CorpusSource
from ml.errors import UserError
from ml.text import thai_nlp


class References:
    def __init__(self, source: CorpusSource, root: Path, spell_numbers: bool = False) -> None:
        self._spell_numbers = spell_numbers
        self._root, self._rows = root, read_labels(source, root)
        self._labelled = pc.is_valid(self._rows["text"])
        self.texts: list[str] = self._texts(self._rows["text"])
        recordings = pc.coalesce(self._rows["recording"], self._rows["id"])
        self.recordings: list[str] = recordings.filter(self._labelled).to_pylist()
        self.unlabelled = len(self._rows) - len(self.texts)
        if not any(map(str.strip, self.texts)):
            raise UserError(f"{source.path} holds no transcripts. Give a corpus, or rows of id<TAB>text.")

    def hypotheses(self, source: CorpusSource) -> tuple[list[str | None], int]:
        """The system's text for each reference, or None; and how many of its texts have no reference."""
        rows = read_labels(source, self._root)
        texts = self._texts(matched_texts(self._rows, rows, source.path))
        return texts, pc.count(rows["text"]).as_py() - sum(text is not None for text in texts)

    def _texts(self, column: pa.ChunkedArray) -> list:
        texts = column.filter(self._labelled).to_pylist()
        return [text and thai_nlp.spell_numbers(text) for text in texts] if self._spell_numbers else texts
