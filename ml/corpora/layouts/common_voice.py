"""Mozilla Common Voice. Its columns move between releases, so they are found by name."""

from collections.abc import Iterator
from pathlib import Path

from ml.corpora.columns import plain_name, require_text_column
from ml.corpora.delimited import Header, read_cells
from ml.corpora.headers import find_header
from ml.corpora.listing import Listing, Request
from ml.corpora.paths import tidy, without_suffix
from ml.corpora.rows import Row
from ml.corpora.textfiles import convert_rows, head

_SPLITS = ("train", "dev", "test", "validated", "invalidated", "other")


def recognise(request: Request) -> Listing | None:
    files = request.files_named(f"{split}.tsv" for split in _SPLITS)
    headers = {file: header for file in files if (header := _header(file, request))}
    if not headers:
        return None
    manifest = request.choose_file({file.stem: file for file in headers})
    return Listing("common_voice", [manifest], lambda: _rows(manifest, headers[manifest], request), "CC0-1.0")


def _header(file: Path, request: Request) -> Header | None:
    header = find_header(head(file, request.source.encoding), request.source.text_column)
    if header is None or not {"clientid", "path", "sentence"} <= set(map(plain_name, header.names)):
        return None
    return header


def _rows(manifest: Path, header: Header, request: Request) -> Iterator[Row]:
    require_text_column(manifest, header.names, request.source.text_column)
    clips = request.audio_folder(manifest.parent / "clips", manifest.parent)

    def convert(file: str, line: int, cells: list[str]) -> Iterator[Row]:
        fields = header.fields(cells)
        name = tidy(fields.get("path"))
        speaker = fields.get("speaker", "").strip() or None
        yield Row(file, line, without_suffix(name), clips.find(name), fields.get("text"), speaker)

    return convert_rows(manifest, read_cells(manifest, request.source.encoding, header), convert)
