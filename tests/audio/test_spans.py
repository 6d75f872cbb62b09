import tracemalloc

import av
import numpy as np
import pytest
import soundfile

from ml.audio.blocks import Block
from ml.audio.decode import MIX, SAMPLE_RATE, read_audio
from ml.audio.spans import Span, read_spans

SECONDS = 64


def warble(rate, seconds=SECONDS):
    """No two moments of it are alike, so a shift of one sample shows."""
    time = np.arange(seconds * rate) / rate
    return (0.4 * np.sin(2 * np.pi * (300 * time + 12 * time**2))).astype(np.float32)


def write(path, codec, rate):
    if codec.isupper():
        return soundfile.write(path, warble(rate), rate, codec)
    with av.open(path, "w") as container:
        sound = container.add_stream(codec, rate=rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(warble(rate)[None], format="fltp", layout="mono")
        frame.sample_rate, frame.pts = rate, 0
        return container.mux([*sound.encode(frame), *sound.encode(None)])


@pytest.mark.parametrize(
    ("name", "codec", "rate"),
    [
        ("a.flac", "PCM_16", 44_100),
        ("a.wav", "ULAW", 8_000),
        ("a.wav", "GSM610", 8_000),
        ("a.ogg", "VORBIS", 16_000),
        ("a.mp3", "libmp3lame", 22_050),
        ("a.mp4", "aac", 22_050),
        ("a.mkv", "aac", 22_050),
        ("a.ts", "mp2", 32_000),
        ("a.mpg", "mp2", 32_000),
        ("a.avi", "mp2", 32_000),
        ("a.webm", "libopus", 16_000),
    ],
)
def test_a_span_is_that_part_of_the_whole_decoding_in_any_order(tmp_path, name, codec, rate):
    write(path := tmp_path / name, codec, rate)
    whole, rng = read_audio(path), np.random.default_rng(0)
    spans = [Span(MIX, start, 2.5) for start in (50.3, 51, 25.77, 0, 63, *rng.uniform(0, 60, 3))]
    for span, samples in zip(spans, read_spans(path, spans), strict=True):
        np.testing.assert_allclose(samples, whole[round(span.start * SAMPLE_RATE) :][:40_000], atol=0.01)
    assert not len(next(read_spans(path, [Span(MIX, 90, 1)])))


@pytest.mark.parametrize(("name", "codec"), [("a.flac", "PCM_16"), ("a.mp3", "libmp3lame"), ("a.mp4", "aac")])
def test_a_late_clip_does_not_decode_what_comes_before(tmp_path, monkeypatch, name, codec):
    write(path := tmp_path / name, codec, SAMPLE_RATE)
    next(read_spans(path, [Span(MIX, 40, 1)]))  # finds the landmarks
    decoded = []
    for decoder in ("containers", "mp3", "sndfile"):
        monkeypatch.setattr(
            f"ml.audio.{decoder}.Block", lambda *parts: decoded.append(len(parts[0])) or Block(*parts)
        )
    next(read_spans(path, [Span(MIX, 60, 1)]))
    assert 1 <= sum(decoded) / SAMPLE_RATE < 20


def test_a_pass_over_a_recording_never_holds_it_whole(tmp_path):
    soundfile.write(tmp_path / "a.wav", whole := warble(SAMPLE_RATE, 600), SAMPLE_RATE)
    tracemalloc.start()
    count = sum(map(len, read_spans(tmp_path / "a.wav", [Span(MIX, start, 5) for start in range(0, 600, 6)])))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 500 * SAMPLE_RATE and peak < whole.nbytes / 4
