"""MSR-86K: one JSON document of long recordings and their segments. Users fetch the audio themselves."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from ml.corpora.licences import MSR86K
from ml.corpora.listing import SPLITS, Listing, Request
from ml.corpora.paths import AudioByStem, audio_files
from ml.corpora.rows import BadRow, Row, as_name, as_text, required_seconds
from ml.corpora.textfiles import convert_rows, open_text
from ml.errors import UserError

_SIGN = re.compile(r'"audios"\s*:\s*\[')
_SIGN_WITHIN = 65_536  # characters; the whole document is often one line


def recognise(request: Request) -> Listing | None:
    files = [
        file for file in request.files_named(f"{split}.json" for split in SPLITS) if _fits(file, request)
    ]
    if not files:
        return None
    manifest = request.choose_file({file.stem: file for file in files})
    (folder,) = request.audio_folders(manifest.parent)
    return Listing(
        "msr86k", [manifest], lambda: _rows(manifest, folder, request), MSR86K, lambda: audio_files(folder)
    )


def _fits(file: Path, request: Request) -> bool:
    with open_text(file, request.source.encoding) as text:
        return _SIGN.search(text.read(_SIGN_WITHIN)) is not None


def _rows(manifest: Path, folder: Path, request: Request) -> Iterator[Row]:
    """Segments are numbered from 1 in place of lines."""
    audio = AudioByStem(folder) if request.cache else None
    text_key = request.source.text_column or "text_tn"

    def convert(file: str, number: int, item: tuple[Any, Any]) -> Iterator[Row]:
        recording, segment = item
        name, clip = as_name(recording["aid"], "aid"), as_name(segment["sid"], "sid")
        if not name or not clip:
            raise BadRow("an empty aid or sid")
        path, reason = audio.find(name) if audio else (f"{folder}/{name}", None)
        start, end = (required_seconds(segment[key], key) for key in ("begin_time", "end_time"))
        text = as_text(segment[text_key], text_key)
        yield Row(file, number, clip, path, text, start=start, duration=end - start, reason=reason)

    return convert_rows(manifest, enumerate(_segments(manifest, request), 1), convert)


def _segments(manifest: Path, request: Request) -> Iterator[tuple[Any, Any]]:
    with open_text(manifest, request.source.encoding) as text:
        content = text.read().lstrip("\ufeff")
    try:
        recordings = from_json(content, cache_strings="keys")["audios"]
        del content
        yield from ((recording, segment) for recording in recordings for segment in recording["segments"])
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(
            f"{manifest} is not one JSON document of audios with segments ({error}). Download it again."
        ) from error
