"""NeMo's JSON lines, which name stretches and channels of the user's own files."""

import json
from pathlib import Path

from ml.audio.decode import MIX
from ml.exporting.export import Export, each_clip


def write(export: Export, file: Path) -> None:
    with file.open("w", encoding="utf-8") as manifest:
        for clip in each_clip(export.clips):
            row = {
                "audio_filepath": clip.recording,
                "offset": clip.start,
                "duration": clip.duration,
                "text": clip.text,
                "id": clip.key,
                "speaker": clip.speaker,
                "channel_selector": None if clip.channel == MIX else clip.channel,
            }
            stated = {key: value for key, value in row.items() if value is not None}
            manifest.write(json.dumps(stated, ensure_ascii=False) + "\n")
