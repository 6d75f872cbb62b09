"""The manifests that `ethai split` writes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ml.audio.decode import MIX
from ml.corpora.corpus import read_usable, total_seconds
from ml.corpora.licences import strictest, write_card
from ml.corpora.rows import with_columns
from ml.corpora.settings import ClipLimits, CorpusSource
from ml.corpora.splitting import By, divide
from ml.errors import UserError
from ml.files import written_whole

DEFAULT_SHARE = 0.1


@dataclass(frozen=True)
class Division:
    by: By
    sets: dict[str, pa.Table]
    licence: str
    rejected: int

    def describe(self) -> str:
        lines = [
            f"{name:8}{len(clips):7,} rows {total_seconds(clips) / 3600:8.2f} h"
            f"{pc.count_distinct(clips['recording']).as_py():7,} recordings"
            for name, clips in self.sets.items()
        ]
        left_out = f" {self.rejected} rejected rows are left out: see `ethai inspect`." * bool(self.rejected)
        return "\n".join([f"The checked data is split by {self.by}.{left_out}", *lines])

    def write(self, out: Path, root: Path) -> None:
        """NeMo JSON lines. A recording inside `root` is named from `out`, so that both can move together."""
        for name, clips in self.sets.items():
            with written_whole(out / f"{name}.jsonl") as partial, partial.open("w", encoding="utf-8") as file:
                for clip in (row for batch in clips.to_batches(8192) for row in batch.to_pylist()):
                    file.write(json.dumps(_record(clip, out, root), ensure_ascii=False) + "\n")
        write_card(out, self.licence)


def split_corpora(
    sources: Sequence[CorpusSource],
    root: Path,
    cache: Path,
    shares: dict[str, float],
    by: By | None = None,
    seed: int = 0,
) -> Division:
    if sum(shares.values()) >= 1:
        raise UserError(
            "Dev and test would leave nothing to train on. Give shares that add up to less than 1."
        )
    corpora = [read_usable(source, root, cache, ClipLimits(), "precise") for source in sources]
    tables = [corpus.clips for corpus in corpora]
    if len(tables) > 1:  # their ids may clash
        tables = [
            with_columns(clips, id=pc.binary_replace_slice(clips["id"], 0, 0, f"{number}/"))
            for number, clips in enumerate(tables, 1)
        ]
    clips = pa.concat_tables(tables)
    sets, by = divide(clips, shares, by, seed)
    return Division(
        by,
        {name: clips.filter(sets == name) for name in ("precise", *shares)},
        strictest(corpus.licence for corpus in corpora),
        sum(len(corpus.rejects) for corpus in corpora),
    )


def _record(clip: dict[str, Any], out: Path, root: Path) -> dict[str, Any]:
    path = Path(clip["recording"])
    if path.is_relative_to(root):
        path = Path(*[".."] * len(out.relative_to(root).parts), path.relative_to(root))
    record = {
        "id": clip["id"],
        "audio_filepath": str(path),
        "offset": clip["start"],
        "duration": clip["duration"],
        "channel": None if clip["channel"] == MIX else clip["channel"],
        "speaker": clip["speaker"],
        "text": clip["text"],
    }
    return {key: value for key, value in record.items() if value is not None}
