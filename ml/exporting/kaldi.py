"""A Kaldi data directory, in whose `wav.scp` every entry is a file and none is a command."""

import re
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from urllib.parse import quote

import pyarrow as pa
import pyarrow.compute as pc

from ml.audio.decode import SAMPLE_RATE
from ml.corpora.rows import to_table
from ml.exporting.card import write_card
from ml.exporting.export import Clip, Export, one_line, rows
from ml.exporting.recordings import Recording, from_header, recordings_with_clips

# Kaldi wants utterances and their speakers to sort alike. No character left in a name sorts before this.
_AFTER_SPEAKER = "!"
_ESCAPED = re.compile(rf"[\s\x00-\x1f\x7f%{_AFTER_SPEAKER}]")
_ENTRIES = pa.schema(
    dict.fromkeys(("utterance", "speaker", "text", "segment", "path", "seconds"), pa.large_string())
)


def write(export: Export, folder: Path) -> None:
    entries = to_table(_entries(export, folder), _ENTRIES).sort_by("utterance")  # by bytes, as LC_ALL=C does
    recordings = entries.select(["utterance", "path", "seconds"]).filter(pc.field("path").is_valid())
    _write_column(folder / "text", entries, "text")
    _write_column(folder / "segments", entries, "segment")
    _write_column(folder / "utt2spk", entries, "speaker")
    _write_column(folder / "wav.scp", recordings, "path")
    _write_column(folder / "reco2dur", recordings, "seconds")
    _write_spk2utt(folder / "spk2utt", entries)
    write_card(export, folder)


def _entries(export: Export, folder: Path) -> Iterator[tuple[str | None, ...]]:
    """A recording is named after its first clip, whose entry alone holds its path and length."""
    for recording, clips in recordings_with_clips(export, folder, _describe):
        name, _ = _names(clips[0])
        for clip in clips:
            first = round(clip.start * SAMPLE_RATE)
            last = min(first + round(clip.duration * SAMPLE_RATE), recording.frames)
            file = (recording.path, _seconds(recording.frames)) if clip is clips[0] else (None, None)
            yield *_names(clip), one_line(clip.text), f"{name} {_seconds(first)} {_seconds(last)}", *file


def _describe(path: str) -> Recording | None:
    """Anything else would need a command to convert it. Other endings can mean a pipe or an offset."""
    recording = from_header(path, "WAV/PCM_16") if path.lower().endswith(".wav") else None
    return recording if recording and (recording.rate, recording.channels) == (SAMPLE_RATE, 1) else None


def _names(clip: Clip) -> tuple[str, str]:
    """The utterance and its speaker. Kaldi requires one, so a clip without any is its own."""
    key = _token(clip.key)
    if clip.speaker is None:
        return key, key
    speaker = _token(clip.speaker)
    return f"{speaker}{_AFTER_SPEAKER}{key}", speaker


def _token(name: str) -> str:
    return _ESCAPED.sub(lambda match: quote(match[0]), name)


def _seconds(frames: int) -> str:
    return f"{frames / SAMPLE_RATE:.7f}"  # exact at 16 kHz


def _write_column(path: Path, entries: pa.Table, column: str) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"{name} {value}\n" for name, value in rows(entries, "utterance", column))


def _write_spk2utt(path: Path, entries: pa.Table) -> None:
    with path.open("w", encoding="utf-8") as file:
        for speaker, spoken in groupby(rows(entries, "speaker", "utterance"), itemgetter(0)):
            file.write(speaker)
            file.writelines(f" {utterance}" for _, utterance in spoken)
            file.write("\n")
