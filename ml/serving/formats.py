"""A transcript as JSON or as subtitles."""

import html
import re
from dataclasses import asdict
from typing import Any

from ml.serving.transcript import Segment, Transcript

_SRT_MARKUP = re.compile(r"[<{\\]|--(?=>)")
_WORD_JOINER = "\u2060"


def as_record(transcript: Transcript) -> dict[str, Any]:
    return {
        "text": transcript.text,
        "seconds": transcript.seconds,
        "fell_back": transcript.fell_back,
        "segments": list(map(asdict, transcript.segments)),
    }


def as_srt(transcript: Transcript) -> str:
    """SRT has no escapes, so an invisible character breaks up whatever a player would take for markup."""
    return "".join(
        f"{number}\n{_times(segment, ',')}\n{_SRT_MARKUP.sub(_broken_up, segment.text)}\n\n"
        for number, segment in enumerate(transcript.segments, 1)
    )


def as_vtt(transcript: Transcript) -> str:
    return "WEBVTT\n\n" + "".join(
        f"{_times(segment, '.')}\n{html.escape(segment.text, quote=False)}\n\n"
        for segment in transcript.segments
    )


def _broken_up(markup: re.Match[str]) -> str:
    return markup[0] + _WORD_JOINER


def _times(segment: Segment, decimal_mark: str) -> str:
    from faster_whisper import format_timestamp  # slow to import

    return " --> ".join(format_timestamp(time, True, decimal_mark) for time in (segment.start, segment.end))
