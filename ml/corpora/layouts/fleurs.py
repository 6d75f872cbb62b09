"""FLEURS's lists and archives. Its Parquet form is read by the Parquet layout."""

from collections.abc import Iterator
from pathlib import Path

from ml.corpora.delimited import Header, read_cells, split_cells
from ml.corpora.headers import DELIMITERS
from ml.corpora.licences import FLEURS
from ml.corpora.listing import SPLITS, Listing, Request
from ml.corpora.paths import is_audio, tidy, without_suffix
from ml.corpora.rows import BadRow, Row
from ml.corpora.textfiles import convert_rows, head
from ml.corpora.unpacking import ArchivedAudio
from ml.errors import UserError

_COLUMNS = ("id", "path", "raw_transcription", "transcription", "characters", "num_samples", "gender")


def recognise(request: Request) -> Listing | None:
    files = request.files_named(f"{split}.tsv" for split in SPLITS)
    delimiters = {file: delimiter for file in files if (delimiter := _delimiter(file, request))}
    if not delimiters:
        return None
    manifest = request.choose_file({file.stem: file for file in delimiters})
    (parent,) = request.audio_folders(manifest.parent / "audio")
    archives = list(filter(Path.is_file, [parent / f"{manifest.stem}.tar.gz"]))
    # Unpacking an archive leaves a folder of the split's name, unless its files were put straight here.
    folder = parent / manifest.stem if (parent / manifest.stem).is_dir() else parent
    return Listing(
        "fleurs",
        [manifest],
        lambda: _rows(manifest, delimiters[manifest], ArchivedAudio(folder, archives, request), request),
        FLEURS,
        lambda: archives,
    )


def _delimiter(file: Path, request: Request) -> str | None:
    for _, line in head(file, request.source.encoding):
        for delimiter in DELIMITERS:
            cells = [cell.strip() for cell in split_cells(line, delimiter)]
            if len(cells) >= 6 and is_audio(cells[1]) and "|" in cells[4] and cells[5][:1].isdecimal():
                return delimiter
    return None


def _rows(manifest: Path, delimiter: str, audio: ArchivedAudio, request: Request) -> Iterator[Row]:
    text_column = request.source.text_column or "transcription"
    if text_column not in _COLUMNS[2:4]:
        raise UserError(f"FLEURS has no column {text_column}. Choose {' or '.join(_COLUMNS[2:4])}.")
    header = Header(0, delimiter, _COLUMNS, {"path": 1, "text": _COLUMNS.index(text_column), "words": 4})

    def convert(file: str, line: int, cells: list[str]) -> Iterator[Row]:
        fields = header.fields(cells)
        if fields["text"].strip() and "|" not in fields["words"]:
            raise BadRow("the row lacks FLEURS's seven columns")
        # The first column numbers the sentence, and repeats for each reading of it.
        name = tidy(fields["path"])
        yield Row(file, line, without_suffix(name), audio.find(name), fields["text"])

    return convert_rows(manifest, read_cells(manifest, request.source.encoding, header), convert)
