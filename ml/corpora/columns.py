"""The names that manifests give to their fields, and the row that such fields describe."""

import re
from functools import lru_cache
from pathlib import Path

from ml.corpora.paths import AudioFolder, tidy
from ml.corpora.rows import BadRow, Row, as_channel, as_seconds, as_text
from ml.corpora.textfiles import Record, read_text

# In order of preference, as `plain_name` spells them.
_NAMES = {
    "path": "audiofilepath audiofilename path filename filepath audiopath audiofile wavfilename wavpath "
    "audio wav file ไฟล์ ชื่อไฟล์ ไฟล์เสียง",
    "text": "text sentence transcription transcript rawtranscription normalizedtext label ข้อความ ประโยค",
    "text_file": "textfilepath",
    "id": "id uttid utteranceid clipid segmentid key",
    "speaker": "speaker speakerid clientid spk ผู้พูด",
    "start": "offset start starttime begin begintime",
    "end": "end endtime",
    "duration": "duration",
    "channel": "channel channelselector",
    "split": "split",
}


def plain_name(name: str) -> str:
    return re.sub(r"[\s_.\-\"']", "", name).casefold()


@lru_cache(maxsize=256)
def find_columns(names: tuple[str, ...], text_column: str | None = None) -> dict[str, str]:
    """Maps each known field to the name that it has here."""
    written = {plain_name(name): name for name in reversed(names)}
    wanted = {field: aliases.split() for field, aliases in _NAMES.items()}
    wanted["path"] += [name for name in written if name.endswith("filename")]
    if text_column:
        wanted["text"] = [plain_name(text_column)]
    return {
        field: written[present[0]]
        for field, aliases in wanted.items()
        if (present := [alias for alias in aliases if alias in written])
    }


def known_fields(record: Record, text_column: str | None) -> Record:
    return {field: record[name] for field, name in find_columns(tuple(record), text_column).items()}


class FieldReader:
    """Makes rows of records that name an audio file, whatever kind of file they came from."""

    def __init__(self, manifest: Path, audio: AudioFolder, encoding: str | None) -> None:
        self._folder, self._audio, self._encoding = manifest.parent, audio, encoding
        self._prefix = f"{manifest.parent}/"

    def row(self, file: str, line: int, fields: Record) -> Row:
        name = tidy(fields.get("path"))
        start = as_seconds(fields.get("start"), "the start") or 0.0
        duration = as_seconds(fields.get("duration"), "the duration")
        if duration is None and (end := as_seconds(fields.get("end"), "the end")) is not None:
            duration = end - start
        channel = None if fields.get("channel") == "average" else as_channel(fields.get("channel"))
        clip_id = (as_text(fields.get("id"), "the id") or "").strip()
        return Row(
            file,
            line,
            clip_id or segment_id(name.removeprefix(self._prefix), start, channel),
            self._audio.find(name),
            self._text(fields),
            (as_text(fields.get("speaker"), "the speaker") or "").strip() or None,
            start,
            duration,
            channel,
        )

    def _text(self, fields: Record) -> str | None:
        if fields.get("text") is not None or not fields.get("text_file"):
            return as_text(fields.get("text"), "the transcript")
        path = self._folder / fields["text_file"]
        if not path.is_file():
            raise BadRow(f"missing transcript file {fields['text_file']}")
        return read_text(path, self._encoding)


def segment_id(name: str, start: float, channel: int | None) -> str:
    """An id for a row that has none: its path, then `@start` and `#channel` where it has them."""
    return name + (f"@{start:.3f}" if start else "") + (f"#{channel}" if channel else "")
