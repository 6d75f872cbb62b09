"""A folder of audio files, each with its transcript in a `.txt` file of the same name, or with none."""

import re
from collections.abc import Iterator
from pathlib import Path

from ml.corpora.listing import SPLITS, Listing, Request, split_family
from ml.corpora.paths import audio_files, is_audio, printable, walk_files, without_suffix
from ml.corpora.rows import Row
from ml.corpora.textfiles import read_text
from ml.errors import UserError

_TEXT = re.compile(r"(?i)\.txt$")
_NOTICE = re.compile(r"(?i)(^|/)(readme|licen[cs]e|copying|notice)[^/]*$")
_MAY_HOLD_LABELS = re.compile(r"(?i)\.(txt|csv|tsv|jsonl|scp|parquet|xlsx|gz)$")


def recognise(request: Request) -> Listing | None:
    folder = request.path
    if folder.is_file():
        return _single_file(request) if is_audio(folder.name) else None
    if next(audio_files(folder), None) is None:
        return None
    subfolders = {path.name: path for path in folder.iterdir() if path.is_dir()}
    if request.source.split or sum(split_family(name) in SPLITS for name in subfolders) > 1:
        folder = request.choose_split(subfolders)
    return Listing(
        "folder",
        [],
        lambda: _rows(folder, list(walk_files(folder)), request),
        None,
        lambda: walk_files(folder),
    )


def starts_with_a_pair(folder: Path) -> bool:
    first = next(audio_files(folder), None)
    return first is not None and Path(first).with_suffix(".txt").is_file()


def _single_file(request: Request) -> Listing:
    files = [str(file) for file in (request.path, request.path.with_suffix(".txt")) if file.is_file()]
    return Listing("folder", [], lambda: _rows(request.path.parent, files, request), None, lambda: files)


def _rows(folder: Path, files: list[str], request: Request) -> Iterator[Row]:
    texts = {without_suffix(_TEXT.sub("", file)): file for file in files if _TEXT.search(file)}
    recordings = {file: without_suffix(file) for file in files if is_audio(file)}
    stems = set(recordings.values())
    labelled = not stems.isdisjoint(texts)
    if not labelled and not request.source.layout:
        _refuse_overlooked_labels(folder, files)
    for recording, stem in recordings.items():
        if (shown := printable(recording)) != recording:
            reason = "the name is not in the locale's encoding; rename it, or set PYTHONUTF8=1"
            yield Row(shown, 1, reason=reason)
        else:
            text = read_text(Path(texts[stem]), request.source.encoding) if stem in texts else None
            yield Row(recording, 1, stem.removeprefix(f"{folder}/"), recording, text)
    for stem, file in texts.items():
        if labelled and stem not in stems and not _NOTICE.search(file):
            clip = printable(stem).removeprefix(f"{folder}/")
            text = None if request.cache else read_text(Path(file), request.source.encoding)
            yield Row(printable(file), 1, clip, text=text, reason="missing audio file for this transcript")


def _refuse_overlooked_labels(folder: Path, files: list[str]) -> None:
    for file in files:
        if _MAY_HOLD_LABELS.search(file) and not _NOTICE.search(file):
            raise UserError(
                f"{folder} would be read as audio without labels, but it holds {printable(file)}.\n"
                "Name the file of labels, or confirm with --layout folder (`layout: folder` in params.yaml)."
            )
