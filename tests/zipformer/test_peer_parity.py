"""The Zipformer authors' own code is the oracle. The benchmark runs this on more clips, and at full size."""

import pytest

from benchmarks.zipformer_parity import PEERS, measure


def test_frames_and_greedy_text_match_the_peers_alone_and_in_a_batch(shared, tmp_path):
    if not (PEERS / "zipformer").is_dir():
        pytest.skip("needs the peer package, which `make test` installs")
    clips = sorted((shared / "data/cv-th").rglob("*.mp3"))[:6]
    parity = measure(shared / "peers/zipformer_peer.py", clips, "small", tmp_path)
    assert parity.gap_from_peer <= 1e-3
    assert parity.gap_in_batch <= 1e-4
    assert parity.same_texts == 6 and parity.peer_characters > 50
