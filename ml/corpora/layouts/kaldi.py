"""Kaldi data directories. An entry that is a shell command is rejected, never run."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ml.corpora.listing import Listing, Request
from ml.corpora.paths import SHELL_COMMAND, AudioFolder, tidy
from ml.corpora.rows import BadRow, Row, as_channel, required_seconds
from ml.corpora.textfiles import convert_rows, read_lines

_FILES = ("wav.scp", "segments", "text", "utt2spk")


class _Entry(NamedTuple):
    line: int
    key: str
    value: str


def recognise(request: Request) -> Listing | None:
    path = request.path
    if path.is_file() and path.name not in _FILES:
        return None
    folder = path.parent if path.is_file() else path
    if not (folder / "wav.scp").is_file():
        splits = {file.parent.name: file.parent for file in path.glob("*/wav.scp")}
        if not splits:
            return None
        folder = request.choose_split(splits)
    files = [folder / name for name in _FILES if (folder / name).is_file()]
    return Listing("kaldi", files, lambda: _Directory(folder, request).rows())


class _Directory:
    def __init__(self, folder: Path, request: Request) -> None:
        self._folder, self._encoding = folder, request.source.encoding
        # Recipes write paths from their own folder, which is usually two above `data/train`.
        self._audio: AudioFolder = request.audio_folder(folder, *folder.parents[:2], request.root)
        self._repeats: list[Row] = []
        self._texts, self._speakers = self._index("text"), self._index("utt2spk")

    def rows(self) -> Iterator[Row]:
        if (self._folder / "segments").is_file():
            self._recordings = self._index("wav.scp")
            name, convert = "segments", self._segment
        else:
            name, convert = "wav.scp", self._whole_recording
        unused = dict(self._texts)

        def entries() -> Iterator[tuple[int, _Entry]]:
            for entry in self._entries(name):
                unused.pop(entry.key, None)
                yield entry.line, entry

        yield from convert_rows(self._folder / name, entries(), convert)
        for line, key, text in unused.values():
            yield Row(str(self._folder / "text"), line, key, text=text, reason=f"no audio: not in {name}")
        yield from self._repeats

    def _whole_recording(self, file: str, line: int, entry: _Entry) -> Iterator[Row]:
        yield self._row(file, entry, entry.value)

    def _segment(self, file: str, line: int, entry: _Entry) -> Iterator[Row]:
        cells = entry.value.split()
        if len(cells) not in (3, 4):
            raise BadRow("a segment is an utterance, a recording, a start and an end")
        start, end = required_seconds(cells[1], "the start"), required_seconds(cells[2], "the end")
        recording = self._recordings.get(cells[0])
        yield self._row(file, entry, recording.value if recording else "")._replace(
            start=start,
            duration=None if end == -1 else end - start,
            channel=as_channel(cells[3]) if len(cells) == 4 else None,
        )

    def _row(self, file: str, entry: _Entry, audio: str) -> Row:
        text, speaker = self._texts.get(entry.key), self._speakers.get(entry.key)
        path = reason = None
        if not audio:
            reason = "no audio: its recording has no path in wav.scp"
        elif audio.endswith("|"):
            reason = SHELL_COMMAND
        else:
            path = self._audio.find(tidy(audio))
        spoken_by = speaker.value or None if speaker else None
        return Row(file, entry.line, entry.key, path, text.value if text else None, spoken_by, reason=reason)

    def _index(self, name: str) -> dict[str, _Entry]:
        index: dict[str, _Entry] = {}
        for entry in self._entries(name):
            if index.setdefault(entry.key, entry) is not entry:
                self._repeats.append(Row(str(self._folder / name), entry.line, reason="duplicate id"))
        return index

    def _entries(self, name: str) -> Iterator[_Entry]:
        if (self._folder / name).is_file():
            for number, line in read_lines(self._folder / name, self._encoding):
                key, *value = line.split(None, 1)
                yield _Entry(number, key, "".join(value).rstrip())
