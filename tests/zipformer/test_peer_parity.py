"""The Zipformer authors' own code is the oracle."""

import os
import re
import subprocess
import sys
from pathlib import Path, PosixPath

import numpy as np
import pytest
import soundfile
import torch

from ml.audio.decode import read_audio
from ml.audio.fbank import filterbank
from ml.models.padding import Padded
from ml.zipformer.model import Zipformer
from ml.zipformer.shape import ZipformerShape

PEERS = Path(__file__).resolve().parents[2] / ".peers"
UNUSED = re.compile(r"^(decoder|joiner|simple_)|layers\.\d+\.bypass_scale$")
STACK_SETTINGS = [
    "downsampling_factor",
    "num_encoder_layers",
    "encoder_dim",
    "feedforward_dim",
    "num_heads",
    "cnn_module_kernel",
]


@pytest.fixture(scope="module")
def peer(shared, tmp_path_factory):
    """A random checkpoint in icefall's layout, some Thai clips, and what the peer makes of them."""
    if not (PEERS / "zipformer").is_dir():
        pytest.skip("needs the peer package, which `make test` installs")
    folder = tmp_path_factory.mktemp("peer")
    wavs = []
    for clip in sorted((shared / "data/cv-th").rglob("*.mp3"))[:4]:
        wavs.append(folder / f"{clip.stem}.wav")
        soundfile.write(wavs[-1], read_audio(clip), 16_000, subtype="FLOAT")
    script = [sys.executable, "-B", shared / "peers/zipformer_peer.py"]
    for arguments in (
        ["checkpoint", folder, *wavs, "--size", "small"],
        ["encode", folder, folder / "out.npz", *wavs],
    ):
        subprocess.run([*script, *arguments], check=True, env=os.environ | {"PYTHONPATH": str(PEERS)})
    with torch.serialization.safe_globals([PosixPath]):
        saved = torch.load(folder / "exp/epoch-12.pt", weights_only=True)
    return saved, wavs, np.load(folder / "out.npz")


@torch.no_grad()
def test_a_padded_batch_matches_the_peers_single_clips(peer):
    saved, wavs, expected = peer
    shape = ZipformerShape(*(tuple(map(int, saved[name].split(","))) for name in STACK_SETTINGS))
    model = Zipformer(shape, saved["vocab_size"]).eval()
    weights = {name: weight for name, weight in saved["model"].items() if not UNUSED.search(name)}
    missing, unexpected = model.load_state_dict(weights, strict=False)
    assert (missing, unexpected) == (["ctc_output.1.weight", "ctc_output.1.bias"], [])

    encoded = model.encode(Padded.of([filterbank(read_audio(wav)) for wav in wavs]))
    for wav, frames in zip(wavs, encoded.rows(), strict=True):
        np.testing.assert_allclose(frames, expected[f"{wav.stem}.encoded"], atol=1e-3)
