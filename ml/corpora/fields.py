"""Makes rows of records with known fields, whether they came from a table, JSON or Parquet."""

from functools import cached_property
from pathlib import Path

from ml.corpora.listing import SPLITS, Request, split_family
from ml.corpora.paths import AudioByStem, is_audio, tidy
from ml.corpora.rows import BadRow, Row, as_channel, as_name, as_seconds, as_text
from ml.corpora.textfiles import Record, read_text

_USUAL_SUBFOLDERS = ("clips", "audio", "audios", "wav", "wavs")


class FieldReader:
    def __init__(self, manifest: Path, request: Request, split_by_folder: bool = False) -> None:
        self._folder, self._request, self._split_by_folder = manifest.parent, request, split_by_folder
        self.prefix = f"{manifest.parent}/"
        subfolders = [folder for name in _USUAL_SUBFOLDERS if (folder := manifest.parent / name).is_dir()]
        self.audio = request.audio_folder(manifest.parent, request.root, *subfolders)
        self._split = request.source.split and split_family(request.source.split)

    def rows(self, file: str, line: int, fields: Record) -> tuple[Row, ...]:
        """The record's row, unless it belongs to another split than the chosen one."""
        if self._split and self._split_of(fields) not in (None, self._split):
            return ()
        start = as_seconds(fields.get("start"), "the start") or 0.0
        duration = as_seconds(fields.get("duration"), "the duration")
        if duration is None and (end := as_seconds(fields.get("end"), "the end")) is not None:
            duration = end - start
        channel = None if fields.get("channel") == "average" else as_channel(fields.get("channel"))
        text = as_text(fields.get("text"), "the transcript")
        if text is None and fields.get("text_file"):
            text = self._read_transcript(fields["text_file"])
        clip_id = as_name(fields.get("id"), "the id")
        if clip_id and "path" not in fields and not is_audio(clip_id):
            recording, reason = self._recording_named(clip_id, text)
        else:
            name = tidy(fields.get("path", clip_id))
            recording, reason = self.audio.find(name), None
            if not clip_id or "path" not in fields:
                clip_id = segment_id(name.removeprefix(self.prefix), start, channel)
        speaker = as_name(fields.get("speaker"), "the speaker")
        return (Row(file, line, clip_id, recording, text, speaker, start, duration, channel, reason),)

    def _split_of(self, fields: Record) -> str | None:
        if named := as_name(fields.get("split"), "the split"):
            return split_family(named)
        folder = split_family(tidy(fields.get("path")).partition("/")[0]) if self._split_by_folder else None
        return folder if folder in SPLITS else None

    def _recording_named(self, clip_id: str, text: str | None) -> tuple[str | None, str | None]:
        if not text and len(clip_id.split()) > 1:
            raise BadRow("no tab or other separator between the id and the text")
        return self._by_stem.find(clip_id) if self._request.cache else (None, None)

    @cached_property
    def _by_stem(self) -> AudioByStem:
        return AudioByStem(*self._request.audio_folders(self._folder))

    def _read_transcript(self, name: str) -> str:
        if not (path := self._folder / name).is_file():
            raise BadRow(f"missing transcript file {name}")
        return read_text(path, self._request.source.encoding)


def segment_id(name: str, start: float, channel: int | None) -> str:
    """An id for a row that has none: its path, then `@start` and `#channel` where it has them."""
    return name + (f"@{start:.3f}" if start else "") + (f"#{channel}" if channel else "")
