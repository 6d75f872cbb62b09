"""The stage that reads what a reviewer has written: corrections, and equivalent spellings."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ml.corpora.delimited import split_cells
from ml.corpora.labels import read_labels
from ml.corpora.matching import match_rows
from ml.corpora.rows import where, with_columns
from ml.corpora.settings import CorpusSource
from ml.corpora.store import load_clips
from ml.errors import UserError
from ml.files import write_json
from ml.stages.keyed import write_table
from ml.stages.running import Figures, Run
from ml.text.normalise import scoring_text


def read_review(run: Run) -> Figures:
    settings, root = run.settings.refinement, run.workspace.root
    corrections = pa.table({"key": pa.array([], pa.string()), "text": pa.array([], pa.large_string())})
    if settings.corrections:
        clips = load_clips(run.input("raw_corpora/train"), root)
        corrections = match_corrections(
            clips, settings.corrections, root, bool(run.settings.data.pilot_hours)
        )
    spellings = read_spellings(root / Path(settings.spellings).expanduser()) if settings.spellings else {}
    write_table(corrections, run.out / "corrections.parquet")
    write_json(run.out / "spellings.json", spellings)
    return {"corrections": len(corrections), "spellings": len(spellings)}


def match_corrections(clips: pa.Table, source: CorpusSource, root: Path, is_sample: bool = False) -> pa.Table:
    """`key` and `text`, which is null for a clip to drop. A row that fits no one clip would be lost work."""
    rows = read_labels(source, root)
    by_key = pc.index_in(clips["key"], rows["id"].cast(pa.string()))  # as the reports name clips
    others = with_columns(rows, id=pc.if_else(pc.is_in(rows["id"], clips["key"]), None, rows["id"]))
    places = pc.coalesce(by_key, match_rows(clips, others).cast(by_key.type))
    if not is_sample and len(lost := np.setdiff1d(np.arange(len(rows)), places.drop_null())):
        (first,) = rows.take(lost[:1]).to_pylist()
        raise UserError(
            f"{where(first)}: {first['id']!r} names no one training clip ({len(lost)} such rows).\n"
            "Name each clip by its key in decisions.parquet, or on the listening page."
        )
    texts = [text if text and text.strip() else None for text in rows["text"].to_pylist()]
    found = pa.table({"key": clips["key"], "text": pa.array(texts, pa.large_string()).take(places)})
    return found.filter(pc.is_valid(places))


def read_spellings(path: Path) -> dict[str, str]:
    """Each spelling → the one that stands for its row, and for every row that shares a spelling with it."""
    if not path.is_file():
        raise UserError(f"refinement.spellings, {path}, does not exist. Check the path.")
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise UserError(f"refinement.spellings, {path}, is not UTF-8. Save it as UTF-8.") from None
    first_of: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        separator = next((mark for mark in "\t;,|" if mark in line), "\t")
        forms = [form for cell in split_cells(line, separator) if (form := scoring_text(cell))]
        if len(forms) == 1:
            raise UserError(
                f"{path}:{number} has one spelling. Put a tab between those that are equivalent. "
                "Punctuation and signs such as % count for nothing."
            )
        joined = [first_of.get(form, form) for form in forms]
        if any(form in first_of for form in forms):
            first_of |= {form: joined[0] for form, first in first_of.items() if first in joined}
        first_of |= dict.fromkeys(forms, joined[0]) if forms else {}
    return first_of
