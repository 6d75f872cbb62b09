"""The subtitles beside a folder's recordings, as a row for each cue."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from ml.corpora.paths import without_suffix
from ml.corpora.rolling import Caption, unrolled
from ml.corpora.rows import Row
from ml.corpora.settings import CorpusSource
from ml.corpora.subtitles import read_cues
from ml.errors import UserError

_SUBTITLES = re.compile(r"(?i)\.(srt|vtt)$")
_LANGUAGE_TAG = re.compile(r"(?i)(?<=[^/])\.([a-z]{2,3}(?:[-_][a-z0-9]+)*|thai|english)$")
_THAI_TAGS = ("th", "tha", "thai", "th-th")


def is_subtitles(name: str) -> bool:
    return _SUBTITLES.search(name) is not None


def by_recording(files: Iterable[str], stems: Collection[str]) -> dict[str, dict[str, str]]:
    """A recording's path without its extension → each language tag, or "" → its file. SRT comes first."""
    found: dict[str, dict[str, str]] = {}
    for file in sorted(filter(is_subtitles, files), key=str.lower):
        stem, tag = without_suffix(_SUBTITLES.sub("", file)), ""
        if stem not in stems and (tagged := _LANGUAGE_TAG.search(stem)):
            stem, tag = without_suffix(stem[: tagged.start()]), tagged[1].lower()
        found.setdefault(stem, {}).setdefault(tag, file)
    return found


def choose(files: dict[str, str], source: CorpusSource) -> str | None:
    if source.subtitles is not None:
        return files.get(source.subtitles.lower()) or files.get("")
    if len(files) <= 1:
        return next(iter(files.values()), None)
    if chosen := next((files[tag] for tag in (*_THAI_TAGS, "") if tag in files), None):
        return chosen
    raise UserError(
        f"{min(files.values())} is one of several subtitle files for its recording. "
        f"Choose with --subtitles, or `subtitles:` in params.yaml: {', '.join(files)}."
    )


def cue_rows(file: str, clip: str, recording: str, encoding: str | None) -> Iterator[Row]:
    """If nothing at all is spoken in them, the recording has no label."""
    captions = []
    for cue in read_cues(Path(file), encoding):
        if cue.times is None:
            yield Row(file, cue.line, reason="not a cue's times, such as 00:01:02,500 --> 00:01:04,000")
        elif cue.times[1] < cue.times[0]:
            yield Row(file, cue.line, reason="the cue ends before it starts")
        elif cue.lines:
            captions.append(Caption(cue.line, *cue.times, cue.lines))
    spoken = unrolled(sorted(captions, key=lambda caption: caption.start))
    for number, caption in enumerate(spoken, 1):
        seconds = round(caption.end - caption.start, 3)
        yield Row(
            file, caption.line, f"{clip}/{number}", recording, caption.text, None, caption.start, seconds
        )
    if not spoken:
        yield Row(recording, 1, clip, recording)
