"""Decodes WAV, FLAC, Ogg and their like with libsndfile."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from ml.audio.blocks import BLOCK_FRAMES, AudioError, Block

_UNKNOWN_SIZE = 0x7FFF_0000  # writers that cannot seek put a huge size in the header
_MAX_GAP_SHARE = 0.1
_CUT_DATA_CHUNK = re.compile(r"^\s*(?:data|SSND)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE)


class Sound(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Or soundfile would seek to where it is after each read, and libsndfile would decode Opus again."""
        return False

    def skip_towards(self, frame: int) -> int:
        """Where it then is. GSM cannot seek."""
        return self.seek(frame) if frame and super().seekable() else 0

    def samples(self, frames: int) -> np.ndarray:
        if self.subtype == "PCM_16":  # the same values, in half the time of libsndfile's conversion
            return self.read(frames, "int16", always_2d=True) * np.float32(2**-15)
        return self.read(frames, "float32", always_2d=True)


def open_sound(path: Path) -> Sound | None:
    # libsndfile guesses the length of an MP3 that has no header, and stops reading there.
    if path.suffix.lower() == ".mp3":
        return None
    try:
        sound = Sound(path)
    except (soundfile.LibsndfileError, TypeError):  # TypeError: a .raw name, which has no header
        return None
    if sound.format == "MP3":
        sound.close()
        return None
    return sound


def sound_blocks(path: Path, sound: Sound, second: int) -> Iterator[Block]:
    with sound:
        rate, total = sound.samplerate, sound.frames
        first = min(second * rate, total)
        try:
            frames = sound.skip_towards(first)
            while frames < total and len(samples := sound.samples(min(BLOCK_FRAMES, total - frames))):
                yield Block(samples[max(0, first - frames) :], rate)
                frames += len(samples)
        except soundfile.LibsndfileError as error:
            raise AudioError(path, f"truncated or damaged audio ({error.error_string})") from error
        # An Ogg file's length includes the gaps in its source's timestamps, which hold no samples.
        may_lack = total * _MAX_GAP_SHARE if sound.format == "OGG" else 0
        if total - frames > may_lack or _log_shows_truncation(sound.extra_info):
            raise AudioError(path, "truncated audio file")
        for start in range(max(first, frames), total, BLOCK_FRAMES):
            yield Block(np.zeros((min(BLOCK_FRAMES, total - start), sound.channels), np.float32), rate)


def _log_shows_truncation(log: str) -> bool:
    """libsndfile shortens a cut WAV or Ogg file without an error, and says so only in its log."""
    if "reports a hole" in log or ("lacks an end-of-stream bit" in log and "Junk after the last page" in log):
        return True
    chunk = _CUT_DATA_CHUNK.search(log)
    return chunk is not None and int(chunk[2]) + 1 < int(chunk[1]) < _UNKNOWN_SIZE
