"""The cues of an SRT or WebVTT file, each with its line, so that a damaged one costs no other."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ml.corpora.textfiles import read_lines
from ml.text.captions import spoken_lines

_TIME = r"(?:(\d{1,3}):)?([0-5]?\d):([0-5]?\d)(?:[,.](\d{1,6}))?"
_TIMES = re.compile(rf"{_TIME}\s*[-–—]+ ?>\s*{_TIME}(?:\s.*)?")
_MEANT_AS_TIMES = re.compile(r"\S*\d:\S+\s*[-–—]+ ?>|\d+:\d+:\d+[,.]\d+")
_NO_CUE = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)(\s|$)")


@dataclass
class Cue:
    line: int
    times: tuple[float, float] | None  # None if they cannot be read
    lines: list[str] = field(default_factory=list)


def read_cues(path: Path, encoding: str | None) -> list[Cue]:
    """With what is spoken in each, which may be nothing. A file that has text and no cue gives a bad one."""
    cues = [Cue(1, None)]
    for number, line in _times_and_text(path, encoding):
        if _MEANT_AS_TIMES.match(line):
            cues.append(Cue(number, _times(line)))
        else:
            cues[-1].lines.append(line)
    if len(cues) > 1 or not cues[0].lines:
        del cues[0]  # a title
    return [Cue(cue.line, cue.times, spoken_lines("\n".join(cue.lines))) for cue in cues]


def _times_and_text(path: Path, encoding: str | None) -> Iterator[tuple[int, str]]:
    """Without the cues' numbers and names, and without WebVTT's other blocks."""
    lines = [(number, line.strip()) for number, line in read_lines(path, encoding)]
    is_vtt = bool(lines) and lines[0][1].startswith("WEBVTT")
    previous, skipping = -1, False
    for (number, line), (following, after) in zip(lines, [*lines[1:], (0, "")], strict=False):
        opens_block, previous = number > previous + 1, number
        if _MEANT_AS_TIMES.match(line):
            skipping = False
        elif opens_block and is_vtt and _NO_CUE.match(line):
            skipping = True
        elif _MEANT_AS_TIMES.match(after):
            is_name = opens_block and following == number + 1
            if is_name or (line.isdecimal() and not is_vtt):
                continue
        if not skipping:
            yield number, line


def _times(line: str) -> tuple[float, float] | None:
    if not (found := _TIMES.fullmatch(line)):
        return None
    start, end = (
        round(3600 * int(hours) + 60 * int(minutes) + int(seconds) + float(f"0.{fraction}"), 3)
        for hours, minutes, seconds, fraction in (found.groups("0")[:4], found.groups("0")[4:])
    )
    return start, end
