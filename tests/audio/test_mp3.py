import gc
from pathlib import Path

import av
import numpy as np
import psutil
import pytest
import soundfile
import xxhash

from ml.audio import containers
from ml.audio.blocks import BLOCK_FRAMES, Block
from ml.audio.codecs import stream_blocks
from ml.audio.mp3 import mp3_blocks
from ml.audio.probe import probe

FRAMES = BLOCK_FRAMES + 50_000


def encode(path, layout="mono", rate=44_100, codec="libmp3lame", frames=FRAMES, **options):
    noise = np.random.default_rng(0).uniform(-0.3, 0.3, (av.AudioLayout(layout).nb_channels, frames))
    with av.open(path, "w", options=options) as container:
        sound = container.add_stream(codec, rate=rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(noise.astype(np.float32), format="fltp", layout=layout)
        frame.sample_rate, frame.pts = rate, 0
        container.mux([*sound.encode(frame), *sound.encode(None)])
    return path


def by_packets(path):
    with av.open(path) as container:
        samples = np.hstack([frame.to_ndarray() for frame in container.decode(audio=0)]).T
    return samples / np.float32(2**15) if samples.dtype == np.int16 else samples


def joined(blocks):
    return np.concatenate([block.samples for block in blocks])


@pytest.mark.parametrize("write_xing", ["0", "1"])
@pytest.mark.parametrize(("layout", "rate"), [("mono", 48_000), ("stereo", 44_100), ("stereo", 16_000)])
def test_the_graph_alone_gives_the_samples_and_hash_of_plain_decoding(
    tmp_path, monkeypatch, layout, rate, write_xing
):
    path = encode(tmp_path / "a.mp3", layout, rate, write_xing=write_xing)
    monkeypatch.setattr(containers, "decoded_packets", lambda *_: map(pytest.fail, ["It fell back."]))
    samples = joined(stream_blocks(path))
    np.testing.assert_array_equal(samples, by_packets(path))
    assert probe(path).sound_hash == xxhash.xxh3_128_hexdigest(by_packets(path).tobytes())
    if write_xing == "1":  # only then does libsndfile know the length
        np.testing.assert_allclose(samples, soundfile.read(path, always_2d=True)[0], atol=1e-4)


def test_layer_two_is_decoded_too(tmp_path):
    path = encode(tmp_path / "a.mp2", codec="mp2")
    np.testing.assert_array_equal(joined(stream_blocks(path)), by_packets(path))


@pytest.mark.parametrize("later", [{"layout": "stereo"}, {"rate": 48_000}])
def test_a_change_of_format_is_refused(tmp_path, later):
    bare = {"write_xing": "0", "id3v2_version": "0"}
    first, second = encode(tmp_path / "a.mp3", **bare), encode(tmp_path / "b.mp3", **bare, **later)
    first.write_bytes(first.read_bytes() + second.read_bytes())
    assert probe(first).problem.startswith("undecodable")


def test_an_early_end_is_not_trusted_and_no_sample_comes_twice(tmp_path, monkeypatch):
    whole = by_packets(path := encode(tmp_path / "a.mp3"))
    (cut := tmp_path / "cut.mp3").write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    monkeypatch.setattr(Path, "open", lambda _, *how, **more: open(cut, *how, **more))  # noqa: PTH123, SIM115
    samples = joined(mp3_blocks(path, otherwise=[Block(whole, 44_100)]))
    assert samples.shape == whole.shape
    np.testing.assert_array_equal(samples[FRAMES * 2 // 3 :], whole[FRAMES * 2 // 3 :])


def test_a_name_means_nothing_to_ffmpeg(tmp_path):
    path = encode(tmp_path / "a.mp3", frames=9000)
    whole = by_packets(path)
    np.testing.assert_array_equal(joined(stream_blocks(path.rename(tmp_path / "ก:b='c',[d]%d.mp3"))), whole)


def test_no_file_stays_open_until_garbage_is_collected(tmp_path):
    path = encode(tmp_path / "a.mp3", frames=9000)
    gc.disable()
    try:
        list(stream_blocks(path))
        next(stream_blocks(path))
        assert str(path) not in [file.path for file in psutil.Process().open_files()]
    finally:
        gc.enable()
