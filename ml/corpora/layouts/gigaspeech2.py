"""GigaSpeech 2: `id<TAB>text` lists, with each segment's audio in folders that its id spells out."""

import re
from collections.abc import Iterator
from pathlib import Path

from ml.corpora.delimited import Header, read_cells, split_cells
from ml.corpora.layouts.table import table_header
from ml.corpora.licences import GIGASPEECH2
from ml.corpora.listing import Listing, Request
from ml.corpora.rows import BadRow, Row
from ml.corpora.textfiles import convert_rows, head
from ml.corpora.unpacking import ArchivedAudio

_SPLITS = ("train_raw", "train_refined", "dev", "test")
_ID = re.compile(r"\w+(?:-\w+)+")
_NUMERIC_ID = re.compile(r"\d+(?:-\d+)+")


def recognise(request: Request) -> Listing | None:
    files = request.files_named(f"{split}.tsv" for split in _SPLITS)
    headers = {file: header for file in files if (header := _header(file, request))}
    if not headers:
        return None
    # The raw list contains the refined one, so the two are never read together.
    manifest = request.choose_file({file.stem: file for file in headers}, training="train_raw")
    folder = _audio_folder(manifest, request)
    return Listing(
        "gigaspeech2",
        [manifest],
        lambda: _rows(manifest, headers[manifest], folder, request),
        GIGASPEECH2,
        lambda: _archives(folder),
    )


def _header(file: Path, request: Request) -> Header | None:
    if not file.stem.lower().startswith(("train", "dev", "test")):
        return None
    header = table_header(file, request)
    if header is None or header.columns != {"id": 0, "text": 1}:
        return None
    lines = [line for number, line in head(file, request.source.encoding) if number > header.line]
    ids = [first for line in lines if _ID.fullmatch(first := split_cells(line, header.delimiter)[0].strip())]
    if len(ids) <= len(lines) / 2:
        return None
    folder = _audio_folder(file, request)
    if _archives(folder) or any((folder / _place(f"{clip}.wav")).is_file() for clip in ids):
        return header
    # With no audio to tell by, only the release's own names count.
    flat = any((place / f"{clip}.wav").is_file() for place in (folder, file.parent) for clip in ids)
    return header if file.stem in _SPLITS and _NUMERIC_ID.fullmatch(ids[0]) and not flat else None


def _audio_folder(manifest: Path, request: Request) -> Path:
    (parent,) = request.audio_folders(manifest.parent)
    folder = parent / re.sub(r"(train|dev|test).*", r"\1", manifest.stem.lower())
    return parent if request.source.audio and not folder.is_dir() and not _archives(folder) else folder


def _archives(folder: Path) -> list[Path]:
    return [*folder.parent.glob(f"{folder.name}.tar.gz"), *sorted(folder.glob("[!.]*.tar.gz"))]


def _place(name: str) -> str:
    """`A-B-C.wav` lies in `A/B/`."""
    return "/".join([*name.split("-")[:-1], name])


def _rows(manifest: Path, header: Header, folder: Path, request: Request) -> Iterator[Row]:
    audio = ArchivedAudio(folder, _archives(folder), request, _place)

    def convert(file: str, line: int, cells: list[str]) -> Iterator[Row]:
        fields = header.fields(cells)
        if not _ID.fullmatch(clip := fields["id"].strip()):
            raise BadRow("the row is not an id such as 7-7012-3, a tab and the text")
        yield Row(file, line, clip, audio.find(f"{clip}.wav"), fields["text"])

    return convert_rows(manifest, read_cells(manifest, request.source.encoding, header), convert)
