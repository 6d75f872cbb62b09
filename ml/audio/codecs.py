"""Streams a file's samples: libsndfile for what it reads exactly, PyAV for the rest."""

import functools
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import soundfile

from ml.errors import UserError

if TYPE_CHECKING:
    from av import AudioStream, Packet
    from av.container import InputContainer

_BLOCK_FRAMES = 1 << 18
_SETTLING_PACKETS = 16  # after a seek, a decoder lacks what earlier packets would have told it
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


def stream_blocks(path: Path, wary: bool = False, second: int = 0) -> Iterator[Block]:
    """Yields at least one block, or raises AudioError; for a truncated file, after its last block.

    `wary` also refuses an MP3 that states no length and ends within a frame, though little may be lost.
    From a `second` past the end, it yields nothing.
    """
    if not path.is_file():
        raise AudioError(path, "missing audio file")
    frames = 0
    if path.stat().st_size:
        for block in _decode(path, wary, second):
            if not np.isfinite(block.samples).all():
                raise AudioError(path, "undecodable audio (samples that are not numbers)")
            frames += len(block.samples)
            yield block
    if not frames and not second:
        raise AudioError(path, "empty audio file")


def estimated_seconds(path: Path) -> float:
    """A guess at a file's length from its header, or 0. Only decoding tells the truth."""
    import av

    with suppress(av.FFmpegError, OSError, ValueError), _av_container(path) as container:
        return (container.duration or 0) / av.time_base
    return 0.0


def _decode(path: Path, wary: bool, second: int) -> Iterator[Block]:
    if sound := _sound_file(path):
        return _soundfile_blocks(path, sound, second)
    return _av_blocks_from(path, second) if second else _av_blocks(path, wary)


def _sound_file(path: Path) -> soundfile.SoundFile | None:
    # libsndfile guesses the length of an MP3 that has no header, and stops reading there.
    if path.suffix.lower() == ".mp3":
        return None
    try:
        sound = soundfile.SoundFile(path)
    except (soundfile.LibsndfileError, TypeError):  # TypeError: a .raw name, which has no header
        return None
    if sound.format == "MP3":
        sound.close()
        return None
    return sound


def _soundfile_blocks(path: Path, sound: soundfile.SoundFile, second: int) -> Iterator[Block]:
    with sound:
        first = min(second * sound.samplerate, sound.frames)
        try:
            frames = sound.seek(first) if first and sound.seekable() else 0  # GSM cannot seek
            while len(samples := sound.read(_BLOCK_FRAMES, dtype="float32", always_2d=True)):
                yield Block(samples[max(0, first - frames) :], sound.samplerate)
                frames += len(samples)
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
            frame_bytes: dict[bytes, int] = {}  # MP3 frames with the same header have the same size
            seconds, ends_within_frame = 0.0, False
            for packet, blocks in _decoded(container):
                if check_frames and packet.size:
                    ends_within_frame = packet.size < frame_bytes.setdefault(bytes(packet)[:3], packet.size)
                for block in blocks:
                    seconds += len(block.samples) / block.rate
                    yield block
            stated = _stated_seconds(stream, container.format.name)
            if seconds < stated - _CODEC_DELAY_SECONDS or (ends_within_frame and not stated):
                raise AudioError(path, "truncated audio file")
    except (av.FFmpegError, ValueError) as error:
        raise AudioError(path, f"undecodable audio ({getattr(error, 'strerror', error)})") from error


def _decoded(container: "InputContainer") -> Iterator[tuple["Packet", list[Block]]]:
    import av

    to_float = av.AudioResampler(format="flt")
    for packet in container.demux(container.streams.audio[0]):
        frames = (frame for decoded in packet.decode() for frame in to_float.resample(decoded))
        yield packet, [Block(one.to_ndarray().reshape(one.samples, -1), one.sample_rate) for one in frames]


def _av_blocks_from(path: Path, second: int) -> Iterator[Block]:
    """Timestamps are rounded, or guessed, so they only say where to look. A landmark gives the place."""
    import av

    status = path.stat()
    try:
        landmarks = _landmarks(path, status.st_size, status.st_mtime_ns)
        early = 2
        while early < second:
            with _av_container(path) as container:
                container.seek((second - early) * av.time_base + (container.start_time or 0))
                packets = _decoded(container)
                for packet, blocks in islice(packets, _SETTLING_PACKETS, None):
                    if blocks and len(found := np.flatnonzero(landmarks[:, 0] == packet.pos)):
                        if (ahead := second * blocks[0].rate - int(landmarks[found[0], 1])) < 0:
                            break
                        rest = (block for _, later in packets for block in later)
                        yield from _after(chain(blocks, rest), ahead)
                        return
            early *= 4
    except (av.FFmpegError, ValueError, IndexError):
        pass  # reading from the start names the fault, if it is more than a file that cannot seek
    blocks_from_start = _av_blocks(path, False)
    for first in blocks_from_start:
        yield from _after(chain([first], blocks_from_start), second * first.rate)


@functools.lru_cache(maxsize=16_384)
def _landmarks(path: Path, size: int, modified: int) -> np.ndarray:
    """About one for each second: a packet's place in the file, and the frames before it. One decoding."""
    found, frames, previous = [(-1, 0)], 0, None
    with _av_container(path) as container:
        for packet, blocks in _decoded(container):
            if blocks and packet.pos not in (None, previous) and frames - found[-1][1] >= blocks[0].rate:
                found.append((packet.pos or 0, frames))
            frames, previous = frames + sum(len(block.samples) for block in blocks), packet.pos
    return np.array(found)


def _after(blocks: Iterator[Block], frames: int) -> Iterator[Block]:
    for block in blocks:
        if frames < len(block.samples):
            yield Block(block.samples[max(0, frames) :], block.rate)
        frames -= len(block.samples)


def _stated_seconds(stream: "AudioStream", container: str) -> float:
    """The length that the file itself states, or 0. FFmpeg's guesses from the bit rate can be far out."""
    unit = float(stream.time_base or 0)
    if container.startswith("matroska"):
        end = _CLOCK.match(stream.metadata.get("DURATION", ""))
        seconds = 3600 * int(end[1]) + 60 * int(end[2]) + float(end[3]) if end else 0.0
        return max(seconds - (stream.start_time or 0) * unit, 0.0)
    has_length_header = container == "mp3" and bool(stream.start_time)  # which also gives the encoder's delay
    return (stream.duration or 0) * unit if has_length_header or container.startswith("mov") else 0.0
