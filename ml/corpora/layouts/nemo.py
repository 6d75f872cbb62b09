"""NeMo manifests, and other JSON lines that name an audio file or a clip."""

from collections.abc import Iterator
from pathlib import Path

from ml.corpora.columns import find_columns, known_fields, require_text_column
from ml.corpora.fields import FieldReader
from ml.corpora.listing import Listing, Request
from ml.corpora.rows import Row
from ml.corpora.textfiles import convert_rows, head_records, parse_record, read_lines


def recognise(request: Request) -> Listing | None:
    path = request.path
    if not path.is_file() or not find_columns(_names(path, request)).keys() & {"path", "id"}:
        return None
    return Listing("nemo", [path], lambda: read_json_lines(path, request, FieldReader(path, request)))


def read_json_lines(manifest: Path, request: Request, reader: FieldReader) -> Iterator[Row]:
    text_column = request.source.text_column
    require_text_column(manifest, _names(manifest, request), text_column)
    return convert_rows(
        manifest,
        read_lines(manifest, request.source.encoding),
        lambda file, line, text: reader.rows(file, line, known_fields(parse_record(text), text_column)),
    )


def _names(manifest: Path, request: Request) -> tuple[str, ...]:
    return tuple(name for record in head_records(manifest, request.source.encoding) for name in record)
