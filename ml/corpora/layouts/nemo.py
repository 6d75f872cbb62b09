"""NeMo manifests, and other JSON lines that name an audio file or a clip."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa

from ml.corpora.columns import find_columns, known_fields, require_text_column
from ml.corpora.fields import FieldReader
from ml.corpora.json_blocks import regular_block
from ml.corpora.listing import Listing, Request
from ml.corpora.rows import BATCH_ROWS, Row, to_table
from ml.corpora.textfiles import convert_rows, head_records, parse_record, read_lines


def recognise(request: Request) -> Listing | None:
    if not request.path.is_file():
        return None
    manifest = JsonLines(request.path, request, FieldReader(request.path, request))
    if not find_columns(manifest.names).keys() & {"path", "id"}:
        return None
    return Listing("nemo", [request.path], manifest.rows, blocks=manifest.blocks)


class JsonLines:
    def __init__(self, path: Path, request: Request, reader: FieldReader) -> None:
        self._path, self._reader = path, reader
        self._encoding, self._text_column = request.source.encoding, request.source.text_column
        self.names = tuple(dict.fromkeys(name for row in head_records(path, self._encoding) for name in row))

    def rows(self) -> Iterator[Row]:
        return self._convert(self._lines())

    def blocks(self) -> Iterator[pa.Table]:
        lines = self._lines()
        while block := list(islice(lines, BATCH_ROWS)):
            regular = regular_block(str(self._path), block, self.names, self._text_column, self._reader)
            yield to_table(self._convert(block)) if regular is None else regular

    def _lines(self) -> Iterator[tuple[int, str]]:
        require_text_column(self._path, self.names, self._text_column)
        return read_lines(self._path, self._encoding)

    def _convert(self, lines: Iterable[tuple[int, str]]) -> Iterator[Row]:
        def convert(file: str, line: int, text: str) -> tuple[Row, ...]:
            return self._reader.rows(file, line, known_fields(parse_record(text), self._text_column))

        return convert_rows(self._path, lines, convert)
