import numpy as np
import pytest

from ml.audio.pauses import split_at_pauses


@pytest.mark.parametrize("seed", range(5))
def test_pieces_hold_every_sample_and_fit(seed):
    rng = np.random.default_rng(seed)
    samples = rng.normal(size=rng.integers(1, 400_000)).astype(np.float32)
    pieces = split_at_pauses(samples, 2.0)
    assert max(map(len, pieces)) <= 32_000
    np.testing.assert_array_equal(np.concatenate(pieces), samples)


def test_the_cut_falls_in_the_pause():
    samples = np.random.default_rng(0).normal(size=80_000).astype(np.float32)
    samples[40_000:45_000] = 0
    first, _ = split_at_pauses(samples, 4.0)
    assert 40_000 < len(first) < 45_000
