"""Decodes a container's sound track with FFmpeg, and checks that it is whole."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ml.audio.blocks import AudioError, Block
from ml.audio.mp3 import mp3_blocks

if TYPE_CHECKING:
    from av import AudioStream, Packet
    from av.container import InputContainer

_GATHERED_FRAMES = 1 << 16
_CLOCK = re.compile(r"(\d+):(\d+):(\d+(?:\.\d+)?)")
_CODEC_DELAY_SECONDS = 0.25  # a container's duration may count padding that is never decoded
# Not playlists, which would have FFmpeg open other files or URLs.
_CONTAINERS = "mp3,mov,matroska,ogg,aac,wav,w64,flac,aiff,au,caf,asf,amr,avi,flv,mpeg,mpegts,ac3,nistsphere"


@contextmanager
def open_container(path: Path) -> Iterator["InputContainer"]:
    import av  # slow to import, and most corpora never need it

    options = {"format_whitelist": _CONTAINERS}
    # Opened by Python, so that FFmpeg never takes a file's name for a URL.
    with path.open("rb") as file, av.open(file, "r", options=options, metadata_errors="ignore") as container:
        yield container


def container_blocks(path: Path, wary: bool) -> Iterator[Block]:
    import av

    try:
        with open_container(path) as container:
            if not container.streams.audio:
                raise AudioError(path, "undecodable audio (the file has no sound track)")
            kind, seconds = container.format.name, 0.0
            blocks = (block for _, some in decoded_packets(container, _GATHERED_FRAMES) for block in some)
            for block in mp3_blocks(path, otherwise=blocks) if kind == "mp3" else blocks:
                seconds += len(block.samples) / block.rate
                yield block
            stated = _stated_seconds(container.streams.audio[0], kind)
        in_doubt = wary and kind == "mp3" and not stated
        if seconds < stated - _CODEC_DELAY_SECONDS or (in_doubt and _ends_within_frame(path)):
            raise AudioError(path, "truncated audio file")
    except (av.FFmpegError, ValueError) as error:
        raise AudioError(path, f"undecodable audio ({getattr(error, 'strerror', error)})") from error


def decoded_packets(
    container: "InputContainer", least_frames: int = 1
) -> Iterator[tuple["Packet", list[Block]]]:
    """Samples wait until there are `least_frames`, or no more: a small block costs more than its decoding."""
    import av

    to_float, waiting = av.AudioResampler(format="flt", threads=1), av.AudioFifo()
    for packet in container.demux(container.streams.audio[0]):
        for decoded in packet.decode():
            decoded.pts = None  # or a gap in the timestamps would be refused
            waiting.write(decoded)
        is_due = waiting.samples >= (least_frames if packet.size else 1)  # the last packet is empty
        frames = to_float.resample(waiting.read()) if is_due else []
        yield packet, [Block(one.to_ndarray().reshape(one.samples, -1), one.sample_rate) for one in frames]


def _ends_within_frame(mp3: Path) -> bool:
    sizes: dict[bytes, int] = {}  # frames with the same header have the same size
    is_short = False
    with open_container(mp3) as container:
        for packet in container.demux(container.streams.audio[0]):
            if packet.size:
                is_short = packet.size < sizes.setdefault(bytes(packet)[:3], packet.size)
    return is_short


def _stated_seconds(stream: "AudioStream", container: str) -> float:
    """The length that the file itself states, or 0. FFmpeg's guesses from the bit rate can be far out."""
    unit = float(stream.time_base or 0)
    if container.startswith("matroska"):
        end = _CLOCK.match(stream.metadata.get("DURATION", ""))
        seconds = 3600 * int(end[1]) + 60 * int(end[2]) + float(end[3]) if end else 0.0
        return max(seconds - (stream.start_time or 0) * unit, 0.0)
    has_length_header = container == "mp3" and bool(stream.start_time)  # which also gives the encoder's delay
    return (stream.duration or 0) * unit if has_length_header or container.startswith("mov") else 0.0
