"""Transcripts without their audio: references, a system's output, a truth, or labels to lay over a corpus."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ml.corpora.checks import reject_duplicates
from ml.corpora.matching import match_rows
from ml.corpora.paths import explaining_locale
from ml.corpora.read import open_corpus
from ml.corpora.rows import where, with_columns
from ml.corpora.settings import CorpusSource
from ml.errors import UserError


@explaining_locale()
def read_labels(source: CorpusSource, root: Path, role: str | None = None) -> pa.Table:
    """Any row that cannot be read stops it, since a label that went missing would skew a score."""
    rows = open_corpus(source, root, role=role).table()
    # A row that has an id was rejected only for its audio, which is not needed here.
    rows = with_columns(rows, reason=pc.if_else(pc.is_null(rows["id"]), rows["reason"], None))
    rows = reject_duplicates(rows)
    faulty = rows.filter(pc.is_valid(rows["reason"]))
    if len(faulty):
        first = faulty.slice(0, 1).to_pylist()[0]
        named = f" {first['id']!r}" if first["id"] else ""
        others = f" ({len(faulty)} rows have a fault)" if len(faulty) > 1 else ""
        raise UserError(f"{where(first)}: {first['reason']}{named}. Mend or remove that row{others}.")
    return rows


def matched_texts(clips: pa.Table, labels: pa.Table, name: str) -> pa.ChunkedArray:
    """Each clip's text in `labels`, or null. Labels that fit no clip at all are the wrong file."""
    positions = match_rows(clips, labels)
    if len(clips) and len(labels) and positions.null_count == len(clips):
        raise UserError(
            f"{name} matches no clip: it has ids such as {labels['id'][0].as_py()!r}, and the clips have "
            f"{pc.first(clips['id']).as_py()!r}.\nEach of its rows must give a clip's id or audio path, "
            "and then the text."
        )
    return labels["text"].take(positions)


def lay_over(rows: pa.Table, source: CorpusSource, root: Path) -> pa.Table:
    """Replaces the text of the rows that `source.labels` lists."""
    if source.labels is None:
        return rows
    labels = read_labels(source.labels, root)
    if labels["text"].null_count == len(labels):
        raise UserError(f"{source.labels.path} holds no labels. Give it rows of id<TAB>text.")
    rows = reject_duplicates(rows)  # an id that occurs twice would match nothing
    candidates = with_columns(
        rows, **{key: pc.if_else(pc.is_null(rows["reason"]), rows[key], None) for key in ("id", "recording")}
    )
    texts = matched_texts(candidates, labels, source.labels.path)
    rows = with_columns(rows, text=pc.coalesce(texts, rows["text"]))
    if source.only_relabelled:
        return rows.filter(pc.or_(pc.is_valid(texts), pc.is_valid(rows["reason"])))
    return rows
