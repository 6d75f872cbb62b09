"""Lhotse and `datasets` run in a process of their own, so that no other test's libraries notice them."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ml.audio.codecs import stream_blocks
from ml.audio.decode import MIX
from tests.exporting.pool import export, keys_of, samples

PEERS = Path(__file__).resolve().parents[2] / ".peers/exports"
OPENED = ("lhotse", "kaldi", "gigaspeech2", "parquet")


@pytest.fixture(scope="module")
def exports(clips, tmp_path_factory):
    if not (PEERS / "ready").exists():
        pytest.skip("needs Lhotse and datasets, which `make test` installs")
    root = tmp_path_factory.mktemp("ส่ง ออก")
    for layout in OPENED:
        export(clips, layout, root / layout)
    settings = {"PYTHONPATH": str(PEERS), "HF_HOME": str(root / "home"), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, Path(__file__).with_name("peer.py"), root]
    subprocess.run(command, env=os.environ | settings, check=True)
    return root


def at_its_own_rate(clip):
    blocks = list(stream_blocks(Path(clip.recording)))
    first, length = (round(seconds * blocks[0].rate) for seconds in (clip.start, clip.duration))
    stretch = np.concatenate([block.samples for block in blocks])[first : first + length]
    return stretch.mean(axis=1) if clip.channel == MIX else stretch[:, clip.channel]


@pytest.mark.parametrize("layout", OPENED)
def test_the_layouts_own_library_reads_the_same_clips(layout, exports, clips):
    read = pickle.loads((exports / "read.pickle").read_bytes())[layout]
    read = dict(zip(keys_of(list(read), layout, exports / layout), read.values(), strict=True))
    sounds = samples(clips)
    assert read.keys() == sounds.keys()
    for clip in clips:
        text, speaker, sound, rate = read[clip.key]
        assert text == clip.text
        expected = sounds[clip.key] if rate == 16_000 else at_its_own_rate(clip)
        np.testing.assert_allclose(sound, expected, atol=1e-4, err_msg=clip.key)  # MP3 decoders differ
        if layout in ("lhotse", "parquet"):
            assert speaker == clip.speaker
