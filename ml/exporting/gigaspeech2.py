"""GigaSpeech 2's layout: `id<TAB>text`, and a WAV for each clip in the folders that its id spells out."""

import json
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ml.audio.clips import read_clips
from ml.corpora.rows import values
from ml.exporting.card import write_card
from ml.exporting.encoding import write_wav
from ml.exporting.export import Export, each_clip, one_line

_LISTS = ("train_raw", "train_refined", "dev", "test")
_KEY_WITH_RELEASED_ID = r"^[^/]*/(?P<id>\d{1,20}-\d{1,20}-\d{1,20})$"


def write(export: Export, folder: Path) -> None:
    data = folder / "data" / export.language
    data.mkdir(parents=True)
    for name in _LISTS:  # Lhotse's recipe opens all four
        (data / f"{name}.tsv").touch()
    filled = data / ("train_refined.tsv" if export.iteration else "train_raw.tsv")
    clips = zip(_ids(export.clips), each_clip(export.clips), read_clips(export.clips), strict=True)
    with filled.open("w", encoding="utf-8") as tsv, (data / "keys.jsonl").open("w", encoding="utf-8") as keys:
        for name, clip, samples in clips:
            write_wav(data.joinpath("train", *name.split("-")[:-1], f"{name}.wav"), samples, export.pcm16)
            tsv.write(f"{name}\t{_cell(clip.text)}\n")
            keys.write(json.dumps({"id": name, "key": clip.key}, ensure_ascii=False) + "\n")
    write_card(export, folder)


def _ids(clips: pa.Table) -> Iterator[str]:
    """The first clip with an id like the release's keeps it. The `x` keeps the others apart from those."""
    own = pc.struct_field(pc.extract_regex(clips["key"], _KEY_WITH_RELEASED_ID), "id")
    firsts = pc.index_in(own, own, skip_nulls=True)
    for row, (name, first) in enumerate(zip(values(own), values(firsts), strict=True)):
        yield name if first == row else f"x{row // 1_000_000}-{row // 1000 % 1000}-{row % 1000}"


def _cell(text: str) -> str:
    """The layout has no quoting. A space, which readers trim, stops ours from unwrapping a quoted label."""
    cell = one_line(text).replace("\t", " ")
    return f"{cell} " if cell.startswith('"') and cell.endswith('"') else cell
