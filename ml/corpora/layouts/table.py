"""A CSV or TSV of paths or ids and their text, with or without a header."""

from collections.abc import Iterator
from pathlib import Path

from ml.corpora.columns import require_text_column
from ml.corpora.delimited import Header, read_cells
from ml.corpora.fields import FieldReader
from ml.corpora.headers import find_header, infer_header
from ml.corpora.listing import Listing, Request
from ml.corpora.rows import Row
from ml.corpora.textfiles import convert_rows, head


def recognise(request: Request) -> Listing | None:
    path = request.path
    if not path.is_file() or (header := table_header(path, request)) is None:
        return None
    return Listing("table", [path], lambda: read_table(path, header, request, FieldReader(path, request)))


def empty(path: Path) -> Listing:
    return Listing("table", [path], lambda: iter(()))


def table_header(path: Path, request: Request) -> Header | None:
    lines = head(path, request.source.encoding)
    return find_header(lines, request.source.text_column) or infer_header(lines)


def read_table(manifest: Path, header: Header, request: Request, reader: FieldReader) -> Iterator[Row]:
    if header.line:
        require_text_column(manifest, header.names, request.source.text_column)
    return convert_rows(
        manifest,
        read_cells(manifest, request.source.encoding, header),
        lambda file, line, cells: reader.rows(file, line, header.fields(cells)),
    )
