"""A folder of audio files, each with a `.txt` transcript or subtitles of the same name, or with neither."""

import glob
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path

from ml.corpora.layouts.subtitled import by_recording, choose, cue_rows, is_subtitles
from ml.corpora.listing import SPLITS, Listing, Request, split_family
from ml.corpora.paths import audio_files, is_audio, printable, walk_files, without_suffix
from ml.corpora.rows import Row
from ml.corpora.settings import CorpusSource
from ml.corpora.textfiles import read_lines, read_text
from ml.errors import UserError
from ml.text.captions import spoken_lines

_TEXT = re.compile(r"(?i)\.txt$")
_NOTICE = re.compile(r"(?i)(^|/)(readme|licen[cs]e|copying|notice)[^/]*$")
_MAY_HOLD_LABELS = re.compile(r"(?i)\.(txt|csv|tsv|jsonl|scp|parquet|xlsx|gz)$")


def recognise(request: Request) -> Listing | None:
    folder = request.path
    if folder.is_file():
        return _single_file(request) if is_audio(folder.name) or is_subtitles(folder.name) else None
    if next(audio_files(folder), None) is None:
        return None
    subfolders = {path.name: path for path in folder.iterdir() if path.is_dir()}
    if request.source.split or sum(split_family(name) in SPLITS for name in subfolders) > 1:
        folder = request.choose_split(subfolders)
    return Listing(
        _layout(walk_files(folder), request),
        [],
        lambda: _rows(folder, lambda: walk_files(folder), request),
        None,
        lambda: walk_files(folder),
    )


def starts_with_a_pair(folder: Path) -> bool:
    first = next(audio_files(folder), None)
    return first is not None and len(_with_its_text(Path(first))) > 1


def _layout(files: Iterable[str], request: Request) -> str:
    return "subtitles" if request.source.layout != "folder" and any(map(is_subtitles, files)) else "folder"


def _with_its_text(recording: Path) -> list[str]:
    stem = without_suffix(str(recording))
    beside = map(str, recording.parent.glob(f"{glob.escape(recording.stem)}.*"))
    transcript = [f"{stem}.txt"] if Path(f"{stem}.txt").is_file() else []
    return [str(recording), *transcript, *by_recording(beside, [stem]).get(stem, {}).values()]


def _single_file(request: Request) -> Listing:
    """A recording, or its subtitles."""
    path = request.path
    if is_audio(path.name):
        files = _with_its_text(path)
    else:
        recordings = {
            without_suffix(str(one)): str(one) for one in sorted(path.parent.iterdir()) if is_audio(one.name)
        }
        (stem,) = by_recording([str(path)], recordings)
        files = [str(path), *filter(None, [recordings.get(stem)])]
    return Listing(
        _layout(files, request), [], lambda: _rows(path.parent, lambda: files, request), None, lambda: files
    )


class _Neighbours:
    """The files of one folder. A recording's text lies beside it, so no more need be held at once."""

    def __init__(self, files: list[str], source: CorpusSource) -> None:
        self.texts = {without_suffix(_TEXT.sub("", file)): file for file in files if _TEXT.search(file)}
        self.recordings = {file: without_suffix(file) for file in files if is_audio(file)}
        self.stems = set(self.recordings.values())
        self.subtitles = {} if source.layout == "folder" else by_recording(files, self.stems)


def _by_folder(files: Iterable[str], source: CorpusSource) -> Iterator[_Neighbours]:
    for _, group in groupby(files, key=lambda file: file.rpartition("/")[0]):
        yield _Neighbours(list(group), source)


def _rows(folder: Path, files: Callable[[], Iterable[str]], request: Request) -> Iterator[Row]:
    source, labelled, subtitled = request.source, False, False
    for near in _by_folder(files(), source):
        subtitled |= bool(near.subtitles)
        if labelled := not near.stems.isdisjoint(near.texts):
            break
    if not labelled and not subtitled and not source.layout:
        _refuse_overlooked_labels(folder, files())
    lone_texts: dict[str, str] = {}
    lone_subtitles: dict[str, str] = {}
    for near in _by_folder(files(), source):
        yield from _recording_rows(folder, near, source)
        lone_texts |= {stem: file for stem, file in near.texts.items() if labelled and stem not in near.stems}
        lone_subtitles |= {
            stem: min(near.subtitles[stem].values()) for stem in near.subtitles.keys() - near.stems
        }
    for stem, file in lone_texts.items():
        if not _NOTICE.search(file):
            clip = printable(stem).removeprefix(f"{folder}/")
            text = None if request.cache else read_text(Path(file), source.encoding)
            yield Row(printable(file), 1, clip, text=text, reason="missing audio file for this transcript")
    for _, file in sorted(lone_subtitles.items()):
        yield Row(printable(file), 1, reason="missing audio file for these subtitles")


def _recording_rows(folder: Path, near: _Neighbours, source: CorpusSource) -> Iterator[Row]:
    for recording, stem in near.recordings.items():
        if (shown := printable(recording)) != recording:
            reason = "the name is not in the locale's encoding; rename it, or set PYTHONUTF8=1"
            yield Row(shown, 1, reason=reason)
        elif file := choose(near.subtitles.get(stem, {}), source):
            yield from cue_rows(file, stem.removeprefix(f"{folder}/"), recording, source.encoding)
        else:
            text = _transcript(Path(near.texts[stem]), source) if stem in near.texts else None
            yield Row(recording, 1, stem.removeprefix(f"{folder}/"), recording, text)


def _transcript(path: Path, source: CorpusSource) -> str:
    """That of a long recording names its speakers and sounds, as subtitles do."""
    if not source.segment:
        return read_text(path, source.encoding)
    return " ".join(said for _, line in read_lines(path, source.encoding) for said in spoken_lines(line))


def _refuse_overlooked_labels(folder: Path, files: Iterable[str]) -> None:
    for file in files:
        if _MAY_HOLD_LABELS.search(file) and not _NOTICE.search(file):
            raise UserError(
                f"{folder} would be read as audio without labels, but it holds {printable(file)}.\n"
                "Name the file of labels, or confirm with --layout folder (`layout: folder` in params.yaml)."
            )
