"""Finds a table's delimiter and columns from its first lines."""

import re
from collections import Counter

from ml.corpora.columns import find_columns
from ml.corpora.delimited import SPACE, Header, split_cells
from ml.corpora.paths import AUDIO_NAME, is_audio
from ml.corpora.textfiles import Lines

DELIMITERS = "\t,;|"

_OTHER_FORMAT = re.compile(r'\s*(?:[\[{]\s*(?:["{]|$)|<)')  # JSON or markup


def find_header(lines: Lines, text_column: str | None = None) -> Header | None:
    """The line that names most known columns, a path or an id among them. Titles above it are skipped."""
    candidates: list[Header] = []
    for position, (number, line) in enumerate(lines):
        if candidates and AUDIO_NAME.search(line):
            break
        for delimiter in "\t" if "\t" in line else DELIMITERS:
            names = tuple(_filled(split_cells(line, delimiter)))
            found = find_columns(names, text_column)
            columns = {field: names.index(name) for field, name in found.items()}
            header = Header(number, delimiter, names, columns)
            if _is_header(header, lines[position + 1 :]):
                candidates.append(header)
    return max(candidates, key=lambda header: (len(header.columns), len(header.names)), default=None)


def _is_header(header: Header, below: Lines) -> bool:
    """One known name is weak evidence, since a transcript may be the word `file`."""
    if not header.columns.keys() & {"path", "id"} or any(is_audio(name.strip()) for name in header.names):
        return False
    if len(header.columns) > 1:
        return True
    if "id" in header.columns:
        return header.columns["id"] == 0 and len(header.names) > 1
    return any(AUDIO_NAME.search(line) for _, line in below)


def infer_header(lines: Lines) -> Header | None:
    """For a table without a header: a path or an id, and its text. Any more columns would be a guess."""
    texts = [line for _, line in lines]
    if not texts or _OTHER_FORMAT.match(texts[0]):
        return None
    if all(is_audio(text.strip()) and not set(text) & set(DELIMITERS) for text in texts):
        return Header(0, "\t", ("",), {"path": 0})
    delimiter = _delimiter(texts)
    rows = [_filled(split_cells(text, delimiter)) for text in texts]
    widths = Counter(len(cells) for cells in rows)
    if widths.total() - widths[1] - widths[2] > len(rows) / 2 or (delimiter == SPACE and not widths[2]):
        return None
    audio = Counter(index for cells in rows for index, cell in enumerate(cells) if is_audio(cell.strip()))
    columns = {"text": 0, "path": 1} if audio[1] > len(rows) / 2 else {"id": 0, "text": 1}
    return Header(0, delimiter, ("", ""), columns)


def _delimiter(texts: list[str]) -> str:
    """A tab if there is any; otherwise the mark that follows the first cell on most lines."""
    if any("\t" in text for text in texts):
        return "\t"

    def rows_split_by(delimiter: str) -> tuple[int, int]:
        rows = [cells for text in texts if len(cells := split_cells(text, delimiter)) > 1]
        named = [cells[0] for cells in rows if len(cells[0].split()) == 1 or is_audio(cells[0].strip())]
        return len(named), -sum(map(len, named))

    return max([*DELIMITERS[1:], SPACE], key=rows_split_by)


def _filled(cells: list[str]) -> list[str]:
    while len(cells) > 1 and not cells[-1].strip():
        cells.pop()
    return cells
