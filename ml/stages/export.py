"""A round's labels, for other tools."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq

from ml.corpora.members import sources_with_roles
from ml.corpora.paths import absolute
from ml.corpora.rows import values
from ml.corpora.settings import DataSettings
from ml.corpora.store import load_clips
from ml.errors import UserError
from ml.exporting.destination import require_replaceable
from ml.exporting.export import Export
from ml.exporting.write import is_folder, write_export
from ml.files import read_json
from ml.stages.keyed import lookup
from ml.stages.names import labels_of_round
from ml.stages.workspace import Workspace


def export_labels(
    workspace: Workspace,
    iteration: int,
    out: Path,
    layout: str = "nemo",
    force: bool = False,
    pcm16: bool = False,
) -> int:
    """Writes the kept clips, and returns their number."""
    settings = workspace.settings()
    if iteration > (rounds := settings.refinement.rounds):
        raise UserError(f"There is no round {iteration}: refinement.rounds is {rounds}.")
    require_replaceable(out, is_folder(layout), force)  # before the wait for a large pool
    labels = pq.read_table(workspace.made(labels_of_round(iteration)))
    clips = load_clips(workspace.made("raw_corpora/train"), workspace.root)
    kept = clips.append_column("text", lookup(clips["key"], labels, "text")).filter(
        pc.field("text").is_valid()
    )
    del clips, labels  # gigabytes, of which some writers need a sorted copy
    corpora = read_json(workspace.made("raw_corpora/corpora.json"))["corpora"]
    named = _named_corpora(settings.data, workspace.root) if is_folder(layout) else ()
    export = Export(kept, out, iteration, settings.language, corpora, pcm16)
    write_export(export, layout, chain(named, _recordings(workspace)), force)
    return len(kept)


def _recordings(workspace: Workspace) -> Iterator[str]:
    """Of every split, and of the rejected rows too."""
    root = workspace.root.resolve()
    for name in ("clips", "rejects"):
        table = pq.read_table(workspace.made(f"raw_corpora/{name}.parquet"), columns=["recording"])
        for path in values(pc.unique(table["recording"].cast("large_string")).drop_null()):
            yield path if path.startswith("/") else f"{root}/{path}"


def _named_corpora(data: DataSettings, root: Path) -> Iterator[str]:
    """A corpus that was added since the last run has no recordings in the pool yet."""
    for source, _ in sources_with_roles(data):
        for part in source.parts():
            yield from (str(absolute(root, path)) for path in (part.path, part.audio) if path)
