"""Streams a file's samples: libsndfile for what it reads exactly, PyAV for the rest."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import soundfile

from ml.errors import UserError

if TYPE_CHECKING:
    from av import AudioStream
    from av.container import InputContainer

_BLOCK_FRAMES = 1 << 18
_UNKNOWN_SIZE = 0x7FFF_0000  # writers that cannot seek put a huge size in the header
_CUT_DATA_CHUNK = re.compile(r"^\s*(?:data|SSND)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE)
_CLOCK = re.compile(r"(\d+):(\d+):(\d+(?:\.\d+)?)")
_CODEC_DELAY_SECONDS = 0.25  # a container's duration may count padding that is never decoded
# Not playlists, which would have FFmpeg open other files or URLs.
_CONTAINERS = "mp3,mov,matroska,ogg,aac,wav,w64,flac,aiff,au,caf,asf,amr,avi,flv,mpeg,mpegts,ac3,nistsphere"


class AudioError(UserError):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path}: {reason}. Check the path, or copy or export the file again.")
        self.path, self.reason = path, reason

    def __reduce__(self) -> tuple[type, tuple[Path, str]]:
        return AudioError, (self.path, self.reason)


class Block(NamedTuple):
    samples: np.ndarray  # float32, (frames, channels)
    rate: int


def stream_blocks(path: Path, wary: bool = False) -> Iterator[Block]:
    """Yields at least one block, or raises AudioError; for a truncated file, after its last block.

    `wary` also refuses an MP3 that states no length and ends within a frame, though little may be lost.
    """
    if not path.is_file():
        raise AudioError(path, "missing audio file")
    frames = 0
    if path.stat().st_size:
        for block in _decode(path, wary):
            if not np.isfinite(block.samples).all():
                raise AudioError(path, "undecodable audio (samples that are not numbers)")
            frames += len(block.samples)
            yield block
    if not frames:
        raise AudioError(path, "empty audio file")


def estimated_seconds(path: Path) -> float:
    """A guess at a file's length from its header, or 0. Only decoding tells the truth."""
    import av

    with suppress(av.FFmpegError, OSError, ValueError), _av_container(path) as container:
        return (container.duration or 0) / av.time_base
    return 0.0


def _decode(path: Path, wary: bool) -> Iterator[Block]:
    # libsndfile guesses the length of an MP3 that has no header, and stops reading there.
    if path.suffix.lower() == ".mp3":
        return _av_blocks(path, wary)
    try:
        sound = soundfile.SoundFile(path)
    except (soundfile.LibsndfileError, TypeError):  # TypeError: a .raw name, which has no header
        return _av_blocks(path, wary)
    if sound.format == "MP3":
        sound.close()
        return _av_blocks(path, wary)
    return _soundfile_blocks(path, sound)


def _soundfile_blocks(path: Path, sound: soundfile.SoundFile) -> Iterator[Block]:
    with sound:
        frames = 0
        try:
            while len(samples := sound.read(_BLOCK_FRAMES, dtype="float32", always_2d=True)):
                frames += len(samples)
                yield Block(samples, sound.samplerate)
        except soundfile.LibsndfileError as error:
            raise AudioError(path, f"truncated or damaged audio ({error.error_string})") from error
        if frames < sound.frames or _log_shows_truncation(sound.extra_info):
            raise AudioError(path, "truncated audio file")


def _log_shows_truncation(log: str) -> bool:
    """libsndfile shortens a cut WAV or Ogg file without an error, and says so only in its log."""
    if "lacks an end-of-stream bit" in log and "Junk after the last page" in log:
        return True
    chunk = _CUT_DATA_CHUNK.search(log)
    return chunk is not None and int(chunk[2]) + 1 < int(chunk[1]) < _UNKNOWN_SIZE


@contextmanager
def _av_container(path: Path) -> Iterator["InputContainer"]:
    import av  # slow to import, and most corpora never need it

    options = {"format_whitelist": _CONTAINERS}
    # Opened by Python, so that FFmpeg never takes a file's name for a URL.
    with path.open("rb") as file, av.open(file, "r", options=options, metadata_errors="ignore") as container:
        yield container


def _av_blocks(path: Path, wary: bool) -> Iterator[Block]:
    import av

    try:
        with _av_container(path) as container:
            if not container.streams.audio:
                raise AudioError(path, "undecodable audio (the file has no sound track)")
            stream = container.streams.audio[0]
            check_frames = wary and container.format.name == "mp3"
            to_float = av.AudioResampler(format="flt")
            frame_bytes: dict[bytes, int] = {}  # MP3 frames with the same header have the same size
            seconds, ends_within_frame = 0.0, False
            for packet in container.demux(stream):
                if check_frames and packet.size:
                    ends_within_frame = packet.size < frame_bytes.setdefault(bytes(packet)[:3], packet.size)
                for frame in (frame for decoded in packet.decode() for frame in to_float.resample(decoded)):
                    seconds += frame.samples / frame.sample_rate
                    yield Block(frame.to_ndarray().reshape(frame.samples, -1), frame.sample_rate)
            stated = _stated_seconds(stream, container.format.name)
            if seconds < stated - _CODEC_DELAY_SECONDS or (ends_within_frame and not stated):
                raise AudioError(path, "truncated audio file")
    except (av.FFmpegError, ValueError) as error:
        raise AudioError(path, f"undecodable audio ({getattr(error, 'strerror', error)})") from error


def _stated_seconds(stream: "AudioStream", container: str) -> float:
    """The length that the file itself states, or 0. FFmpeg's guesses from the bit rate can be far out."""
    unit = float(stream.time_base or 0)
    if container.startswith("matroska"):
        end = _CLOCK.match(stream.metadata.get("DURATION", ""))
        seconds = 3600 * int(end[1]) + 60 * int(end[2]) + float(end[3]) if end else 0.0
        return max(seconds - (stream.start_time or 0) * unit, 0.0)
    has_length_header = container == "mp3" and bool(stream.start_time)  # which also gives the encoder's delay
    return (stream.duration or 0) * unit if has_length_header or container.startswith("mov") else 0.0
