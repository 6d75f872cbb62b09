"""Parquet data sets as huggingface.co keeps them, FLEURS among them, and Parquet tables of paths."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ml.corpora.columns import find_columns, known_fields, require_text_column
from ml.corpora.fields import FieldReader
from ml.corpora.licences import FLEURS
from ml.corpora.listing import SPLITS, Listing, Request, split_family
from ml.corpora.paths import without_suffix
from ml.corpora.rows import Row, as_name
from ml.corpora.textfiles import Record, convert_rows
from ml.corpora.unpacking import unpacked_folder, unpacking
from ml.errors import UserError

_BATCH_ROWS = 256  # a row may hold megabytes of audio
_SHARD_NUMBER = re.compile(r"[-_]?\d+(-of-\d+.*)?$")


def recognise(request: Request) -> Listing | None:
    path = request.path
    if path.is_file():
        shards = [path] if path.suffix.lower() == ".parquet" else []
    else:
        shards = sorted(path.glob("[!.]*.parquet"))
        shards = shards or [
            shard for shard in sorted(path.glob("*/[!.]*.parquet")) if _split(shard) in SPLITS
        ]
    splits: dict[str, list[Path]] = {}
    for shard in shards:
        splits.setdefault(_split(shard), []).append(shard)
    if not splits:
        return None
    shards = shards if path.is_file() else request.choose_split(splits)
    is_fleurs = {"raw_transcription", "num_samples", "lang_id"} <= set(_open(shards[0]).schema_arrow.names)
    return Listing(
        "fleurs" if is_fleurs else "parquet",
        shards,
        lambda: (
            row for shard in shards for row in read_parquet(shard, request, FieldReader(shard, request))
        ),
        FLEURS if is_fleurs else None,
    )


def _split(shard: Path) -> str:
    """From names such as `train-00000-of-00003`, `fleurs-validation` and `test/0000`."""
    name = _SHARD_NUMBER.sub("", shard.stem) or shard.parent.name
    last = split_family(name.rpartition("-")[2])
    return last if last in SPLITS else name


def _open(shard: Path) -> pq.ParquetFile:
    try:
        return pq.ParquetFile(shard)
    except pa.ArrowInvalid as error:
        raise UserError(f"{shard} is a damaged or incomplete Parquet file. Download it again.") from error


def read_parquet(shard: Path, request: Request, reader: FieldReader) -> Iterator[Row]:
    """Rows are numbered from 1 in place of lines."""
    schema, text_column = _open(shard).schema_arrow, request.source.text_column
    require_text_column(shard, schema.names, text_column)
    columns = list(find_columns(tuple(schema.names), text_column).values())
    structs = (field for field in schema if pa.types.is_struct(field.type))
    audio = next((field.name for field in structs if {"bytes", "path"} <= set(field.type.names)), None)
    if audio:
        records = _with_embedded_audio(shard, [name for name in columns if name != audio], audio, request)
    else:
        records = (known_fields(record, text_column) for record in _records(shard, columns))
    return convert_rows(shard, enumerate(records, 1), reader.rows)


def _records(shard: Path, columns: Sequence[str]) -> Iterator[Record]:
    with _open(shard) as file:
        for batch in file.iter_batches(_BATCH_ROWS, columns=columns):
            yield from batch.to_pylist()


def _with_embedded_audio(shard: Path, columns: list[str], audio: str, request: Request) -> Iterator[Record]:
    written = _write_audio(shard, audio, request) if request.cache else {}
    for number, record in enumerate(_records(shard, [*columns, f"{audio}.path"]), 1):
        named = (record.pop(audio) or {}).get("path")
        fields = known_fields(record, request.source.text_column)
        named = named or as_name(fields.get("path"), "the path")
        # FLEURS's own id numbers the sentence, so the file's name comes first.
        clip = named and without_suffix(named.rpartition("/")[2])
        clip = clip or as_name(fields.get("id"), "the id") or f"{shard.stem}-{number}"
        yield {**fields, "id": clip, "path": written.get(number) or named or clip}


def _write_audio(shard: Path, audio: str, request: Request) -> dict[int, str]:
    """The file of each row that has bytes. Decoders tell formats by content, so files need no extension."""
    folder = unpacked_folder(shard, request)
    with unpacking(shard, folder) as needed:
        for number, record in enumerate(_records(shard, [f"{audio}.bytes"]) if needed else (), 1):
            if (content := (record[audio] or {}).get("bytes")) is None:
                (folder / str(number)).unlink(missing_ok=True)
            else:
                (folder / str(number)).write_bytes(content)
    return {int(file.name): str(file) for file in folder.glob("[0-9]*")}
