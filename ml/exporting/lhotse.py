"""Lhotse's recordings and supervisions, which name stretches and channels of the user's own files."""

import gzip
import json
from pathlib import Path
from typing import Any, TextIO

from ml.audio.decode import MIX
from ml.exporting.card import write_card
from ml.exporting.export import Clip, Export
from ml.exporting.recordings import Recording, by_decoding, from_header, recordings_with_clips

# Their headers give the exact length, which a lossy file's need not.
_LOSSLESS = ("WAV/PCM_16", "WAV/PCM_24", "WAV/FLOAT", "FLAC/PCM_16", "FLAC/PCM_24")


def write(export: Export, folder: Path) -> None:
    with _open(folder, "recordings") as recordings, _open(folder, "supervisions") as supervisions:
        for recording, clips in recordings_with_clips(export, folder, _describe):
            name, channels = clips[0].key, list(range(recording.channels))
            recordings.write(_line(_recording(name, recording, channels)))
            supervisions.writelines(_line(_supervision(clip, name, channels, export)) for clip in clips)
    write_card(export, folder)


def _describe(path: str) -> Recording:
    return from_header(path, *_LOSSLESS) or by_decoding(path)


def _recording(name: str, recording: Recording, channels: list[int]) -> dict[str, Any]:
    return {
        "id": name,
        "sources": [{"type": "file", "channels": channels, "source": recording.path}],
        "sampling_rate": recording.rate,
        "num_samples": recording.frames,
        "duration": recording.seconds,
        "channel_ids": channels,
    }


def _supervision(clip: Clip, recording: str, channels: list[int], export: Export) -> dict[str, Any]:
    heard = channels if clip.channel == MIX else [clip.channel]
    return {
        "id": clip.key,
        "recording_id": recording,
        "start": clip.start,
        "duration": clip.duration,
        "channel": heard if len(heard) > 1 else heard[0],
        "text": clip.text,
        "language": export.language,
        "speaker": clip.speaker,
    }


def _open(folder: Path, kind: str) -> TextIO:
    return gzip.open(folder / f"{kind}_train.jsonl.gz", "wt", compresslevel=4, encoding="utf-8")


def _line(record: dict[str, Any]) -> str:
    stated = {key: value for key, value in record.items() if value is not None}
    return json.dumps(stated, ensure_ascii=False) + "\n"
