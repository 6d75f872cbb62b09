"""Hugging Face's audiofolder: a metadata file at the root, or one in each split's folder."""

from collections.abc import Iterator
from pathlib import Path

from ml.corpora.fields import FieldReader
from ml.corpora.layouts.nemo import JsonLines
from ml.corpora.layouts.parquet import read_parquet
from ml.corpora.layouts.table import read_table, table_header
from ml.corpora.listing import Listing, Request
from ml.corpora.rows import Row
from ml.errors import UserError

_NAMES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")


def recognise(request: Request) -> Listing | None:
    at_root = [file for file in request.files_named(_NAMES) if file.name in _NAMES]
    splits = {file.parent.name: file for name in _NAMES[::-1] for file in request.path.glob(f"*/{name}")}
    if not at_root and not splits:
        return None
    manifest = at_root[0] if at_root else request.choose_split(splits)
    return Listing("audiofolder", [manifest], lambda: _rows(manifest, request, bool(at_root)))


def _rows(manifest: Path, request: Request, split_by_folder: bool) -> Iterator[Row]:
    reader = FieldReader(manifest, request, split_by_folder)
    if manifest.suffix == ".parquet":
        return read_parquet(manifest, request, reader)
    if manifest.suffix == ".jsonl":
        return JsonLines(manifest, request, reader).rows()
    if (header := table_header(manifest, request)) is None:
        raise UserError(f"{manifest} has no file_name column. Give it the header file_name,transcription.")
    return read_table(manifest, header, request, reader)
