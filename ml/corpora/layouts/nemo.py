"""NeMo manifests, and other JSON lines that name an audio file."""

from collections.abc import Iterator
from pathlib import Path

from ml.corpora.columns import FieldReader, known_fields
from ml.corpora.listing import Listing, Request
from ml.corpora.rows import Row
from ml.corpora.textfiles import convert_rows, parse_record, read_lines

SUFFIXES = (".json", ".jsonl", ".ndjson", ".json.gz", ".jsonl.gz")


def recognise(request: Request) -> Listing | None:
    path = request.path
    if not path.is_file() or not path.name.lower().endswith(SUFFIXES):
        return None
    return Listing("nemo", [path], lambda: read_json_lines(path, request))


def read_json_lines(manifest: Path, request: Request) -> Iterator[Row]:
    source = request.source
    reader = FieldReader(manifest, request.audio_folder(manifest.parent, request.root), source.encoding)
    return convert_rows(
        manifest,
        read_lines(manifest, source.encoding),
        lambda file, line, text: [
            reader.row(file, line, known_fields(parse_record(text), source.text_column))
        ],
    )
