"""Tables as people save them. A stray quote never swallows the rows after it, as in `csv` it would."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

from ml.corpora.paths import AUDIO_NAME, is_audio
from ml.corpora.rows import BadRow
from ml.corpora.textfiles import Record, read_lines

TAB = "\t"
SPACE = " "  # as in Kaldi: the first run of white space ends the id, and quotes mean nothing
_MAX_CELL_LINES = 20
_ID = re.compile(r"[\w\u0e01-\u0e4e./@#:+-]+")


@cache
def _cell_pattern(delimiter: str, barred: str) -> re.Pattern[str]:
    mark, padding = re.escape(delimiter), "" if delimiter == TAB else " *"
    quoted = f'{padding}"((?:[^"{barred}]|"")*+)"{padding}(?={mark}|\\Z)'
    return re.compile(f"(?:^|{mark})(?:{quoted}|([^{mark}]*))")


def split_cells(line: str, delimiter: str, width: int | None = None) -> list[str]:
    """A cell is unwrapped only if it is wholly quoted and its inner quotes are doubled."""
    if delimiter == SPACE:
        return line.split(None, 1)
    if '"' not in line:
        return line.split(delimiter)
    # Tab-separated corpora leave quotes raw, so there a quoted cell spans a tab only in too wide a row.
    barred = TAB if delimiter == TAB and (width is None or line.count(TAB) < width) else ""
    cells = _cell_pattern(delimiter, barred).findall(line)
    return [quoted.replace('""', '"') or raw for quoted, raw in cells]


@dataclass(frozen=True)
class Header:
    line: int  # 0 where the file has none
    delimiter: str
    names: tuple[str, ...]
    columns: dict[str, int]

    def fields(self, cells: list[str]) -> Record:
        if len(cells) > len(self.names) and any(cell.strip() for cell in cells[len(self.names) :]):
            raise BadRow(
                f"{len(cells)} cells in a table of {len(self.names)} columns; "
                f"a cell that holds {self.delimiter!r} needs quotes around it"
            )
        if len(cells) == 1 < len(self.names) and not _is_name(cells[0].strip()):
            raise BadRow(f"no {'tab' if self.delimiter == TAB else 'separator'} between the columns")
        # Editors trim a row's trailing empty cells.
        return {field: cells[at].strip() if at < len(cells) else "" for field, at in self.columns.items()}


def _is_name(cell: str) -> bool:
    return is_audio(cell) or _ID.fullmatch(cell) is not None


def read_cells(path: Path, encoding: str | None, header: Header) -> Iterator[tuple[int, list[str]]]:
    """The numbered rows below the header, without empty rows and repeats of the header."""
    lines = (numbered for numbered in read_lines(path, encoding) if numbered[0] > header.line)
    ahead: deque[tuple[int, str]] = deque()
    names = list(header.names) if header.line else None
    width = len(header.names)
    while numbered := (ahead.popleft() if ahead else next(lines, None)):
        number, line = numbered
        cells = split_cells(line, header.delimiter, width)
        if header.delimiter != SPACE and line.count('"') % 2:
            ahead.extend(islice(lines, _MAX_CELL_LINES - len(ahead)))
            cells = _join_wrapped_cell(line, ahead, header) or cells
        if any(map(str.strip, cells)) and cells[:width] != names:
            yield number, cells


def _join_wrapped_cell(line: str, ahead: deque[tuple[int, str]], header: Header) -> list[str] | None:
    """Takes the rest of a quoted cell with line breaks off `ahead`, unless that would take a row."""
    for count, (_, following) in enumerate(ahead, 1):
        line += "\n" + following
        if line.count('"') % 2:
            continue
        cells = split_cells(line, header.delimiter)
        wrapped = [cell for cell in cells if "\n" in cell]
        # A cell that kept its quotes was not closed properly.
        closed = all(f'"{cell}"' in line.replace('""', '"') for cell in wrapped)
        if not closed or len(cells) < len(header.names) or any(map(AUDIO_NAME.search, wrapped)):
            return None
        for _ in range(count):
            ahead.popleft()
        return cells
    return None
