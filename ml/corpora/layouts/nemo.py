"""NeMo manifests, and other JSON lines that name an audio file or a clip."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ml.corpora.columns import find_columns, known_fields, require_text_column
from ml.corpora.fields import FieldReader, segment_id
from ml.corpora.json_blocks import TEXT, Irregular, block_rows, find_audio, in_blocks, parse_block, require
from ml.corpora.listing import Listing, Request
from ml.corpora.rows import Row, to_table
from ml.corpora.textfiles import Lines, convert_rows, head_records, parse_record, read_lines

_TYPES = dict.fromkeys(("path", "id", "text", "speaker"), TEXT) | dict.fromkeys(
    ("start", "duration"), pa.float64()
)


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
        for lines in in_blocks(self._lines()):
            try:
                yield self._regular_block(lines)
            except Irregular:
                yield to_table(self._convert(lines))

    def _regular_block(self, lines: Lines) -> pa.Table:
        columns = find_columns(self.names, self._text_column)
        require("path" in columns and columns.keys() <= _TYPES.keys())
        require(len(set(columns.values())) == len(columns))  # a slice may read any field as the text
        parsed = parse_block(lines, {name: _TYPES[field] for field, name in columns.items()}, others="infer")
        fields = {field: parsed.pop(name) for field, name in columns.items()}
        require(not find_columns(tuple(parsed), self._text_column))
        paths = fields.pop("path")
        fields["recording"] = find_audio(paths, self._reader.audio)
        fields["start"] = pc.fill_null(fields.get("start", pa.nulls(len(lines), pa.float64())), 0.0)
        if "id" not in fields or fields["id"].null_count == len(lines):
            spans = zip(paths.to_pylist(), fields["start"].to_pylist(), strict=True)
            fields["id"] = [
                segment_id(path.removeprefix(self._reader.prefix), start, None) for path, start in spans
            ]
        else:
            require(not fields["id"].null_count)
        return block_rows(str(self._path), lines, **fields)

    def _lines(self) -> Iterator[tuple[int, str]]:
        require_text_column(self._path, self.names, self._text_column)
        return read_lines(self._path, self._encoding)

    def _convert(self, lines: Iterable[tuple[int, str]]) -> Iterator[Row]:
        def convert(file: str, line: int, text: str) -> tuple[Row, ...]:
            return self._reader.rows(file, line, known_fields(parse_record(text), self._text_column))

        return convert_rows(self._path, lines, convert)
