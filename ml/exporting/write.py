"""Writes an export in a layout, whole or not at all."""

from collections.abc import Iterable
from dataclasses import replace

import pyarrow as pa

from ml.exporting import gigaspeech2, kaldi, lhotse, nemo, parquet
from ml.exporting.destination import folder_written_whole, require_no_source, require_replaceable
from ml.exporting.export import Clip, Export
from ml.files import written_whole

_FOLDER_WRITERS = {
    "lhotse": lhotse.write,
    "kaldi": kaldi.write,
    "gigaspeech2": gigaspeech2.write,
    "parquet": parquet.write,
}


def is_folder(layout: str) -> bool:
    return layout in _FOLDER_WRITERS


def write_export(export: Export, layout: str, sources: Iterable[str], force: bool = False) -> None:
    """`sources` are the absolute paths of all that `force` must not delete."""
    out = export.out.resolve()
    require_replaceable(out, is_folder(layout), force)
    require_no_source(out, sources)
    export = replace(export, clips=_sortable(export.clips.select(Clip._fields)), out=out)
    write = {"nemo": nemo.write, **_FOLDER_WRITERS}[layout]
    with (folder_written_whole if is_folder(layout) else written_whole)(out) as partial:
        write(export, partial)
        require_replaceable(out, is_folder(layout), force)  # again, since the writing can take hours


def _sortable(clips: pa.Table) -> pa.Table:
    """Sorting joins a column's chunks, and a pool's text passes the 2 GiB that `string` can hold."""
    types = [pa.large_string() if kind == pa.string() else kind for kind in clips.schema.types]
    return clips.cast(pa.schema(zip(clips.column_names, types, strict=True)))
