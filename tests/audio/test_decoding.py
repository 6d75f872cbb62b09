import av
import numpy as np
import pyarrow as pa
import pytest
import soundfile

from ml.audio import clips, decode
from ml.audio.decode import SAMPLE_RATE, read_audio
from ml.audio.probe import probe
from ml.errors import UserError

SECONDS = 3
PITCH_HZ = 440


def tone(rate, pitch=PITCH_HZ):
    return (0.5 * np.sin(2 * np.pi * pitch * np.arange(SECONDS * rate) / rate)).astype(np.float32)


def encode(path, codec, samples, video=None, **options):
    with av.open(path, "w", options=options) as container:
        picture = container.add_stream(video, rate=1, width=16, height=16) if video else None
        sound = container.add_stream(codec, rate=48_000, layout="stereo")
        frame = av.AudioFrame.from_ndarray(np.stack([samples, samples]), format="fltp", layout="stereo")
        frame.sample_rate, frame.pts = 48_000, 0
        container.mux([*sound.encode(frame), *sound.encode(None)])
        if picture:  # longer than the sound, which must not pass for truncation
            for _ in range(SECONDS + 2):
                container.mux(picture.encode(av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))))
            container.mux(picture.encode(None))
    return path


def assert_is_the_tone(path):
    samples = read_audio(path)
    assert samples.dtype == np.float32
    assert len(samples) / SAMPLE_RATE == pytest.approx(SECONDS, abs=0.06)
    assert probe(path).seconds == pytest.approx(len(samples) / SAMPLE_RATE, abs=0.001)
    second = samples[SAMPLE_RATE : 2 * SAMPLE_RATE]
    assert np.abs(np.fft.rfft(second)).argmax() == PITCH_HZ
    assert second.std() == pytest.approx(0.5 / np.sqrt(2), rel=0.1)


@pytest.mark.parametrize(
    ("name", "subtype", "rate", "channels"),
    [
        ("a.wav", "PCM_U8", 11_025, 1),
        ("a.wav", "PCM_16", 16_000, 1),
        ("a.WAV", "PCM_24", 96_000, 6),
        ("a.wav", "PCM_32", 44_100, 2),
        ("a.wav", "FLOAT", 16_000, 2),
        ("a.wav", "DOUBLE", 22_050, 1),
        ("a.wav", "ULAW", 8_000, 2),
        ("a.wav", "ALAW", 8_000, 1),
        ("a.wav", "GSM610", 8_000, 1),
        ("เสียง พูด.flac", "PCM_16", 44_100, 2),
        ("a.ogg", "VORBIS", 32_000, 1),
        ("a.ogg", "OPUS", 48_000, 1),
        ("a.mp3", "MPEG_LAYER_III", 44_100, 2),
    ],
)
def test_sample_types_rates_and_channels(name, subtype, rate, channels, tmp_path):
    soundfile.write(tmp_path / name, np.tile(tone(rate)[:, None], channels), rate, subtype)
    assert_is_the_tone(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "codec", "video"),
    [
        ("a.m4a", "aac", None),
        ("a.mp4", "aac", "mpeg4"),
        ("a.webm", "libopus", "libvpx"),
        ("a.opus", "libopus", None),
    ],
)
def test_containers(name, codec, video, tmp_path):
    assert_is_the_tone(encode(tmp_path / name, codec, tone(48_000), video))


@pytest.mark.parametrize(
    ("container", "codec"), [("flac", "flac"), ("wav", "pcm_s16le"), ("webm", "libopus")]
)
def test_a_file_recorded_through_a_pipe_states_no_length_and_is_whole(container, codec, tmp_path):
    class Pipe:
        name = f"pipe.{container}"
        write = (file := (tmp_path / name).open("wb", buffering=0)).write

    with Pipe.file:
        encode(Pipe(), codec, tone(48_000))
    assert_is_the_tone(tmp_path / Pipe.name)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.wav", "pcm_s16le", {}),
        ("a.flac", "flac", {}),
        ("a.mp3", "libmp3lame", {}),
        ("a.mp3", "libmp3lame", {"write_xing": "0"}),
        ("a.opus", "libopus", {}),
        ("a.webm", "libopus", {}),
        ("a.m4a", "aac", {"movflags": "faststart"}),
    ],
)
def test_a_cut_file_is_a_problem(name, codec, options, tmp_path):
    path = encode(tmp_path / name, codec, tone(48_000), **options)
    assert probe(path).problem is None
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 7 // 10])
    assert probe(path).problem.startswith(("truncated", "undecodable"))


@pytest.mark.parametrize("subtype", ["VORBIS", "OPUS"])
def test_an_ogg_file_that_lost_a_page_is_a_problem(subtype, tmp_path):
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 10 * SAMPLE_RATE)
    soundfile.write(path := tmp_path / "a.ogg", noise, SAMPLE_RATE, subtype)
    pages = path.read_bytes().split(b"OggS")
    del pages[-4]
    path.write_bytes(b"OggS".join(pages))
    assert probe(path).problem.startswith("truncated")


@pytest.mark.parametrize("gap", [1, 960, 4800])
def test_an_opus_file_with_a_gap_in_its_timestamps_is_whole(gap, tmp_path):
    with av.open(path := tmp_path / "a.opus", "w") as container:
        sound = container.add_stream("libopus", rate=48_000, layout="mono")
        for second, samples in enumerate(tone(48_000).reshape(SECONDS, 1, -1)):
            frame = av.AudioFrame.from_ndarray(samples, format="flt", layout="mono")
            frame.sample_rate, frame.pts = 48_000, 48_000 * second + gap * (second == 2)
            container.mux(sound.encode(frame))
        container.mux(sound.encode(None))
    assert probe(path).problem is None
    assert probe(path).seconds == soundfile.info(path).duration
    np.testing.assert_allclose(read_audio(path)[1000:46_000], tone(SAMPLE_RATE)[1000:46_000], atol=0.1)


def test_every_16_bit_value_has_the_hash_of_its_float(tmp_path):
    values = np.arange(-(2**15), 2**15, dtype=np.int16).reshape(-1, 2)
    soundfile.write(tmp_path / "a.wav", values, SAMPLE_RATE, "PCM_16")
    soundfile.write(tmp_path / "b.wav", values / 2**15, SAMPLE_RATE, "FLOAT")
    assert probe(tmp_path / "a.wav").sound_hash == probe(tmp_path / "b.wav").sound_hash is not None


def test_a_channel_is_picked_or_mixed(tmp_path):
    left, right = tone(SAMPLE_RATE), tone(SAMPLE_RATE, 1000)
    soundfile.write(path := tmp_path / "a.wav", np.stack([left, right], axis=1), SAMPLE_RATE, "FLOAT")
    np.testing.assert_array_equal(read_audio(path, 1), right)
    np.testing.assert_allclose(read_audio(path), (left + right) / 2, atol=1e-7)
    with pytest.raises(UserError, match="no channel 2"):
        read_audio(path, 2)


def test_a_recording_is_decoded_once_for_all_its_segments(tmp_path, monkeypatch):
    samples = np.random.default_rng(0).uniform(-1, 1, (3 * SAMPLE_RATE, 2)).astype(np.float32)
    soundfile.write(path := tmp_path / "a.wav", samples, SAMPLE_RATE, "FLOAT")
    opened, stream_blocks = [], decode.stream_blocks
    monkeypatch.setattr(
        decode, "stream_blocks", lambda path, **how: opened.append(path) or stream_blocks(path, **how)
    )
    table = pa.table(
        {"recording": [str(path)] * 2, "channel": [1, 0], "start": [2, 0.5], "duration": [1, 0.25]}
    )
    first, second = clips.read_clips(table)
    np.testing.assert_array_equal(first, samples[32_000:, 1])
    np.testing.assert_array_equal(second, samples[8_000:12_000, 0])
    assert opened == [path]
