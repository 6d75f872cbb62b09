"""A Hugging Face data set: Parquet shards that hold the audio, and a card that names them."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ml.audio.clips import read_clips
from ml.audio.decode import SAMPLE_RATE
from ml.exporting.card import write_card
from ml.exporting.encoding import encode
from ml.exporting.export import Export, each_clip

SHARD_SECONDS = 4 * 3600  # 460 MB at 16 bits, before FLAC
_GROUP_ROWS = 100  # a reader loads a whole group to reach one clip

_PLAIN_COLUMNS = dict.fromkeys(("id", "text", "speaker", "corpus"), "string") | {"duration": "float64"}
_FEATURES = {
    "audio": {"_type": "Audio", "sampling_rate": SAMPLE_RATE},
    **{name: {"_type": "Value", "dtype": kind} for name, kind in _PLAIN_COLUMNS.items()},
}
_SCHEMA = pa.schema(
    {"audio": pa.struct({"bytes": pa.binary(), "path": pa.string()}), **_PLAIN_COLUMNS},
    metadata={"huggingface": json.dumps({"info": {"features": _FEATURES}})},
)


def write(export: Export, folder: Path) -> None:
    (folder / "data").mkdir()
    records, sizes = _records(export), _shard_sizes(export.clips)
    for number, size in enumerate(sizes):
        shard = islice(records, size)
        with pq.ParquetWriter(folder / f"data/train-{number:05}-of-{len(sizes):05}.parquet", _SCHEMA) as file:
            while group := list(islice(shard, _GROUP_ROWS)):
                file.write_table(pa.Table.from_pylist(group, _SCHEMA))
    files = [{"split": "train", "path": "data/train-*"}]
    write_card(export, folder, configs=[{"config_name": "default", "data_files": files}])


def _shard_sizes(clips: pa.Table) -> list[int]:
    shards = clips["duration"].to_numpy().cumsum() // SHARD_SECONDS
    return np.unique(shards, return_counts=True)[1].tolist()


def _records(export: Export) -> Iterator[dict[str, Any]]:
    for clip, samples in zip(each_clip(export.clips), read_clips(export.clips), strict=True):
        yield {
            # With a path, readers would take the file's name for the clip's id.
            "audio": {"bytes": encode(samples, export.pcm16, "FLAC"), "path": None},
            "id": clip.key,
            "text": clip.text,
            "speaker": clip.speaker,
            "corpus": clip.corpus,
            "duration": len(samples) / SAMPLE_RATE,
        }
