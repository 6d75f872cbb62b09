"""Any column of the manifests, for each clip."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ml.corpora.columns import MissingColumn
from ml.corpora.members import Member, members
from ml.corpora.read import open_corpus
from ml.corpora.settings import DataSettings
from ml.errors import UserError

_LAYOUTS_WITH_COLUMNS = {"audiofolder", "common_voice", "msr86k", "nemo", "parquet", "table"}
_IN_THE_POOL = ("speaker", "corpus", "recording", "channel")


def manifest_columns(data: DataSettings, pool: Path, root: Path) -> pa.Table:
    """`key`, and each of `data.slices` as text. It is null in a corpus that lacks it."""
    clips = pq.read_table(pool, columns=["key", *(name for name in _IN_THE_POOL if name in data.slices)])
    columns = {"key": clips["key"]}
    for name in data.slices:
        if name in _IN_THE_POOL:
            columns[name] = clips[name].cast(pa.large_string())
            continue
        parts = [part for one in members(data) if one.role != "test" and (part := _column(one, name, root))]
        if not parts or name == "key":
            raise UserError(
                f"data.slices: no training or dev corpus has a column {name!r} of text or numbers."
            )
        found = pa.concat_tables(parts)
        columns[name] = found["value"].take(pc.index_in(clips["key"], found["key"].cast(pa.string())))
    return pa.table(columns)


def _column(member: Member, name: str, root: Path) -> pa.Table | None:
    """A reader takes any column for the transcript, if it is asked to."""
    try:
        listing = open_corpus(member.source.model_copy(update={"text_column": name}), root, role=member.role)
        if listing.layout not in _LAYOUTS_WITH_COLUMNS:
            return None
        rows = listing.table()
    except MissingColumn:
        return None
    keys = pc.binary_replace_slice(rows["id"], 0, 0, f"{member.name}/")
    return pa.table({"key": keys, "value": rows["text"]}).drop_null()
