"""A table for each output. Dagster shows its cells as plain text, which Markdown's would not be."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.compute as pc
import pyarrow.dataset
from dagster import MetadataValue, TableColumn, TableRecord, TableSchema

from ml.files import read_json
from ml.reports import refinement_tables, tables

_SAMPLED_ROWS = 8
# The first of these files that an output has gives its table.
_REPORTS = {
    "summary.json": tables.systems_table,
    "corpora.json": tables.corpora_table,
    "segments.json": tables.segments_table,
    "sweep.json": tables.sweep_table,
    "refinement.json": refinement_tables.corpora_table,
    "compression_study.json": tables.study_table,
}
_SAMPLES = {
    "decisions.parquet": ("not_kept", ["decision", "given", "label", "key"], pc.field("decision") != "kept"),
    "transcripts.parquet": ("transcripts", ["text", "key"], None),
    "corrections.parquet": ("corrected", ["text", "key"], None),
}


def preview(folder: Path) -> dict[str, Any]:
    sizes = {path.name: _bytes_in(path) for path in sorted(folder.iterdir())}
    return {"megabytes": round(sum(sizes.values()) / 1e6, 3), **_best_table(folder, sizes)}


def table_value(frame: pd.DataFrame) -> MetadataValue[Any]:
    rows = frame.astype(object).fillna("–").astype(str).to_dict("records")
    return MetadataValue.table(
        list(map(TableRecord, rows)), TableSchema(list(map(TableColumn, frame.columns)))
    )


def _best_table(folder: Path, sizes: dict[str, int]) -> dict[str, Any]:
    for name, make in _REPORTS.items():
        if name in sizes:
            return {"table": table_value(make(read_json(folder / name)))}
    for name, (title, columns, condition) in _SAMPLES.items():
        if name in sizes:
            rows = pyarrow.dataset.dataset(folder / name).head(
                _SAMPLED_ROWS, columns=columns, filter=condition
            )
            if len(rows):
                return {f"first_{title}": table_value(rows.to_pandas())}
    files = pd.DataFrame({"file": list(sizes), "bytes": [f"{size:,}" for size in sizes.values()]})
    return {"files": table_value(files)}


def _bytes_in(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
